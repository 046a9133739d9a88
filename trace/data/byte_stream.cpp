#include "trace/data/byte_stream.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace trace::data {
namespace {

constexpr std::size_t kBlockSize = 256 << 10;  // Four times the largest record.
constexpr std::size_t kPieceSize = 2 << 20;

std::shared_ptr<Block> make_block(std::string name, std::endian order,
                                  std::size_t size = kBlockSize) {
  auto block = std::make_shared<Block>();
  block->bytes.resize(size);
  block->name = std::move(name);
  block->order = order;
  return block;
}

ByteStream::Fill read_from(int fd, const std::string& name, std::uint64_t size) {
  return [fd, name, left = size](std::span<char> room) mutable {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(fd, room.data(), std::min<std::uint64_t>(room.size(), left)));
    if (count < 0) throw base::system_error(errno, "cannot read " + name);
    left -= count;
    return static_cast<std::size_t>(count);
  };
}

}  // namespace

ByteStream::ByteStream(Fill fill, std::string name, std::uint64_t origin, std::endian order)
    : fill_(std::move(fill)),
      blocks_{make_block(std::move(name), order)},
      block_(blocks_.front().get()),
      cursor_(block_->bytes.data()),
      end_(cursor_) {
  block_->origin = origin;
}

ByteStream::ByteStream(int fd, std::uint64_t size, const std::string& name, std::uint64_t origin,
                       std::endian order)
    : ByteStream(read_from(fd, name, size), name, origin, order) {
  struct stat status {};
  if (::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
      ::lseek(fd, 0, SEEK_CUR) != static_cast<off_t>(origin))
    return;
  mapped_fd_ = fd;
  mapped_end_ = origin + std::min(size, std::max<std::uint64_t>(status.st_size, origin) - origin);
}

bool ByteStream::map_next_piece() {
  const std::uint64_t next = offset();
  if (next + available() == mapped_end_) return false;
  const std::uint64_t begin = next - next % ::sysconf(_SC_PAGESIZE);
  const std::size_t size = std::min<std::uint64_t>(kPieceSize, mapped_end_ - begin);
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, mapped_fd_,
                         static_cast<off_t>(begin));
  if (address == MAP_FAILED) throw base::system_error(errno, "cannot map " + name());
  blocks_ = {make_block(name(), block_->order, 0)};
  block_ = blocks_.front().get();
  block_->origin = begin;
  block_->mapping = {address, size};
  cursor_ = block_->mapping.data() + (next - begin);
  end_ = block_->mapping.data() + size;
  return true;
}

void ByteStream::move_to_free_block() {
  // Blocks are let go in about the order in which they were filled, so only one is worth a look.
  if (blocks_[oldest_].use_count() > 1) {
    blocks_.insert(blocks_.begin() + static_cast<std::ptrdiff_t>(oldest_),
                   make_block(name(), block_->order));
  }
  Block* next = blocks_[oldest_].get();
  oldest_ = (oldest_ + 1) % blocks_.size();

  const std::size_t kept = available();
  next->origin = offset();
  std::memmove(next->bytes.data(), cursor_, kept);
  block_ = next;
  cursor_ = next->bytes.data();
  end_ = cursor_ + kept;
}

bool ByteStream::refill() {
  if (mapped_fd_ >= 0) return map_next_piece();
  if (end_ == block_->bytes.data() + kBlockSize) move_to_free_block();
  const std::size_t count = fill_({end_, block_->bytes.data() + kBlockSize});
  end_ += count;
  return count > 0;
}

std::optional<Record> ByteStream::next_after_refill() {
  while (available() < Record::kHeaderSize) {
    if (!refill()) return std::nullopt;
  }
  const std::size_t size = Record::at(*block_, cursor_).size;
  if (size < Record::kHeaderSize) {
    base::ByteReader({}, name(), block_->order, offset())
        .fail(fmt::format("a record claims to be {} bytes long", size));
  }
  while (available() < size) {
    if (!refill()) return std::nullopt;
  }
  cursor_ += size;
  return Record::at(*block_, cursor_ - size);
}

bool ByteStream::take(std::uint64_t count, std::string* copy) {
  while (count > 0) {
    if (available() == 0 && !refill()) return false;
    const std::size_t piece = std::min<std::uint64_t>(count, available());
    if (copy != nullptr) copy->append(cursor_, piece);
    cursor_ += piece;
    count -= piece;
  }
  return true;
}

}  // namespace trace::data

#include "trace/data/byte_stream.h"

#include <fmt/core.h>

#include <algorithm>

namespace trace::data {
namespace {

constexpr std::size_t kBlockSize = 256 << 10;  // Four times the largest record.

std::shared_ptr<Block> make_block(std::string name, std::endian order) {
  auto block = std::make_shared<Block>();
  block->bytes.resize(kBlockSize);
  block->name = std::move(name);
  block->order = order;
  return block;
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

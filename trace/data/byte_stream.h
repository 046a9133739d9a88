#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/data/record.h"

namespace trace::data {

/// Cuts a stream of bytes into records. A file is mapped piece by piece; anything else goes through
/// blocks that are reused once nobody holds them.
class ByteStream {
 public:
  /// Fills the start of its argument and says how much it wrote; 0 means no more for now.
  using Fill = std::function<std::size_t(std::span<char>)>;

  /// `origin` is the offset of the first byte in the source called `name`.
  ByteStream(Fill fill, std::string name, std::uint64_t origin, std::endian order);

  /// Reads `size` bytes, or up to the end, from the current position of `fd`, which is `origin`.
  ByteStream(int fd, std::uint64_t size, const std::string& name, std::uint64_t origin,
             std::endian order);

  /// The next record, valid until the next call; nothing if no whole one is there.
  /// Throws if a record is smaller than its own header.
  std::optional<Record> next() {
    if (available() >= Record::kHeaderSize) {
      const Record record = Record::at(*block_, cursor_);
      if (record.size >= Record::kHeaderSize && record.size <= available()) {
        cursor_ += record.size;
        return record;
      }
    }
    return next_after_refill();
  }

  /// Offers `take` the records that are at hand, and consumes them for as long as it returns true.
  template <typename Take>
  void scan(const Take& take) {
    char* cursor = cursor_;
    while (static_cast<std::size_t>(end_ - cursor) >= Record::kHeaderSize) {
      const Record record = Record::at(*block_, cursor);
      if (record.size < Record::kHeaderSize || record.size > end_ - cursor || !take(record)) break;
      cursor += record.size;
      __builtin_prefetch(cursor + kLookAhead);
    }
    cursor_ = cursor;
  }

  /// Consumes `count` bytes, and appends them to `copy` unless it is null. False if they ran out.
  bool take(std::uint64_t count, std::string* copy);

  /// The bytes that were filled and not yet consumed.
  [[nodiscard]] std::size_t available() const { return end_ - cursor_; }
  /// The offset of the next byte in the source.
  [[nodiscard]] std::uint64_t offset() const {
    return block_->origin + (cursor_ - block_->start());
  }
  [[nodiscard]] const std::string& name() const { return block_->name; }

 private:
  static constexpr std::size_t kLookAhead = 2048;

  std::optional<Record> next_after_refill();
  bool refill();
  bool map_next_piece();
  void move_to_free_block();

  Fill fill_;
  int mapped_fd_ = -1;
  std::uint64_t mapped_end_ = 0;
  std::vector<std::shared_ptr<Block>> blocks_;
  std::size_t oldest_ = 0;  // The index of the block that was left longest ago.
  Block* block_;
  char* cursor_;
  char* end_;
};

}  // namespace trace::data

#pragma once
#include <cstdint>
#include <exception>
#include <optional>
#include <vector>

#include "trace/data/reader.h"
#include "trace/data/sorter.h"

namespace trace::data {

/// A recording's records in time order. Those without a time come as soon as they are read.
class OrderedReader {
 public:
  /// `reader` must outlive this.
  explicit OrderedReader(Reader& reader);

  /// Valid until the next call. Damage throws only after all that was readable has been returned.
  std::optional<Record> next() {
    if (const std::optional<Record> record = sorter_.next()) return record;
    return read_more();
  }

  /// Gives `take` the records that next() would return without reading, and faster.
  template <typename Take>
  void drain(const Take& take) {
    sorter_.drain(take);
  }

 private:
  struct Stream {
    std::uint64_t latest = 0;         // The latest time read from it.
    std::uint64_t latest_before = 0;  // The same, one slice ago.
    std::uint64_t settled = 0;        // No record still to be read from it is earlier.
    bool ended = false;
  };

  std::optional<Record> read_more();
  std::optional<Record> read_slice();
  void end_slice();
  [[nodiscard]] bool can_sort() const;

  Reader& reader_;
  Sorter sorter_;
  std::vector<Stream> streams_;
  std::size_t current_ = 0;
  std::size_t slice_left_ = SIZE_MAX;  // Records to read before turning to another stream.
  bool ended_ = false;
  std::exception_ptr damage_;
};

}  // namespace trace::data

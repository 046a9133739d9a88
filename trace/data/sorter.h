#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "trace/data/metadata.h"
#include "trace/data/record.h"

namespace trace::data {

/// Puts records in time order; equal times keep the order in which they were added.
///
/// Each CPU's records already ascend, so nothing is copied or sorted: neighbours in a block whose
/// times ascend form a run, and runs are merged.
///
/// A run is *open* while add() still extends it, and then waits in a heap by the time of its first
/// record. The earliest is taken out as the *front*. Its records are returned with one comparison
/// each, up to the time at which the heap's next run begins, and what is left of it goes back.
class Sorter {
 public:
  /// `metadata` must outlive the sorter.
  explicit Sorter(const Metadata& metadata) : metadata_(metadata) {}

  /// Holds on to `record`, and its block. `time` is what the metadata gives for it.
  void add(const Record& record, std::uint64_t time) {
    if (record.data != open_.end || time < open_last_time_ || record.block != open_.block.get()) {
      open_run(*record.block, record.data, time);
    }
    open_.end += record.size;
    open_last_time_ = time;
  }

  /// Lets next() return the records up to and including `time`.
  void release(std::uint64_t time);

  /// Says that every ring has been drained once more. Releases what no later record can precede:
  /// all up to the latest time that had been added at the previous call.
  void finish_round();

  /// The earliest released record, valid until the next call of any method.
  std::optional<Record> next() { return has_next() ? std::optional(take_next()) : std::nullopt; }

  /// Gives `take` all the released records.
  template <typename Take>
  void drain(const Take& take) {
    while (has_next()) take(take_next());
  }

 private:
  struct Run {
    std::uint64_t time = 0;  // Of the record at `cursor`.
    std::uint64_t serial = 0;
    std::shared_ptr<Block> block;
    const char* cursor = nullptr;
    const char* end = nullptr;
  };

  bool has_next() {
    return (front_.cursor != front_.end && front_.time <= front_until_) || choose_run();
  }

  [[gnu::always_inline]] Record take_next() {
    const char* data = front_.cursor;
    constexpr std::size_t kPrefetchDistance = 1024;
    __builtin_prefetch(data + kPrefetchDistance);
    front_.cursor += Record::at(*front_.block, data).size;
    if (front_.cursor != front_.end)
      front_.time = metadata_.time_of(Record::at(*front_.block, front_.cursor));
    return Record::at(*front_.block, data);
  }

  static bool is_later(const Run& a, const Run& b);
  void open_run(Block& block, const char* data, std::uint64_t time);
  void close_run();
  void shelve(Run& run);
  bool choose_run();

  const Metadata& metadata_;
  Run open_;  // Still growing.
  std::uint64_t open_last_time_ = 0;
  std::uint64_t serial_ = 0;
  std::vector<Run> heap_;
  Run front_;                      // Being returned.
  std::uint64_t front_until_ = 0;  // The last time at which it is surely ahead of all others.
  std::uint64_t released_ = 0;
  std::uint64_t latest_ = 0;
  std::uint64_t latest_at_last_round_ = 0;
};

}  // namespace trace::data

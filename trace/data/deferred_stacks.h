#pragma once
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "trace/data/metadata.h"

namespace trace::data {

/// Joins samples to the user stacks that the kernel delivers after them.
///
/// Under `perf record --call-graph fp,defer`, a sample's call chain ends in a marker and a cookie.
/// When the task next leaves the kernel, a CALLCHAIN_DEFERRED record brings the user's part, for
/// all of the task's samples that have that cookie.
///
/// To keep the order of time, all records queue up behind a sample that waits. A task may sleep for
/// good, so the queue has a limit, at which its first sample goes on with the kernel's part alone.
class DeferredStacks {
 public:
  /// `metadata` must outlive this.
  explicit DeferredStacks(const Metadata& metadata) : metadata_(metadata) {}

  /// Whether any event so far defers its stacks. Until then, records need not pass through here.
  [[nodiscard]] bool is_needed();

  /// Copies the next record in time.
  void add(const Record& record);
  /// Says that no more will come.
  void finish() { has_ended_ = true; }
  /// The next record that need not wait. Valid until the next call.
  [[nodiscard]] std::optional<Record> next();

  /// How many samples have gone on without their user stack.
  [[nodiscard]] std::uint64_t unjoined() const { return unjoined_; }

 private:
  struct Queued {
    std::string bytes;
    std::uint64_t origin = 0;  // Its offset in the source.
    // The rest is for a sample with a cookie.
    bool is_waiting = false;
    std::int32_t thread = 0;
    std::uint64_t cookie = 0;
    std::size_t chain_offset = 0;  // Of the call chain's first word.
    std::size_t chain_length = 0;  // In words, without the marker and the cookie.
  };

  void look_for_cookie(const Record& record, Queued& queued);
  void deliver_stack(const Record& record);
  void stop_waiting(std::int32_t thread, std::uint64_t cookie, std::string_view user_stack);
  void join(Queued& sample, std::string_view user_stack);

  const Metadata& metadata_;
  std::size_t events_seen_ = 0;
  bool is_needed_ = false;
  bool has_ended_ = false;
  std::deque<Queued> queue_;
  std::size_t queued_bytes_ = 0;
  std::unordered_map<std::int32_t, std::deque<Queued*>> waiting_;  // By thread, in their order.
  std::shared_ptr<Block> current_ = std::make_shared<Block>();
  std::uint64_t unjoined_ = 0;
};

}  // namespace trace::data

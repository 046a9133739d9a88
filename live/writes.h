#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "live/stream.h"
#include "probe/watchpoint.h"

namespace live {

/// A stream of the writes to one number in the kernel's memory. Its events have the fields `old`
/// and `new`, and their address lies within the instruction that stored.
class Writes {
 public:
  /// The arguments are those of probe::plan_watchpoint. `targets` must outlive this.
  Writes(StreamOptions options, probe::Targets& targets, std::string_view expression,
         const std::optional<std::string>& at, bool decodes_unasked);

  [[nodiscard]] Stream& stream() { return *stream_; }
  [[nodiscard]] const probe::Watchpoint& watchpoint() const { return watchpoint_; }
  /// The writes so far of tasks that are not the target.
  [[nodiscard]] std::uint64_t of_other_tasks() const;

 private:
  class WatchingEngine;

  probe::Watchpoint watchpoint_;
  WatchingEngine* engine_ = nullptr;  // The stream's.
  std::optional<Stream> stream_;
};

}  // namespace live

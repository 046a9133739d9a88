#pragma once
#include <optional>
#include <vector>

#include "base/error.h"
#include "trace/record/event_list.h"
#include "trace/record/options.h"

namespace trace::record {

/// What every record says about itself. All events agree on it, so any can stand for another.
constexpr std::uint64_t kSampleIdentity =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;

// Where each sample of a plan keeps these.
constexpr std::size_t kSampleIdOffset = 8;
constexpr std::size_t kSampleIpOffset = 16;
constexpr std::size_t kSamplePidOffset = 24;
constexpr std::size_t kSampleTimeOffset = 32;

/// The events as they will be opened.
struct Plan {
  std::vector<Event> events;                // Those that were asked for, and one tracker.
  std::optional<tracefs::Tracefs> tracefs;  // Set if there are tracepoints.
  std::vector<base::Diagnostic> warnings;

  [[nodiscard]] const Event& tracker() const;
};

/// What make_plan() would give a tracepoint, without its id.
[[nodiscard]] perf_event_attr tracepoint_attr(const CaptureOptions& options, EventKind kind);

/// Throws for an unknown event or options that contradict each other. Attaches nothing.
[[nodiscard]] Plan make_plan(const CaptureOptions& options);

}  // namespace trace::record

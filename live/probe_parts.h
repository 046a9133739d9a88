#pragma once
#include <optional>
#include <string>
#include <vector>

#include "live/subjects.h"
#include "tracefs/probes/temporary_group.h"

// Subjects as tracefs probes, for the perf engine.
namespace live {

// What parts record for Pairing. The last three are only at a function's own exits.
constexpr const char* kCallValue = "__frame";  // probe::PlanSite::call
constexpr const char* kCallerValue = "__frame_caller";
constexpr const char* kDepthValue = "__frame_depth";  // From the function's entry to the exit.
constexpr const char* kIsSharedValue = "__frame_shared";

/// One of the probes whose samples are joined into one event.
struct Part {
  std::string event;
  bool is_entry = false;
  std::vector<schema::Value> values;
};

/// Events that a stream takes from perf.
struct Source {
  std::size_t word = 0;  // As in Subject.
  std::string events;    // As for `record -e`.
  std::string shown_as;  // Another name for the one event of a temporary probe.
  /// Empty unless samples are joined. The entries come first, and the last part is `events`.
  std::vector<Part> parts;
  const probe::Tap* tap = nullptr;
};

/// Adds the probes that subjects need, all or none, and removes them again.
class ProbeParts {
 public:
  /// `subjects` must outlive this.
  explicit ProbeParts(const std::vector<Subject>& subjects);

  [[nodiscard]] const std::vector<Source>& sources() const { return sources_; }
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return warnings_; }
  /// Places of globs that the kernel turned down.
  [[nodiscard]] const std::vector<probe::Skipped>& refused() const { return refused_; }

 private:
  std::optional<tracefs::TemporaryGroup> group_;
  std::vector<Source> sources_;
  std::vector<base::Diagnostic> warnings_;
  std::vector<probe::Skipped> refused_;
};

}  // namespace live

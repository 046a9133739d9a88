#pragma once
#include <optional>
#include <string>
#include <vector>

#include "bpf/job.h"
#include "probe/pairs.h"

namespace live {

/// One thing that a live command looks at: existing events, or an event that a spec stands for.
struct Subject {
  std::size_t word = 0;  // Which call of Subjects::add it came from.
  std::string events;    // As for `record -e`. Empty if there is a tap.
  std::optional<probe::Tap> tap;
  std::optional<probe::Plan> added;  // The values that a spec adds to its one event.
  bpf::Hooking hooking;              // Only BPF knows of it.
};

/// Turns what the user typed into subjects. It changes nothing in the kernel.
class Subjects {
 public:
  enum class Reading {
    as_written,
    for_people,  // A function that names no values gets its parameters, and a return its result.
    as_call,  // A function stands for its return, with its parameters and result if none are named.
  };

  /// `targets` must outlive the subjects. `check` is that of the engine which is to run them.
  Subjects(probe::Targets& targets, probe::OutputCheck check)
      : targets_(targets), check_(std::move(check)) {}

  /// Throws if `text` is neither an event nor a spec that can be resolved.
  void add(const std::string& text, Reading reading = Reading::as_written);
  /// Adds existing events, named as for `record -e`.
  void add_events(const std::string& list) { all_.push_back({.word = words_++, .events = list}); }
  /// Adds each of a command's operands. A place that several of them name counts once.
  void add_all(const std::vector<std::string>& texts, Reading reading = Reading::as_written);
  /// Adds a tap that no spec describes.
  void add_tap(probe::Tap tap, bpf::Hooking hooking = {}) {
    all_.push_back({.word = words_++, .tap = std::move(tap), .hooking = std::move(hooking)});
  }

  /// Only the hits within calls of this function are to count, which takes BPF.
  void limit_to(const std::string& function);
  void limit_to(std::vector<probe::Tap> returns) { scope_ = std::move(returns); }
  /// The same for system calls.
  void limit_to_system_calls() { is_scoped_by_system_calls_ = true; }
  [[nodiscard]] const std::vector<probe::Tap>& scope() const { return scope_; }
  [[nodiscard]] bool is_scoped_by_system_calls() const { return is_scoped_by_system_calls_; }

  [[nodiscard]] const std::vector<Subject>& all() const { return all_; }
  /// How many probes they take, entries included.
  [[nodiscard]] std::size_t site_count() const;
  /// `refused` is how many more places of globs the kernel has turned down.
  [[nodiscard]] std::vector<base::Diagnostic> warnings(std::size_t refused) const;

 private:
  void add_tracepoint(const probe::Spec& spec, bool decodes_unasked);
  void drop_repeats();

  probe::Targets& targets_;
  probe::OutputCheck check_;
  std::size_t words_ = 0;
  std::vector<Subject> all_;
  std::vector<probe::Tap> scope_;
  bool is_scoped_by_system_calls_ = false;
  std::vector<base::Diagnostic> warnings_;
  std::size_t skipped_ = 0;
};

}  // namespace live

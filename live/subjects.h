#pragma once
#include <optional>
#include <string>
#include <vector>

#include "live/stream.h"
#include "live/temporary_group.h"
#include "probe/resolve.h"

namespace live {

/// What a live command looks at: existing events, and specs, which become temporary probes.
class Subjects {
 public:
  enum class Reading {
    as_written,
    as_call,  // A function stands for its return, with its parameters and result if none are named.
  };

  /// `targets` must outlive this.
  explicit Subjects(probe::Targets& targets) : targets_(targets) {}

  /// Changes nothing yet. Throws if `text` is neither an event nor a spec that can be resolved.
  void add(const std::string& text, Reading reading = Reading::as_written);

  /// Warns if `texts`, which have been added, look like one spec that has lost its quotes.
  void doubt_quotes(const std::vector<std::string>& texts);

  /// Adds the probes, all or none. They live as long as this object. There may be several sources
  /// for one text; `Source::subject` counts the calls of add().
  [[nodiscard]] std::vector<Source> install();

  [[nodiscard]] std::vector<base::Diagnostic> take_warnings();

 private:
  /// A probe, and perhaps the one at its function's entry.
  struct Planned {
    std::size_t subject = 0;
    std::string shown_as;
    probe::Probe probe;
    std::optional<probe::Probe> entry;
    std::vector<schema::Value> values;  // Of both.
  };

  std::vector<probe::Probe> resolve(const probe::Spec& spec, bool no_inlines);
  void add_spec(const probe::Spec& spec);
  void add_return(const probe::Spec& spec);
  void add_pair(probe::Probe exit, probe::Probe entry, bool entry_first);
  void add_default_values(probe::Spec& spec);
  [[nodiscard]] bool can_read(const probe::Spec& spec, const probe::Argument& argument);

  probe::Targets& targets_;
  std::size_t count_ = 0;
  std::vector<Source> events_;
  std::vector<Planned> planned_;
  std::vector<base::Diagnostic> warnings_;
  std::size_t skipped_ = 0;
  std::optional<TemporaryGroup> group_;
};

}  // namespace live

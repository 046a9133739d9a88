#pragma once
#include <linux/perf_event.h>

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "trace/record/checks.h"
#include "trace/record/options.h"
#include "tracefs/tracefs.h"

namespace trace::record {

/// One event to open.
struct Event {
  std::string name;
  perf_event_attr attr{};
  std::optional<tracefs::EventName> tracepoint;
  std::string format;  // Of a tracepoint, as recordings carry it.
  std::string filter;
  bool is_filter_optional = false;  // Whoever takes the samples applies it again.
  std::string cgroup;
  bool is_member = false;  // Of the group that the nearest earlier non-member leads.
  /// Whoever drains the rings takes its samples out, so readers are not told of it.
  bool is_hidden = false;
  /// The dummy that reports threads and maps. It has rings of its own, so that a flood of samples
  /// costs no names and the other rings lose nothing but samples.
  bool is_tracker = false;
  EventKind kind = EventKind::counter;
  std::size_t request = 0;  // The index of the EventRequest that named it.
  bool is_everywhere = false;

  /// Takes it in all tasks, whatever the target.
  void free_from_target() {
    is_everywhere = true;
    attr.inherit = attr.enable_on_exec = 0;
    cgroup.clear();
  }
};

/// The events that one `-e` names, with what their modifiers and terms set in `attr`.
///
///     LIST   ITEM[,ITEM]...
///     ITEM   EVENT | {EVENT[,EVENT]...}[:MODIFIERS]
///     EVENT  (GROUP:NAME | COUNTER | mem:ADDRESS[/LENGTH][:rwx])[/TERM[,TERM].../][:MODIFIERS]
///
/// `tracefs` is found when a tracepoint first needs it. Throws for an unknown event.
[[nodiscard]] std::vector<Event> parse_event_list(const EventRequest& request,
                                                  std::optional<tracefs::Tracefs>& tracefs);

}  // namespace trace::record

#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tracefs/definition.h"
#include "tracefs/notes.h"

namespace tracefs {

/// The sites of each kprobe and uprobe event, in the kernel's order.
using Probes = std::map<EventName, std::vector<Definition>>;

/// How often an event's sites were hit since they were added.
struct Counts {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;  // Recursion, or a return probe with too many calls in flight.
};

/// The kernel's tracing file system. Errors name the cure.
class Tracefs {
 public:
  /// Wherever it is mounted. Throws if it is not, or if this user may not look into it.
  [[nodiscard]] static Tracefs find();
  explicit Tracefs(std::string root, NoteFolder notes = NoteFolder())
      : root_(std::move(root)), notes_(std::move(notes)) {}

  [[nodiscard]] std::string path(std::string_view name) const;
  /// The path of kprobe_events or uprobe_events.
  [[nodiscard]] std::string definitions_file(ProbeKind kind) const;
  /// A file such as "events/header_page".
  [[nodiscard]] std::string read(std::string_view name) const;

  /// The events, sorted, whose group and name match these globs.
  [[nodiscard]] std::vector<EventName> events(const std::string& group = "*",
                                              const std::string& name = "*") const;
  /// The number for perf_event_attr.config, or nothing if there is no such event.
  [[nodiscard]] std::optional<std::uint64_t> id(const EventName& event) const;
  /// The event's format, with the values that kprobe noted for it attached.
  [[nodiscard]] std::string recorded_format(const EventName& event) const;

  /// What has become of the file of a uprobe that kprobe added. Nothing if it is the same.
  [[nodiscard]] std::optional<FileChange> file_change(const EventName& event) const;

  /// Read once, and again after `forget_probes`, which an Editor calls. The reference is valid
  /// until then.
  [[nodiscard]] const Probes& probes() const;
  void forget_probes() { probes_.reset(); }
  /// As they are now.
  [[nodiscard]] std::map<EventName, Counts> counts() const;
  [[nodiscard]] const NoteFolder& notes() const { return notes_; }

  /// Throws unless this user can add probes of this kind to this kernel.
  void require(ProbeKind kind) const;

 private:
  [[nodiscard]] std::optional<Notes> notes_of(const EventName& event) const;
  [[nodiscard]] std::vector<Definition> definitions(ProbeKind kind) const;

  std::string root_;
  NoteFolder notes_;
  mutable std::optional<Probes> probes_;
};

}  // namespace tracefs

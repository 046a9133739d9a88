#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "trace/data/metadata.h"
#include "trace/data/sample.h"
#include "trace/format/event_format.h"
#include "trace/model/machine.h"

namespace trace::model {

/// One of the events that were recorded. Lives as long as its session.
struct EventType {
  std::size_t index = 0;  // In Session::types().
  std::string name;       // "probe:vfs_read", "cycles:u"
  const data::EventAttr* attr = nullptr;
  const format::EventFormat* format = nullptr;  // Null unless its samples have fields.
  bool is_return = false;     // Whether it is a return probe, whose ip is in the caller.
  bool has_duration = false;  // Whether it is a return that is paired with its entry.
  const format::Field* return_ip = nullptr;   // Of a return probe, if its samples have fields.
  const format::Field* entry_time = nullptr;  // When a paired return's entry was.
};

/// Whose the task was when it made a hit. No sample holds this, so only a live engine can tell it.
struct Owner {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::uint64_t cgroup = 0;  // Its id in the unified hierarchy.
};

/// A sample, with its thread. Valid only during the call that delivers it.
struct Event : data::Sample {
  const EventType* type = nullptr;
  const Thread* thread = nullptr;
  data::Record record;
  /// In nanoseconds, for a return that was paired with its entry.
  std::optional<std::uint64_t> duration;
  Owner owner;

  [[nodiscard]] const std::string& comm() const { return *thread->comm; }
  [[nodiscard]] bool has_stack() const { return type->attr->samples(PERF_SAMPLE_CALLCHAIN); }
  [[nodiscard]] data::SampleDetails details() const {
    return data::decode_details(record, type->attr->attr, *this);
  }
};

/// Events that happened and are not in the recording. No two losses overlap.
struct Loss : data::Stamp {
  std::uint64_t count = 0;
};

/// A record about threads, maps or switches. Valid only during the call that delivers it.
struct Notice : data::Stamp {
  const EventType* type = nullptr;  // The event that carried it.
  const Thread* thread = nullptr;   // The one that it is about.
  data::Record record;
};

/// How often an event happened in one thread, as `record -s` notes when the thread exits.
struct ThreadCount {
  const EventType* type = nullptr;
  std::int32_t pid = 0;
  std::int32_t tid = 0;
  std::uint64_t count = 0;
};

/// What a session delivers to: a printer, a handler, a profile. It cannot tell whether the records
/// come from a file, a pipe or the rings.
class Consumer {
 public:
  Consumer() = default;
  Consumer(const Consumer&) = delete;
  Consumer& operator=(const Consumer&) = delete;
  virtual ~Consumer() = default;

  /// The session's types are known. Comes before any sample, and again if types are added.
  virtual void begin() {}
  virtual void sample(const Event& event) = 0;
  virtual void lost(const Loss& /*loss*/) {}
  /// Only for the records that were asked for with Session::deliver_also.
  virtual void notice(const Notice& /*notice*/) {}
  /// Nothing more will come for a while, or the types are about to change, so output should not be
  /// held back.
  virtual void pause() {}
  virtual void end() { pause(); }
};

}  // namespace trace::model

#pragma once
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/format/json_writer.h"
#include "trace/format/output.h"
#include "trace/model/session.h"
#include "trace/summary/calls.h"

namespace trace::summary {

/// Prints the Trace Event JSON that Perfetto and Chrome read. An entry and its return become one
/// slice of their thread, sched_switch becomes slices of the CPUs, and the rest are instants.
class TraceEventPrinter final : public model::Consumer {
 public:
  /// `session` and `out` must outlive the printer.
  TraceEventPrinter(model::Session& session, format::Output& out);

  void begin() override;
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override;
  void end() override;

 private:
  struct Role {
    enum class Kind : std::uint8_t { instant, entry, exit, task_switch } kind = Kind::instant;
    std::size_t entry = 0;  // The index of the type that begins the slice.
  };
  /// An entry that waits for its return.
  struct Open {
    data::Stamp stamp;
    std::size_t type = 0;
    std::string arguments;  // Members of an object, in JSON.
  };
  /// By thread and type of entry, since two pairs of events may overlap without nesting, as a raw
  /// and a named system call do.
  using OpenCalls = Calls<std::uint64_t, Open>;

  std::string arguments_of(const model::Event& event, std::string_view prefix = {});
  /// The caller adds members, opens "args" last, and calls end_event().
  format::JsonWriter begin_event(std::string_view phase, std::string_view name,
                                 const data::Stamp& stamp);
  void end_event(format::JsonWriter& json);
  void add_slice(std::string_view name, const data::Stamp& start, std::uint64_t end,
                 std::string_view arguments);
  void add_instant(const Open& open);
  void add_name(std::string_view kind, const data::Stamp& stamp, std::string_view name);
  void close(const model::Event& event, const data::Stamp& stamp);
  void switch_task(const model::Event& event);

  model::Session& session_;
  format::Output& out_;
  std::vector<Role> roles_;
  std::unordered_map<std::int32_t, const std::string*> names_;  // As told, by thread.
  Gaps no_gaps_;  // A recording tells of each loss in time order, which ends all calls.
  OpenCalls calls_;
  std::unordered_map<std::int32_t, std::uint64_t> switched_at_;  // By CPU.
  format::Buffer text_;
  std::string_view separator_ = "\n";
};

}  // namespace trace::summary

#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "bpf/payload.h"
#include "trace/format/declaration.h"
#include "trace/model/test.h"
#include "trace/record/options.h"
#include "tracefs/definition.h"

namespace bpf {

/// An existing event of the kernel.
struct Tracepoint {
  tracefs::EventName name;
  std::uint64_t id = 0;
  std::uint32_t fixed_size = 0;
  std::uint32_t readable_size = 0;            // So much of that is there when a program runs.
  std::vector<trace::format::Field> located;  // Its fields whose bytes follow the fixed ones.
};

/// Where a tap's program runs, if that is not simply at the tap's sites.
struct Hooking {
  enum class Kind : std::uint8_t {
    sites,
    breakpoints,  // At the sites too, but by the CPU's breakpoints, for code that takes no kprobe.
    // For the rest, the plan has a single site, whose address means nothing.
    functions,          // At the entries of `functions`, or at their returns.
    system_call_exits,  // The arguments are its struct pt_regs and its result.
    nowhere,            // It only describes an event.
  };

  Kind kind = Kind::sites;
  std::vector<std::uint64_t> functions;  // Their ftrace sites in the running kernel.
  bool ignores_scope = false;
  bool lacks_stack = false;  // Its samples have empty stacks, which costs far less.
  /// How many calls each return probe follows at once, if not as many as usual.
  std::optional<unsigned> calls_in_flight;
};

/// One type of event: a tap or a tracepoint.
struct Source {
  const probe::Tap* tap = nullptr;
  Payload payload;  // Of the tap, or of the tracepoint with what is added.
  std::optional<Tracepoint> tracepoint;
  const probe::Plan* added = nullptr;             // The values that a spec adds to the tracepoint.
  bool is_everywhere = false;                     // It is taken whatever the target.
  const trace::model::EventType* type = nullptr;  // In the session that the columns are of.
  Hooking hooking;

  [[nodiscard]] std::string name() const {
    return type != nullptr ? type->name : tap->plan.event.name;
  }
  [[nodiscard]] std::uint32_t fixed_size() const {
    return tracepoint && added == nullptr ? tracepoint->fixed_size : payload.fixed_size;
  }
  /// Whether it takes a second program, since the one that sees a tracepoint's fields does not see
  /// its arguments. Those of a system call are among the fields.
  [[nodiscard]] bool reads_raw_arguments() const;
};

/// Hits are counted by key in the kernel, and only the first of each key is sent.
struct Counting {
  std::vector<trace::model::Column> keys;
  bool by_kernel_stack = false;
  bool by_user_stack = false;
  std::optional<trace::model::Column> sum;
  std::optional<trace::model::Column> distribution;
  std::uint64_t step = 0;  // As in trace::summary::Histogram.
};

/// Ends are matched with beginnings in the kernel, and what is left is the beginning, with a
/// duration. The first source begins spans, and the others end them.
struct Matching {
  std::vector<trace::model::Column> from_key;
  std::vector<trace::model::Column> to_key;
};

/// All that the programs of one run depend on.
struct Job {
  std::vector<Source> sources;  // By the index of their type.
  /// If there are any, hits count only within the calls of these, which make no events themselves.
  std::vector<Source> scope;
  bool is_scoped_by_system_calls = false;
  trace::record::Target target;
  std::vector<int> cpus;            // Ascending. Entries and ends are taken on all.
  std::vector<pid_t> hidden_tasks;  // Processes whose hits count only in an interrupt.
  bool has_stacks = false;
  bool shows_log = false;  // A refusal of the verifier comes with its log.

  std::optional<trace::model::Test> where;
  std::optional<Counting> counting;
  /// Durations are counted in the kernel, and only those are sent that may be among so many
  /// slowest.
  std::optional<std::size_t> slowest;
  std::optional<Matching> matching;

  /// Whether the source has an entry, and the job a use for that.
  [[nodiscard]] bool pairs(const Source& source) const;
  /// The columns that programs read.
  [[nodiscard]] std::vector<const trace::model::Column*> columns() const;
  /// Whether one of those means this builtin, for some type.
  [[nodiscard]] bool reads(trace::model::Column::Builtin builtin) const;
};

}  // namespace bpf

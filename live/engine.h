#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bpf/tallies.h"
#include "probe/pairs.h"
#include "trace/model/test.h"
#include "trace/record/capture.h"
#include "trace/summary/hist.h"
#include "trace/summary/spans.h"

namespace live {

/// Where hits are taken, and how, whichever engine takes them.
struct Setting {
  trace::record::CaptureOptions capture;  // Without events.
  /// The user's first word begins something and the second ends it. An interrupt or a worker often
  /// ends what a task began, so the ends are taken in all tasks.
  bool has_spans = false;
  bool needs_user_maps = false;     // Addresses in programs are to be named.
  std::vector<pid_t> hidden_tasks;  // Ascending. Their hits are left out, except in an interrupt.
  std::vector<int> cpus;            // Those of -C, even if the capture's target has been widened.
  bool is_verbose = false;
  /// Is told beforehand how many events must be added and removed one by one, which is slow.
  std::function<void(std::size_t)> expect;
  /// Is told how such work is going, and "" at its end.
  std::function<void(std::string_view)> progress = [](std::string_view) {};
};

/// What a command will do with the events. An engine that knows this may do some of it early.
struct Question {
  std::optional<trace::model::Test> where;
  std::optional<trace::summary::HistOptions> counts;
  std::optional<std::size_t> slowest;  // Set if only durations are wanted, and so many events.
  std::optional<trace::summary::SpanOptions> spans;
};

/// A way to take hits from the kernel. A Stream calls these in the order in which they stand here.
class Engine : public trace::record::RecordSource {
 public:
  /// The events as readers will see them, whose types a Session can learn.
  [[nodiscard]] virtual const trace::record::Plan& plan() const = 0;
  /// For each of those types but the tracker's, which of the user's words it came from.
  [[nodiscard]] virtual const std::vector<std::size_t>& words() const = 0;

  /// Gets ready to answer, and returns the perf events that a Capture is to open. `session` is the
  /// one in which the question was bound.
  [[nodiscard]] virtual trace::record::Plan attach(const Question& question,
                                                   trace::model::Session& session) = 0;
  /// Learns of that capture, which will drive it, and returns what a reader of its records needs.
  [[nodiscard]] virtual trace::data::Metadata join(trace::record::Capture& capture) = 0;

  /// Where the run differs from what was asked.
  [[nodiscard]] virtual std::vector<base::Diagnostic> warnings() const = 0;
  /// Places of globs that the kernel turned down.
  [[nodiscard]] virtual const std::vector<probe::Skipped>& refused() const = 0;
  /// Lines that say how it has attached.
  [[nodiscard]] virtual std::vector<std::string> explain() const = 0;

  /// Takes samples in time order, and hands on what readers are to see.
  using Deliver = std::function<void(const trace::data::Record&)>;
  virtual void pass(const trace::data::Record& sample, const Deliver& deliver) = 0;
  /// Of one CPU's ring of samples, in bytes.
  [[nodiscard]] virtual std::uint64_t ring_size() const = 0;
  /// All samples that this ring has lost, told of or not.
  [[nodiscard]] virtual std::uint64_t lost_on(int cpu) const = 0;

  /// What it counts in the kernel instead of passing it on; null if it never does.
  [[nodiscard]] virtual const bpf::Tallies* tallies() const { return nullptr; }
  /// The hits that it has dropped because the condition was unknown for them.
  [[nodiscard]] virtual std::uint64_t unjudged() const { return 0; }

  /// Comes after the last sample has passed, and adds what only then is known.
  virtual void conclude(trace::record::Accounts& accounts) = 0;
  /// The hits of one type that were lost or missed, once it has concluded.
  [[nodiscard]] virtual std::uint64_t unseen(std::size_t type) const = 0;
};

/// The clock of all samples, in nanoseconds.
[[nodiscard]] std::uint64_t monotonic_now();

/// Whether the kernel is unable to unwind from its own return probes.
[[nodiscard]] bool returns_lack_stacks();

/// Keeps the first of events that several patterns match, so that no hit counts twice. Those whose
/// `role` differs are no repeats.
void drop_repeated_events(trace::record::Plan& plan,
                          const std::function<std::size_t(const trace::record::Event&)>& role);

/// Tells of `count` calls in a program that were seen to begin and not to return. Returns how many
/// of them count as missed, which they do if the tap cannot see every return.
std::uint64_t account_for_unreturned(const probe::Tap& tap, std::uint64_t count,
                                     trace::record::Accounts& accounts);

}  // namespace live

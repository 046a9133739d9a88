#pragma once
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bpf/program.h"
#include "trace/record/probe_misses.h"
#include "tracefs/probes/probe.h"
#include "tracefs/probes/temporary_group.h"

namespace bpf {

/// Loads a job's programs, and attaches each hook by the cheapest mechanism that suits it. Hooks
/// whose code comes out the same share one program.
class Attachments {
 public:
  /// Throws if the kernel refuses a program, or all places of a spec. Is told beforehand how many
  /// hooks have to be attached one by one, which is slow.
  Attachments(const Workshop& shop, const std::function<void(std::size_t)>& expect);

  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return warnings_; }
  /// Places of globs that the kernel turned down.
  [[nodiscard]] const std::vector<probe::Skipped>& refused() const { return refused_; }
  /// "2 programs at 2 places: 1 by fentry, 1 by fexit"
  [[nodiscard]] std::string explain() const;

  /// The hits, in any task, for which the kernel has not run an event's program, by type. Those of
  /// a program or a probe that several types share count for the first.
  [[nodiscard]] std::map<std::size_t, std::uint64_t> misses() const;

 private:
  struct Program {
    base::Fd fd;
    std::optional<std::size_t> type;  // The first whose events it makes.
  };
  struct Link {
    base::Fd fd;
    std::optional<std::size_t> type;  // Set if it can tell of misses.
  };
  /// Hooks that can be one event of tracefs.
  struct Batch {
    const Program* program = nullptr;
    const Program* pager = nullptr;
    std::vector<const Hook*> hooks;
  };

  const Program& load(const ProgramKind& kind, const Code& code, const Hook& hook);
  const Program& program_for(const Hook& hook);
  void attach_trampolines();
  void attach_raw_tracepoint(const Hook& hook);
  void attach_many();
  void attach_breakpoint(const Hook& hook);
  void attach_system_call_exit(const Hook& hook);
  void attach_sweep(const Hook& hook);
  void link_many(const Program& program, std::span<Hook* const> hooks);
  void choose_tagging(const std::vector<Hook*>& hooks);
  [[nodiscard]] std::vector<Batch> make_batches(const std::vector<Hook*>& hooks);
  [[nodiscard]] tracefs::Probe bare_probe(const Batch& batch, std::size_t number);
  void install(tracefs::ProbeSet& set);
  void attach_probes(const std::vector<Batch>& batches);
  void attach_to_event(std::uint64_t id, const Program& program, const Hook& hook);

  Workshop shop_;
  std::vector<Hook> hooks_;
  Map tags_;
  Map scrap_;
  std::map<std::pair<ProgramKind, Code>, Program> programs_;
  std::optional<tracefs::Tracefs> tracefs_;
  std::optional<tracefs::TemporaryGroup> group_;  // It must outlive the events.
  std::optional<trace::record::ProbeMisses> probe_misses_;
  std::map<tracefs::EventName, std::size_t> types_of_probes_;
  std::vector<base::Fd> events_;
  std::vector<Link> links_;
  std::vector<base::Diagnostic> warnings_;
  std::vector<probe::Skipped> refused_;
};

}  // namespace bpf

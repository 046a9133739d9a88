#pragma once
#include <cstdint>
#include <optional>
#include <vector>

#include "bpf/job.h"
#include "bpf/kernel.h"

namespace bpf {

/// One place at which a program runs.
struct Hook {
  enum class Mechanism {
    tracepoint,
    raw_tracepoint,  // See Source::reads_raw_arguments.
    probe,           // A kprobe or a uprobe of tracefs, which has no values of its own.
    many,            // kprobe_multi or uprobe_multi.
    trampoline,      // fentry or fexit.
    breakpoint,
    sweep,  // kprobe_multi, on Hooking::functions.
    system_call_exit,
  };
  /// How the program learns Frame::kTag. All but the first let many hooks share a program.
  enum class Tagging { constant, cookie, address };

  std::size_t type = 0;
  const Source* source = nullptr;
  // A tap's hook has one of these, or both if they are the same instruction.
  const probe::PlanSite* entry = nullptr;
  const probe::PlanSite* event = nullptr;

  Mechanism mechanism = Mechanism::probe;
  Tagging tagging = Tagging::constant;
  /// How many earlier hooks have the same address. No event or link can have one twice.
  std::uint32_t layer = 0;
  Kernel::Function function;  // Of a trampoline.
  bool bounds_scope = false;  // Its source is one of Job::scope.

  [[nodiscard]] const probe::PlanSite& site() const { return event != nullptr ? *event : *entry; }
  [[nodiscard]] probe::Target& target() const {
    return *(source->tap != nullptr ? source->tap->plan.target : source->added->target);
  }
  [[nodiscard]] bool in_program() const { return source->tap != nullptr && target().is_program(); }
  /// Whether it fires when the function at its address has returned.
  [[nodiscard]] bool is_return_probe() const {
    return event != nullptr && source->tap->plan.is_return;
  }
  [[nodiscard]] bool is_at_exit() const { return event != nullptr && source->tap->is_at_exits(); }
  /// The size of the instruction at the start of a kernel function that a probe is put after.
  [[nodiscard]] unsigned landing_pad() const;
  [[nodiscard]] std::uint64_t tag() const;
  /// Where it lies in the running kernel, if that can be known.
  [[nodiscard]] std::optional<std::uint64_t> running_address(Kernel& kernel) const;
  /// Whether its program reads memory that may have to be paged in first.
  [[nodiscard]] bool needs_pages() const;
};

/// The key of the map in which Tagging::address looks.
struct AddressKey {
  std::uint64_t address;
  std::uint64_t layer;
};

/// A hook for each place of the job, with the mechanism that always works.
[[nodiscard]] std::vector<Hook> list_hooks(const Job& job);

/// Whether Mechanism::many would give the same values.
[[nodiscard]] bool suits_many(const Hook& hook, const Job& job);
/// The function, if Mechanism::trampoline would give the same values, and harm nothing.
[[nodiscard]] std::optional<Kernel::Function> trampoline_for(const Hook& hook, const Job& job,
                                                             Kernel& kernel);

}  // namespace bpf

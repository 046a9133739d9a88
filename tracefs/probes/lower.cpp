#include "tracefs/probes/lower.h"

#include <fmt/core.h>

#include <algorithm>

#include "probe/site/exits.h"
#include "tracefs/probes/layout.h"
#include "tracefs/probes/recipe.h"

namespace tracefs {
namespace {

// The kernel's default of twice the CPUs misses returns as soon as a few callers sleep.
constexpr unsigned kActiveCalls = 1024;
constexpr unsigned kActiveCallsInGlob = 128;

unsigned active_calls(const probe::Plan& plan, const LowerOptions& options) {
  if (!plan.is_return || plan.target->is_program()) return 0;
  if (options.max_active != 0) return options.max_active;
  return plan.is_from_glob ? kActiveCallsInGlob : kActiveCalls;
}

/// Whether a module's probe reads by an offset into the kernel, which holds for one build only.
bool reads_kernel(const probe::Plan& plan) {
  const auto is_in_kernel = [&](const probe::Expr& word) {
    return word.kind == probe::Expr::Kind::address && plan.target->is_kernel_anchor(word.text);
  };
  return std::ranges::any_of(plan.sites, [&](const probe::PlanSite& site) {
    return std::ranges::any_of(site.outputs, [&](const probe::Output& output) {
      return output.source.contains(is_in_kernel);
    });
  });
}

void check_size(const Probe& probe, bool with_guards) {
  const std::size_t fields = probe.sites.front().definition.arguments.size();
  if (fields > kMaxArguments) {
    probe::fail(
        probe.spec,
        fmt::format("this takes {} fields{}, and the kernel allows {}", fields,
                    with_guards ? " with the pointers that tell of faults" : "", kMaxArguments),
        "name fewer values");
  }
  for (const ProbeSite& site : probe.sites) {
    if (to_text(site.definition).size() <= kMaxLine) continue;
    probe::fail(probe.spec,
                fmt::format("this takes a line of more than the kernel's {} characters", kMaxLine),
                "name fewer values");
  }
}

/// The kernel's return probe replaces the return address, which the program may need.
void check_return(const probe::Plan& plan, std::vector<base::Diagnostic>& warnings) {
  if (!plan.is_return || !plan.target->is_program()) return;
  const auto hazard = probe::return_hazard(*plan.target);
  if (!hazard) return;
  const char* cure = "'ktrace watch' takes returns at the function's own exits, which is safe";
  if (*hazard == probe::ReturnHazard::moves_stacks)
    probe::fail(plan.spec, "a return probe can crash a Go program, which moves its stacks", cure);
  const char* what = *hazard == probe::ReturnHazard::unwinds ? "throw exceptions"
                                                             : "switch stacks with swapcontext";
  std::string message =
      fmt::format("{} can {}, and a return probe can then crash it", plan.target->title(), what);
  if (std::ranges::count(warnings, message, &base::Diagnostic::message) == 0)
    warnings.push_back({.message = std::move(message), .hint = cure});
}

base::Diagnostic long_strings_warning(const probe::Plan& plan) {
  const bool in_program = plan.target->is_program();
  return {.message = fmt::format("the {} strings of {} can reach 4 KB each; past {} KB together, "
                                 "the kernel {}, and may log a WARN",
                                 long_strings(plan), plan.event.text(), in_program ? 4 : 8,
                                 in_program ? "cuts them" : "drops the event"),
          .hint = "give each string a probe of its own, or use 'ktrace watch'"};
}

}  // namespace

ProbeKind probe_kind(const probe::Target& target) {
  return target.is_program() ? ProbeKind::uprobe : ProbeKind::kprobe;
}

std::string place_text(const probe::Target& target, std::uint64_t address,
                       std::uint64_t semaphore) {
  if (target.is_program()) {
    const std::string counter =
        semaphore == 0 ? "" : fmt::format("({:#x})", target.file_offset(semaphore));
    return fmt::format("{}:{:#x}{}", escape_path(target.image().name), target.file_offset(address),
                       counter);
  }
  const probe::Anchored place = target.anchor(address);
  return fmt::format("{}{}+{}", target.is_module() ? target.image().name + ':' : "", place.symbol,
                     place.offset);
}

Probe lower(const probe::Plan& plan, const LowerOptions& options, std::set<std::string>& taken,
            std::vector<base::Diagnostic>& warnings) {
  probe::Target& target = *plan.target;
  const Layout layout = lay_out(plan, options.with_guards, taken);
  Probe probe{.spec = plan.spec,
              .image = target.image(),
              .is_from_glob = plan.is_from_glob,
              .values = layout.values};
  if (target.is_module() && reads_kernel(plan))
    probe.kernel_build_id = target.kernel().image().build_id;
  for (std::size_t index = 0; index < plan.sites.size(); ++index) {
    const probe::PlanSite& site = plan.sites[index];
    const Definition definition{.kind = probe_kind(target),
                                .is_return = plan.is_return,
                                .max_active = active_calls(plan, options),
                                .event = plan.event,
                                .place = place_text(target, site.address, site.semaphore),
                                .arguments = layout.arguments[index]};
    probe.sites.push_back({definition, site.label, site.symbol, site.address});
  }
  check_size(probe, options.with_guards);
  for (const std::string& name : layout.windowed) {
    if (plan.is_from_glob) break;
    warnings.push_back({.message = fmt::format(
                            "'{}' has a variable index, and is known only while that is below {}",
                            name, kMaxArrayLength)});
  }
  return probe;
}

std::size_t long_strings(const probe::Output& output) {
  if (output.shape.kind == probe::Shape::Kind::string_array) return output.shape.length;
  return output.shape.kind == probe::Shape::Kind::string && !output.is_short_text ? 1 : 0;
}

std::size_t long_strings(const probe::Plan& plan) {
  std::size_t count = 0;
  for (const probe::Output& output : plan.outputs()) count += long_strings(output);
  return count;
}

ProbeSet make_probes(const std::vector<probe::Spec>& specs, probe::Targets& targets,
                     bool no_inlines, const LowerOptions& options) {
  probe::Resolution resolution =
      probe::resolve(specs, targets, {.no_inlines = no_inlines, .check = check_output});
  ProbeSet set{.warnings = std::move(resolution.warnings),
               .skipped = std::move(resolution.skipped)};
  bool has_told_of_strings = false;
  for (const probe::Plan& plan : resolution.plans) {
    check_return(plan, set.warnings);
    std::set<std::string> taken;
    set.probes.push_back(lower(plan, options, taken, set.warnings));
    if (long_strings(plan) > 1 && !std::exchange(has_told_of_strings, true))
      set.warnings.push_back(long_strings_warning(plan));
  }
  return set;
}

}  // namespace tracefs

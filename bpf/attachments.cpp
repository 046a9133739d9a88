#include "bpf/attachments.h"

#include <fmt/ranges.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/text.h"
#include "bpf/features.h"
#include "trace/record/perf_event.h"
#include "trace/record/system.h"
#include "tracefs/probes/install.h"
#include "tracefs/probes/lower.h"

namespace bpf {
namespace {

using Mechanism = Hook::Mechanism;

/// From so many hooks on, sharing programs and links is worth a lookup at each hit.
constexpr std::size_t kManyHooks = 8;

ProgramKind kind_for(const Hook& hook) {
  switch (hook.mechanism) {
    case Mechanism::tracepoint:
      return {.type = BPF_PROG_TYPE_TRACEPOINT};
    case Mechanism::raw_tracepoint:
    case Mechanism::system_call_exit:
      return {.type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    case Mechanism::breakpoint:
      return {.type = BPF_PROG_TYPE_PERF_EVENT};
    case Mechanism::sweep:
    case Mechanism::many:
      return {.attach_type =
                  hook.in_program() ? kUprobeMulti : std::uint32_t{BPF_TRACE_KPROBE_MULTI}};
    case Mechanism::trampoline:
      return {BPF_PROG_TYPE_TRACING, hook.is_return_probe() ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
              hook.function.id};
    default:
      return {};
  }
}

std::string mechanism_name(const Hook& hook) {
  const bool is_return = hook.is_return_probe();
  switch (hook.mechanism) {
    case Mechanism::tracepoint:
    case Mechanism::system_call_exit:
      return "tracepoint";
    case Mechanism::raw_tracepoint:
      return "raw tracepoint";
    case Mechanism::breakpoint:
      return "breakpoint";
    case Mechanism::sweep:
      return is_return ? "kretprobe_multi" : "kprobe_multi";
    case Mechanism::trampoline:
      return is_return ? "fexit" : "fentry";
    default:
      return fmt::format("{}{}probe{}", hook.in_program() ? 'u' : 'k', is_return ? "ret" : "",
                         hook.mechanism == Mechanism::many ? "_multi" : "");
  }
}

/// The type for which a skipped run is a missed event. A skipped entry shows as a missing duration.
std::optional<std::size_t> event_type(const Hook& hook) {
  // The raw tracepoint's program counts the hits whose fields it does not get.
  if (hook.mechanism == Mechanism::tracepoint && hook.source->reads_raw_arguments()) return {};
  // Nearly all that a sweep skips are the calls of its own program.
  if (hook.mechanism == Mechanism::sweep) return {};
  const bool makes_events = hook.event != nullptr || hook.source->tracepoint || hook.bounds_scope;
  return makes_events ? std::optional(hook.type) : std::nullopt;
}

std::string last_lines(std::string_view log) {
  constexpr std::size_t kLines = 40;
  const std::vector<std::string_view> lines = base::lines(log);
  return fmt::format("{}", fmt::join(std::span(lines).last(std::min(lines.size(), kLines)), "\n"));
}

}  // namespace

Attachments::Attachments(const Workshop& shop, const std::function<void(std::size_t)>& expect)
    : shop_(shop), hooks_(list_hooks(shop.job)) {
  base::allow_many_files();
  attach_trampolines();
  attach_many();

  std::vector<Hook*> probes;
  std::vector<Hook*> tracepoints;
  for (Hook& hook : hooks_) {
    if (hook.mechanism == Mechanism::probe) probes.push_back(&hook);
    if (hook.mechanism == Mechanism::tracepoint) tracepoints.push_back(&hook);
  }
  choose_tagging(probes);
  choose_tagging(tracepoints);
  const std::vector<Batch> batches = make_batches(probes);
  expect(batches.size() + tracepoints.size());
  attach_probes(batches);
  for (const Hook* hook : tracepoints)
    attach_to_event(hook->source->tracepoint->id, program_for(*hook), *hook);
  for (const Hook& hook : hooks_) {
    // A tracepoint calls its handlers in the order in which they came, so these run after the
    // above.
    if (hook.mechanism == Mechanism::raw_tracepoint) attach_raw_tracepoint(hook);
    if (hook.mechanism == Mechanism::breakpoint) attach_breakpoint(hook);
    if (hook.mechanism == Mechanism::system_call_exit) attach_system_call_exit(hook);
    if (hook.mechanism == Mechanism::sweep) attach_sweep(hook);
  }
}

void Attachments::attach_breakpoint(const Hook& hook) {
  const std::string name = "a breakpoint at " + hook.site().label;
  const perf_event_attr attr =
      breakpoint_attr(hook.running_address(shop_.kernel).value_or(hook.site().address));
  for (const int cpu : trace::record::online_cpus()) {
    const trace::record::Placement placement{.thread = -1, .cpu = cpu};
    const int event = events_.emplace_back(trace::record::open_event(attr, placement)).get();
    if (event < 0) throw trace::record::open_error(errno, name, attr, placement);
    if (::ioctl(event, PERF_EVENT_IOC_SET_BPF, program_for(hook).fd.get()) != 0 ||
        ::ioctl(event, PERF_EVENT_IOC_ENABLE, 0) != 0) {
      throw base::system_error(errno, "cannot attach a BPF program to " + name);
    }
  }
}

void Attachments::attach_system_call_exit(const Hook& hook) {
  if (!links_.emplace_back(Link{link_directly(program_for(hook).fd.get(), "sys_exit")}).fd)
    throw base::system_error(errno, "cannot attach to sys_exit");
}

void Attachments::attach_sweep(const Hook& hook) {
  const Places places{.addresses = hook.source->hooking.functions,
                      .are_returns = hook.is_return_probe()};
  if (links_.emplace_back(Link{link_to_many(program_for(hook).fd.get(), places)}).fd) return;
  throw base::system_error(
      errno, fmt::format("cannot attach to {}", base::counted(places.addresses.size(), "function")),
      "if a module has just been unloaded, try again");
}

void Attachments::attach_raw_tracepoint(const Hook& hook) {
  const tracefs::EventName& event = hook.source->tracepoint->name;
  if (!links_.emplace_back(Link{link_directly(program_for(hook).fd.get(), event.name.c_str())}).fd)
    throw base::system_error(errno, "cannot read the arguments of " + event.text());
}

const Attachments::Program& Attachments::load(const ProgramKind& kind, const Code& code,
                                              const Hook& hook) {
  Program& program = programs_[{kind, code}];
  if (!program.type) program.type = event_type(hook);
  if (program.fd) return program;
  program.fd = load_program(kind, code);
  if (program.fd) return program;

  const int error = errno;
  std::string log;
  if (shop_.job.shows_log) (void)load_program(kind, code, &log);
  throw base::system_error(error, "the kernel refuses the BPF program for " + hook.source->name(),
                           log.empty() ? "-v shows its reasons" : last_lines(log));
}

const Attachments::Program& Attachments::program_for(const Hook& hook) {
  return load(kind_for(hook), compile(hook, shop_, tags_), hook);
}

/// They are the cheapest to pass and the slowest to attach, so they are for summing up one
/// function.
void Attachments::attach_trampolines() {
  const Job& job = shop_.job;
  if (job.sources.size() != 1 || (!job.counting && !job.slowest)) return;
  const probe::Tap* tap = job.sources.front().tap;
  if (tap == nullptr || tap->plan.sites.size() != 1 || tap->plan.target->is_program()) return;
  if (!trampolines_are_exact()) return;

  std::vector<Hook> hooks = hooks_;
  for (Hook& hook : hooks) {
    const auto function = trampoline_for(hook, job, shop_.kernel);
    if (!function) return;
    hook.mechanism = Mechanism::trampoline;
    hook.function = *function;
  }
  std::vector<Link> links;
  for (const Hook& hook : hooks) {
    // The kernel has reasons of its own to refuse a function, and kprobes remain.
    const ProgramKind kind = kind_for(hook);
    Code code = compile(hook, shop_, tags_);
    base::Fd program = load_program(kind, code);
    if (program) links.push_back({link_directly(program.get(), nullptr)});
    if (!program || !links.back().fd) return programs_.clear();
    programs_[{kind, std::move(code)}] = {std::move(program), event_type(hook)};
  }
  hooks_ = std::move(hooks);
  links_ = std::move(links);
}

void Attachments::attach_many() {
  std::vector<Hook*> suited;
  for (Hook& hook : hooks_) {
    if (hook.mechanism == Mechanism::probe && suits_many(hook, shop_.job)) suited.push_back(&hook);
  }
  const bool is_worth_it = suited.size() >= kManyHooks;
  std::erase_if(suited, [&](const Hook* hook) {
    if (hook->in_program()) return !has_uprobe_multi();
    return !is_worth_it || !has_kprobe_multi() || !hook->running_address(shop_.kernel);
  });

  std::map<std::tuple<const Program*, const probe::Target*, std::uint32_t>, std::vector<Hook*>>
      links;
  for (Hook* hook : suited) {
    hook->mechanism = Mechanism::many;
    hook->tagging = Hook::Tagging::cookie;
    const probe::Target* file = hook->in_program() ? &hook->target() : nullptr;
    links[{&program_for(*hook), file, hook->layer}].push_back(hook);
  }
  for (const auto& [shared, hooks] : links) link_many(*std::get<0>(shared), hooks);
}

/// The kernel refuses a whole link for one place, and does not say which. So the places are halved
/// until that is found, and it is left to a probe of its own.
void Attachments::link_many(const Program& program, std::span<Hook* const> hooks) {
  Places places{.are_returns = hooks[0]->is_return_probe()};
  for (const Hook* hook : hooks) {
    const probe::Target& target = hook->target();
    const probe::PlanSite& site = hook->site();
    places.cookies.push_back(hook->tag());
    if (!target.is_program()) {
      const std::uint64_t into_function =
          site.address - target.symbols().function_at(site.address)->address;
      places.addresses.push_back(*hook->running_address(shop_.kernel) - into_function);
      continue;
    }
    places.file = target.image().name;
    places.addresses.push_back(target.file_offset(site.address));
    places.semaphores.push_back(site.semaphore == 0 ? 0 : target.file_offset(site.semaphore));
  }
  if (base::Fd link = link_to_many(program.fd.get(), places)) {
    links_.push_back({std::move(link), places.file.empty() ? event_type(*hooks[0]) : std::nullopt});
  } else if (hooks.size() == 1) {
    hooks[0]->mechanism = Mechanism::probe;
    hooks[0]->tagging = Hook::Tagging::constant;
  } else {
    link_many(program, hooks.first(hooks.size() / 2));
    link_many(program, hooks.subspan(hooks.size() / 2));
  }
}

/// Closing an event makes the kernel wait, so the kprobes of a glob become sites of one event, and
/// tell themselves apart by their addresses.
void Attachments::choose_tagging(const std::vector<Hook*>& hooks) {
  if (hooks.size() < kManyHooks) return;
  std::vector<std::pair<AddressKey, std::uint64_t>> tags;
  for (Hook* hook : hooks) {
    if (has_cookies()) hook->tagging = Hook::Tagging::cookie;
    const probe::Tap* tap = hook->source->tap;
    if (tap == nullptr || !tap->plan.is_from_glob || hook->in_program() || hook->is_return_probe())
      continue;
    const std::optional<std::uint64_t> address = hook->running_address(shop_.kernel);
    if (!address) continue;
    hook->tagging = Hook::Tagging::address;
    // Without the code, there is no telling whether the kernel moves the probe past a landing pad.
    constexpr std::uint64_t kLandingPad = 4;
    if (hook->target().code() == nullptr)
      tags.push_back({{*address + kLandingPad, hook->layer}, hook->tag()});
    tags.push_back({{*address + hook->landing_pad(), hook->layer}, hook->tag()});
  }
  if (tags.empty()) return;
  tags_ = Map("tags", {BPF_MAP_TYPE_HASH, sizeof(AddressKey), 8, tags.size()});
  for (const auto& [key, tag] : tags) tags_.put(&key, &tag);
}

std::vector<Attachments::Batch> Attachments::make_batches(const std::vector<Hook*>& hooks) {
  std::vector<Batch> batches;
  std::map<std::tuple<const Program*, const Program*, const probe::Target*, std::uint64_t>,
           std::size_t>
      indexes;
  for (const Hook* hook : hooks) {
    Batch batch{&program_for(*hook)};
    if (hook->needs_pages() && has_sleeping_uprobes()) {
      if (!scrap_) scrap_ = Map("scrap", {BPF_MAP_TYPE_ARRAY, 4, kStringRoom, 1});
      batch.pager = &load({.may_sleep = true}, compile_pager(*hook, shop_, scrap_), *hook);
    }
    const std::uint64_t tag = hook->tagging == Hook::Tagging::address ? UINT64_MAX : hook->tag();
    const auto [found, is_new] =
        indexes.try_emplace({batch.program, batch.pager, &hook->target(), tag}, batches.size());
    if (is_new) batches.push_back(batch);
    batches[found->second].hooks.push_back(hook);
  }
  return batches;
}

tracefs::Probe Attachments::bare_probe(const Batch& batch, std::size_t number) {
  const Hook& first = *batch.hooks.front();
  const probe::Plan& whole = first.source->tap->plan;
  probe::Plan plan{.spec = whole.spec,
                   .target = whole.target,
                   .event = {group_->name(), fmt::format("{:.48}_{}", whole.event.name, number)},
                   .is_from_glob = whole.is_from_glob,
                   .is_return = first.is_return_probe()};
  for (const Hook* hook : batch.hooks) plan.sites.emplace_back(hook->site()).outputs.clear();
  std::set<std::string> no_fields;
  const unsigned calls = first.source->hooking.calls_in_flight.value_or(
      plan.is_from_glob ? 0 : tracefs::kMostActiveCalls);
  return tracefs::lower(plan, {.max_active = calls}, no_fields, warnings_);
}

/// It is no failure if the kernel refuses all that a link has left over of a glob.
void Attachments::install(tracefs::ProbeSet& set) {
  std::size_t sites = 0;
  for (const tracefs::Probe& probe : set.probes) sites += probe.sites.size();
  const bool is_left_over =
      !links_.empty() && std::ranges::all_of(set.probes, &tracefs::Probe::is_from_glob);
  try {
    tracefs::install(*tracefs_, set);
  } catch (const base::Error&) {
    if (!is_left_over || set.skipped.size() != sites) throw;
    set.probes.clear();
  }
  refused_ = std::move(set.skipped);
  std::ranges::move(set.warnings, std::back_inserter(warnings_));
}

void Attachments::attach_probes(const std::vector<Batch>& batches) {
  if (batches.empty()) return;
  tracefs_ = tracefs::Tracefs::find();
  tracefs_->require(tracefs::probe_kind(batches.front().hooks.front()->target()));
  group_.emplace(*tracefs_);
  tracefs::ProbeSet set;
  std::map<tracefs::EventName, const Batch*> batch_of;
  for (const Batch& batch : batches) {
    set.probes.push_back(bare_probe(batch, set.probes.size()));
    batch_of[set.probes.back().event()] = &batch;
  }
  // The probe that is defined last runs first, so an entry still sees the true return address.
  std::stable_partition(set.probes.begin(), set.probes.end(), [&](const tracefs::Probe& probe) {
    return batch_of.at(probe.event())->hooks.front()->is_return_probe();
  });
  install(set);
  for (const tracefs::Probe& probe : set.probes) {
    const Batch& batch = *batch_of.at(probe.event());
    const Hook& hook = *batch.hooks.front();
    const std::uint64_t id = tracefs_->id(probe.event()).value_or(0);
    // The programs of one event run in the order in which they were attached.
    if (batch.pager != nullptr) attach_to_event(id, *batch.pager, hook);
    attach_to_event(id, *batch.program, hook);
    if (const auto type = event_type(hook)) types_of_probes_[probe.event()] = *type;
  }
  probe_misses_.emplace(*tracefs_);
}

/// The program then runs on every CPU. The perf event itself stays off.
void Attachments::attach_to_event(std::uint64_t id, const Program& program, const Hook& hook) {
  const perf_event_attr attr{
      .type = PERF_TYPE_TRACEPOINT, .size = PERF_ATTR_SIZE_VER7, .config = id, .disabled = 1};
  static const trace::record::Placement placement{.thread = -1,
                                                  .cpu = trace::record::online_cpus().front()};
  const std::string name = hook.source->name();
  const int event = events_.emplace_back(trace::record::open_event(attr, placement)).get();
  if (event < 0) throw trace::record::open_error(errno, name, attr, placement);
  const bool is_attached =
      hook.tagging == Hook::Tagging::cookie
          ? links_.emplace_back(Link{link_to_event(program.fd.get(), event, hook.tag())})
                    .fd.get() >= 0
          : ::ioctl(event, PERF_EVENT_IOC_SET_BPF, program.fd.get()) == 0;
  if (!is_attached) throw base::system_error(errno, "cannot attach a BPF program to " + name);
}

std::string Attachments::explain() const {
  std::map<std::string, std::size_t> counts;
  for (const Hook& hook : hooks_) ++counts[mechanism_name(hook)];
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} by {}", count, name));
  return fmt::format("{} at {}: {}", base::counted(programs_.size(), "program"),
                     base::counted(hooks_.size(), "place"), fmt::join(parts, ", "));
}

std::map<std::size_t, std::uint64_t> Attachments::misses() const {
  std::map<std::size_t, std::uint64_t> by_type;
  for (const auto& [code, program] : programs_) {
    if (program.type) by_type[*program.type] += skipped_runs(program.fd.get()).value_or(0);
  }
  for (const Link& link : links_) {
    if (link.type) by_type[*link.type] += link_misses(link.fd.get());
  }
  if (!probe_misses_) return by_type;
  for (const auto& [probe, count] : probe_misses_->so_far()) {
    const auto type = types_of_probes_.find(probe);
    if (type != types_of_probes_.end()) by_type[type->second] += count;
  }
  return by_type;
}

}  // namespace bpf

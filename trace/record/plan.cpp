#include "trace/record/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "arch/architecture.h"
#include "base/text.h"
#include "trace/record/perf_event.h"

namespace trace::record {
namespace {

constexpr std::uint64_t kDefaultFrequency = 4000;

/// What the tracker and the other events have in common.
void configure_shared(perf_event_attr& attr, const CaptureOptions& options) {
  const Target& target = options.target;
  attr.size = PERF_ATTR_SIZE_VER7;
  attr.sample_type = kSampleIdentity | PERF_SAMPLE_IP;
  attr.sample_id_all = 1;
  attr.read_format = PERF_FORMAT_ID;
  attr.disabled = 1;
  attr.inherit = target.inherit && !target.is_system_wide();
  attr.enable_on_exec = !target.is_system_wide() && !target.names_tasks();
  attr.write_backward = options.buffering.overwrite;
  attr.use_clockid = options.sampling.clock.has_value();
  attr.clockid = options.sampling.clock.value_or(0);
}

void choose_rate(Event& event, const Sampling& sampling) {
  perf_event_attr& attr = event.attr;
  if (sampling.count_only) {
    attr.freq = 0;
    attr.sample_period = 0;
  } else if (attr.sample_period == 0) {
    const bool takes_each = event.tracepoint || attr.type == PERF_TYPE_BREAKPOINT;
    attr.freq = !sampling.period && (sampling.frequency || !takes_each);
    attr.sample_period = attr.freq != 0 ? sampling.frequency.value_or(kDefaultFrequency)
                                        : sampling.period.value_or(1);
  }
  // A software event that reports its period ignores the one that it was given.
  if (attr.freq != 0 || attr.sample_period == 1) attr.sample_type |= PERF_SAMPLE_PERIOD;
}

void sample_return_address(perf_event_attr& attr) {
  const arch::Architecture& architecture = arch::running();
  if (const std::optional<unsigned> link = architecture.link_register) {
    attr.sample_type |= PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user = std::uint64_t{1} << architecture.sampled.by_dwarf_number[*link];
    return;
  }
  // With the registers as well, perf would unwind the copy and show its frames a second time.
  constexpr std::uint32_t kRoomForSmallLocals = 128;
  attr.sample_type |= PERF_SAMPLE_STACK_USER;
  attr.sample_stack_user = kRoomForSmallLocals;
}

void sample_kernels_link_register(perf_event_attr& attr) {
  const arch::Architecture& architecture = arch::running();
  if (!architecture.link_register) return;
  attr.sample_type |= PERF_SAMPLE_REGS_INTR;
  attr.sample_regs_intr = std::uint64_t{1}
                          << architecture.sampled.by_dwarf_number[*architecture.link_register];
}

void sample_stacks(Event& event, const Sampling& sampling) {
  perf_event_attr& attr = event.attr;
  if (sampling.stacks) attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
  if (sampling.stacks && event.kind == EventKind::kprobe) sample_kernels_link_register(attr);
  if (sampling.user_stack > 0) {
    attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = arch::running().sampled.user_mask;
    attr.sample_stack_user = static_cast<std::uint32_t>(sampling.user_stack);
    attr.exclude_callchain_user = 1;
  } else if (sampling.stacks && event.kind == EventKind::uprobe) {
    // Most uprobes are at an entry, where the frame pointer does not yet lead to the caller.
    sample_return_address(attr);
  }
}

void configure(Event& event, const CaptureOptions& options) {
  perf_event_attr& attr = event.attr;
  const Sampling& sampling = options.sampling;
  configure_shared(attr, options);
  choose_rate(event, sampling);
  if (event.tracepoint || sampling.raw) attr.sample_type |= PERF_SAMPLE_RAW;
  sample_stacks(event, sampling);
  if (sampling.addresses) attr.sample_type |= PERF_SAMPLE_ADDR;
  if (sampling.thread_counts) {
    attr.inherit_stat = 1;
    attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  }
  if (options.delay.count() > 0) attr.enable_on_exec = 0;
  if (event.is_member) attr.disabled = attr.enable_on_exec = attr.pinned = attr.exclusive = 0;
}

/// A counter can interrupt any code, and a stack can lead through any.
bool may_sample_bpf_programs(const Event& event) {
  return event.attr.exclude_kernel == 0 &&
         (!event.tracepoint || (event.attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0);
}

Event make_tracker(const CaptureOptions& options, const std::vector<Event>& events) {
  Event tracker{.name = "dummy:u", .attr = dummy_attr(), .is_tracker = true};
  perf_event_attr& attr = tracker.attr;
  configure_shared(attr, options);
  attr.sample_period = 1;
  attr.read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED;
  attr.comm = attr.comm_exec = attr.task = attr.mmap = attr.mmap2 = 1;
  attr.mmap_data = options.sampling.addresses;
  attr.context_switch = options.sampling.switches;
  attr.ksymbol = std::ranges::any_of(events, may_sample_bpf_programs);
  attr.build_id = options.sampling.identify_maps;
  if (attr.build_id != 0 && try_event(attr) == EINVAL) attr.build_id = 0;
  return tracker;
}

/// Replaces what this machine or this user cannot have by the nearest thing.
void settle_counter(Event& event, std::vector<base::Diagnostic>& warnings) {
  perf_event_attr& attr = event.attr;
  const auto limit =
      static_cast<std::uint64_t>(kernel_setting("perf_event_max_sample_rate", INT32_MAX));
  if (attr.freq != 0 && attr.sample_freq > limit) {
    warnings.push_back({.message = fmt::format("sampling {} at {} Hz, not {}", event.name, limit,
                                               std::uint64_t{attr.sample_freq}),
                        .hint = "the sysctl kernel.perf_event_max_sample_rate is the limit"});
    attr.sample_freq = limit;
  }
  if (event.tracepoint) return;  // Trying one out costs a slow close.
  int code = try_event(attr);
  if (code == EACCES && attr.exclude_kernel == 0 && attr.exclude_hv == 0) {
    attr.exclude_kernel = attr.exclude_hv = 1;
    warnings.push_back({.message = fmt::format("sampling {} in user space only", event.name),
                        .hint = "the kernel needs root, CAP_PERFMON or "
                                "kernel.perf_event_paranoid at 1 or less"});
    event.name += ":u";
    code = try_event(attr);
  }
  const bool is_cycles = attr.type == PERF_TYPE_HARDWARE && attr.config == PERF_COUNT_HW_CPU_CYCLES;
  if (is_cycles && (code == ENOENT || code == ENODEV || code == ENXIO || code == EOPNOTSUPP)) {
    warnings.push_back({.message = "this machine cannot sample cycles; using cpu-clock instead"});
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.precise_ip = 0;
    event.name.replace(0, event.name.find(':'), "cpu-clock");
  }
}

void assign_cgroups(std::vector<Event>& events, const std::vector<std::string>& cgroups) {
  if (cgroups.size() > 1 && cgroups.size() != events.size()) {
    throw base::Error(
        {.message = fmt::format("-G names {} for {}", base::counted(cgroups.size(), "cgroup"),
                                base::counted(events.size(), "event")),
         .hint = "name one for all events, or one for each"});
  }
  for (std::size_t index = 0; index < events.size() && !cgroups.empty(); ++index) {
    events[index].cgroup = cgroups[index % cgroups.size()];
  }
}

EventKind kind_of(const tracefs::EventName& event, const tracefs::Tracefs& tracefs) {
  try {
    const auto sites = tracefs.probes().find(event);
    if (sites == tracefs.probes().end()) return EventKind::tracepoint;
    const bool is_kprobe = sites->second.front().kind == tracefs::ProbeKind::kprobe;
    return is_kprobe ? EventKind::kprobe : EventKind::uprobe;
  } catch (const base::Error&) {
    return EventKind::tracepoint;  // A user may be allowed to record events and not to list probes.
  }
}

bool kernel_counts_losses() {
  perf_event_attr attr = dummy_attr();
  attr.read_format = PERF_FORMAT_LOST;
  return try_event(attr) != EINVAL;
}

}  // namespace

const Event& Plan::tracker() const {
  return *std::ranges::find_if(events, &Event::is_tracker);
}

perf_event_attr tracepoint_attr(const CaptureOptions& options, EventKind kind) {
  Event event{
      .attr = {.type = PERF_TYPE_TRACEPOINT}, .tracepoint = tracefs::EventName{}, .kind = kind};
  configure(event, options);
  return event.attr;
}

Plan make_plan(const CaptureOptions& options) {
  Plan plan;
  for (std::size_t request = 0; request < options.events.size(); ++request) {
    for (Event& event : parse_event_list(options.events[request], plan.tracefs)) {
      event.request = request;
      if (event.tracepoint) {
        event.format = plan.tracefs->recorded_format(*event.tracepoint);
        if (const auto change = plan.tracefs->file_change(*event.tracepoint)) {
          if (change->kind == tracefs::FileChange::Kind::overwritten)
            throw base::Error(change->problem);
          plan.warnings.push_back(change->problem);
        }
        event.kind = kind_of(*event.tracepoint, *plan.tracefs);
      }
      plan.events.push_back(std::move(event));
    }
  }
  assign_cgroups(plan.events, options.target.cgroups);
  for (Event& event : plan.events) {
    if (options.group) event.is_member = &event != &plan.events.front();
    configure(event, options);
    settle_counter(event, plan.warnings);
  }
  plan.events.push_back(make_tracker(options, plan.events));
  if (kernel_counts_losses()) {
    for (Event& event : plan.events) event.attr.read_format |= PERF_FORMAT_LOST;
  }
  return plan;
}

}  // namespace trace::record

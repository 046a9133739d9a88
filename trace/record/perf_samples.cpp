#include "trace/record/perf_samples.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "trace/data/encode.h"
#include "trace/record/synthesize.h"

namespace trace::record {
namespace {

/// Whether the event's count is the number of samples that it tried to write.
bool samples_each_count(const Event& event) {
  const perf_event_attr& attr = event.attr;
  if (attr.freq != 0 || attr.sample_period != 1) return false;
  // These tracepoints, and the clocks, count nanoseconds.
  if (event.tracepoint) return !event.tracepoint->name.starts_with("sched_stat_");
  return attr.type == PERF_TYPE_SOFTWARE && attr.config != PERF_COUNT_SW_CPU_CLOCK &&
         attr.config != PERF_COUNT_SW_TASK_CLOCK;
}

/// Whether it fires with the registers of user space, which alone pass the modifier "u".
bool fires_in_user_mode(const Event& event) {
  return event.kind == EventKind::uprobe || event.tracepoint->group == "syscalls";
}

/// A string may take 4 KB, and a kprobe's event 8 KB. Two strings fit unless both are nearly that
/// long, for which there is the kernel's log; but that tells of it only once after each boot.
bool may_outgrow_its_event(const tracefs::Definition& site) {
  constexpr std::size_t kStringsThatFit = 2;
  std::size_t strings = 0;
  for (const tracefs::Argument& argument : site.arguments) {
    const std::string_view type = argument.type;
    const bool is_string = type.starts_with("string") || type.starts_with("ustring");
    if (!is_string || argument.fetch == "$comm") continue;
    const std::size_t bracket = type.find('[');
    const std::string_view length = bracket == std::string_view::npos
                                        ? "1"
                                        : type.substr(bracket + 1, type.size() - bracket - 2);
    strings += base::parse_integer<std::size_t>(length).value_or(1);
  }
  return strings > kStringsThatFit;
}

void check_kprobe(const Event& event, const tracefs::Definition& site, Checks& checks) {
  if (may_outgrow_its_event(site)) {
    checks.warnings.push_back(
        {.message = fmt::format("if the strings of {} exceed 8 KB together, the kernel drops the "
                                "hit without counting it, and WARNs",
                                event.name),
         .hint = "'ktrace watch' records each string apart; or split the probe"});
  }
  const std::size_t colon = site.place.find(':');  // "MODULE:FUNCTION+OFFSET"
  if (colon == std::string::npos) return;
  const std::string module = site.place.substr(0, colon);
  if (::access(("/sys/module/" + module).c_str(), F_OK) != 0) {
    checks.unchecked.push_back(fmt::format("the module {} is not loaded now", module));
  }
}

}  // namespace

PerfSamples::PerfSamples(const Plan& plan, EventSet& events)
    : plan_(plan),
      events_(events),
      kernel_counts_losses_((plan.tracker().attr.read_format & PERF_FORMAT_LOST) != 0),
      overwrites_(plan.tracker().attr.write_backward != 0) {
  for (const Ring& ring : events_.sample_rings()) {
    tallies_[ring.cpu()].counts_by_id = !kernel_counts_losses_;
  }
}

EventKinds PerfSamples::kinds() const {
  EventKinds kinds;
  for (const Event& event : plan_.events) {
    if (event.is_tracker) continue;
    kinds.add(event.kind, event.name);
    kinds.kernel_addresses |= event.attr.exclude_kernel == 0 && event.kind != EventKind::uprobe;
  }
  return kinds;
}

std::vector<int> PerfSamples::descriptors() const {
  std::vector<int> descriptors;
  for (const Ring& ring : events_.sample_rings()) descriptors.push_back(ring.fd());
  return descriptors;
}

/// The BPF programs that perf events carry belong to the tracepoint, whoever attached them. The
/// kernel runs them first, and if one returns 0 it neither counts the hit nor samples it.
void PerfSamples::check(Checks& checks) const {
  std::set<std::size_t> asked;
  bool all_are_free = true;
  bool has_filters = false;
  for (const EventSet::Instance& instance : events_.instances()) {
    const Event& event = plan_.events[instance.event];
    if (!event.tracepoint || !asked.insert(instance.event).second) continue;
    has_filters |= !event.filter.empty();
    if (event.kind == EventKind::kprobe) {
      check_kprobe(event, plan_.tracefs->probes().at(*event.tracepoint).front(), checks);
    }
    if (event.attr.exclude_kernel != 0 && !fires_in_user_mode(event)) {
      checks.warnings.push_back(
          {.message =
               fmt::format("{} fires in the kernel, which its modifiers leave out", event.name),
           .hint = "add the modifier k, or leave out u"});
    }
    const std::optional<std::vector<std::uint32_t>> programs = bpf_programs_on(instance.fd.get());
    all_are_free = all_are_free && programs && programs->empty();
    if (!programs || programs->empty()) continue;
    checks.warnings.push_back(
        {.message = fmt::format("another tool has a BPF program on {} (id {}), and the kernel "
                                "hides from us each hit for which that returns 0",
                                event.name, fmt::join(*programs, ", ")),
         .hint = "'bpftool perf show' names its process; stop that for an exact count"});
  }
  if (!asked.empty() && all_are_free) checks.passed.emplace_back("no BPF program hides hits");
  if (has_filters) checks.unchecked.emplace_back("the filter may have rejected every hit");
}

void PerfSamples::enable() {
  if (kinds().kprobes) misses_.emplace(*plan_.tracefs);
  events_.enable_samples();
}

void PerfSamples::drain(const Sink& sink) {
  for (Ring& ring : events_.sample_rings()) {
    RingTally& tally = tallies_[ring.cpu()];
    ring.drain([&](std::string_view records) {
      tally.add(records);
      sink(records);
    });
  }
}

bool PerfSamples::losses_are_known(const Event& event) const {
  return kernel_counts_losses_ || (!overwrites_ && samples_each_count(event));
}

std::uint64_t PerfSamples::lost_by(const EventSet::Instance& instance, const Reading& reading,
                                   const RingTally& arrived) const {
  if (kernel_counts_losses_) return reading.lost;
  // A hit is counted a moment before it is written, which must not pass for a loss.
  if (!losses_are_known(plan_.events[instance.event]) ||
      !events_.sample_ring_of(instance.cpu).may_have_overflowed()) {
    return 0;
  }
  const auto samples = arrived.samples_by_id.find(instance.id);
  if (samples == arrived.samples_by_id.end()) return reading.count;
  return reading.count - std::min(reading.count, samples->second);
}

std::uint64_t PerfSamples::lost_on(int cpu) const {
  std::vector<std::pair<const EventSet::Instance*, Reading>> readings;
  for (const EventSet::Instance& instance : events_.instances()) {
    if (instance.cpu != cpu || events_.is_tracker(instance)) continue;
    readings.emplace_back(&instance, events_.read(instance));
  }
  if (readings.empty()) return 0;
  // What waits in the ring has been counted, and is not lost.
  RingTally arrived = tallies_.at(cpu);
  if (arrived.counts_by_id) arrived.add(events_.sample_ring_of(cpu).peek());
  std::uint64_t lost = 0;
  for (const auto& [instance, reading] : readings) lost += lost_by(*instance, reading, arrived);
  return lost;
}

void PerfSamples::forget_reported_losses() {
  for (const auto& [cpu, tally] : tallies_) forgotten_[cpu] = tally.lost;
}

void PerfSamples::settle(Accounts& accounts, const Sink& sink) {
  std::uint64_t dropped_by_cpu = 0;
  std::uint64_t throttles = 0;
  for (const auto& [cpu, tally] : tallies_) {
    accounts.samples += tally.samples;
    dropped_by_cpu += tally.dropped_by_cpu;
    throttles += tally.throttles;
  }
  accounts.overwritten |= std::ranges::any_of(events_.sample_rings(), &Ring::has_overwritten);
  settle_losses(accounts, sink);
  settle_misses(accounts);
  if (dropped_by_cpu > 0) {
    accounts.lost += dropped_by_cpu;
    accounts.warnings.push_back(
        {.message = fmt::format("the CPU dropped {}", base::counted(dropped_by_cpu, "sample")),
         .hint = "precise events that overflow together cannot be told apart; sample fewer of "
                 "them, or without the modifier p"});
  }
  if (throttles > 0) {
    accounts.warnings.push_back(
        {.message = fmt::format("the kernel paused sampling {}", base::counted(throttles, "time")),
         .hint = "sample less often with -F or -c"});
  }
}

void PerfSamples::settle_losses(Accounts& accounts, const Sink& sink) {
  std::uint64_t latest_time = 0;
  for (const auto& [cpu, tally] : tallies_) latest_time = std::max(latest_time, tally.latest_time);
  std::map<int, std::uint64_t> lost_by_cpu;
  std::set<std::string> uncounted;
  std::set<std::string> unscheduled;
  std::string records;
  for (const EventSet::Instance& instance : events_.instances()) {
    if (events_.is_tracker(instance)) continue;
    const Event& event = plan_.events[instance.event];
    const Reading reading = events_.read(instance);
    const std::uint64_t lost = lost_by(instance, reading, tallies_[instance.cpu]);
    accounts.by_event[instance.event].count += reading.count;
    accounts.by_event[instance.event].lost += lost;
    lost_by_cpu[instance.cpu] += lost;
    if (reading.is_in_error) unscheduled.insert(event.name);
    if (!losses_are_known(event) && events_.sample_ring_of(instance.cpu).may_have_overflowed()) {
      uncounted.insert(event.name);
    }

    std::uint64_t& forgotten = forgotten_[instance.cpu];
    const std::uint64_t in_earlier_files = std::min(forgotten, lost);
    forgotten -= in_earlier_files;
    if (lost == in_earlier_files) continue;
    std::string body;
    data::append(body, lost - in_earlier_files);
    records += encode_stamped(PERF_RECORD_LOST_SAMPLES, std::move(body), 0,
                              {.time = latest_time, .cpu = instance.cpu}, instance.id);
  }
  sink(records);

  // The two counts overlap, and either may be the more complete.
  std::uint64_t lost = 0;
  for (const auto& [cpu, asked] : lost_by_cpu) lost += std::max(asked, tallies_[cpu].lost);
  accounts.lost += lost;
  if (lost > 0) advise_on_losses(accounts);
  if (!uncounted.empty()) {
    accounts.warnings.push_back(
        {.message = fmt::format("a ring was nearly full, and this kernel does not count the last "
                                "samples of {} that it lost",
                                fmt::join(uncounted, ", ")),
         .hint = "use larger rings (--mmap-pages)"});
  }
  if (!unscheduled.empty()) {
    accounts.warnings.push_back(
        {.message = fmt::format("{} stopped, as no counter was free to be pinned",
                                fmt::join(unscheduled, ", ")),
         .hint = "leave out the modifier D, or pin fewer events"});
  }
}

void PerfSamples::advise_on_losses(Accounts& accounts) const {
  constexpr std::uint64_t kGrowth = 4;
  if (overwrites_) return;
  if (!events_.rings_were_shrunk()) {
    accounts.better_pages = kGrowth * events_.sample_rings().front().pages();
    return;
  }
  accounts.warnings.push_back(
      {.message = fmt::format("the limit on locked memory allowed rings of only {} KB",
                              events_.ring_size() >> 10),
       .hint = "raise 'ulimit -l' or the sysctl kernel.perf_event_mlock_kb, or run with "
               "CAP_IPC_LOCK"});
}

void PerfSamples::settle_misses(Accounts& accounts) const {
  if (!misses_) return;
  std::map<tracefs::EventName, std::uint64_t> missed = misses_->so_far();
  for (std::size_t index = 0; index < plan_.events.size(); ++index) {
    const Event& event = plan_.events[index];
    if (!event.tracepoint) continue;
    const auto probe = missed.extract(*event.tracepoint);  // So that one named twice counts once.
    if (!probe) continue;
    accounts.by_event[index].missed = probe.mapped();
    // A hidden entry only serves the event after it, which has missed the same calls.
    if (event.is_hidden) continue;
    accounts.missed += probe.mapped();
    accounts.warnings.push_back(misses_->warning(probe.key(), event.name, probe.mapped()));
  }
}

}  // namespace trace::record

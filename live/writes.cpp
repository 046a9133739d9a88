#include "live/writes.h"

#include <fmt/core.h>

#include <cstring>

#include "base/text.h"
#include "bpf/features.h"
#include "bpf/watchpoint.h"
#include "live/bpf_engine.h"
#include "live/readings.h"
#include "trace/script/duration_text.h"

namespace live {
namespace {

// The types of event.
constexpr std::size_t kWrite = 0;
constexpr std::size_t kFinding = 1;  // Only if a probe finds the object.

/// A sample of the BPF engine's rings ends in its Header.
bpf::Header header_of(const trace::data::Record& sample) {
  bpf::Header header;
  std::memcpy(&header, sample.data + sample.size - sizeof header, sizeof header);
  return header;
}

}  // namespace

/// The BPF engine, with a watchpoint as one more source of its records. If a probe is to find the
/// object, its first hit is looked at as soon as it is drained, and the probe is then turned off.
class Writes::WatchingEngine final : public BpfEngine {
 public:
  using Announce = std::function<void(std::string_view)>;

  WatchingEngine(const Subjects& subjects, const Setting& setting, const probe::Watchpoint& wanted,
                 Announce announce)
      : BpfEngine(subjects, setting), wanted_(wanted), announce_(std::move(announce)) {}

  /// The condition is about writes, not about the finder's hits, and the stream applies it.
  [[nodiscard]] trace::record::Plan attach(const Question& /*question*/,
                                           trace::model::Session& session) override {
    if (!wanted_.needs_hit) find_global();
    trace::record::Plan tracker = BpfEngine::attach({}, session);
    watchpoint_.emplace(workshop(), kWrite, wanted_.size);
    if (wanted_.needs_hit) finding_.emplace("", plan().events[kFinding].format, kernel_);
    return tracker;
  }

  [[nodiscard]] std::vector<std::string> explain() const override {
    std::vector<std::string> lines = {"engine: bpf, at a watchpoint on each CPU"};
    if (!wanted_.needs_hit) return lines;
    for (const probe::PlanSite& site : wanted_.finder.plan.sites)
      lines.push_back("looking for the object at " + site.label);
    return lines;
  }

  [[nodiscard]] trace::record::EventKinds kinds() const override {
    trace::record::EventKinds kinds = BpfEngine::kinds();
    kinds.kprobes = wanted_.needs_hit;
    kinds.kernel_addresses = true;
    return kinds;
  }

  void enable() override {
    BpfEngine::enable();
    if (!wanted_.needs_hit) arm();
  }

  void disable() override {
    watchpoint_->disarm();
    stop_finding();
  }

  void drain(const trace::record::Sink& sink) override {
    BpfEngine::drain([&](std::string_view records) {
      if (!address_) look_for_object(records);
      sink(records);
    });
  }

  void pass(const trace::data::Record& sample, const Deliver& deliver) override {
    if (header_of(sample).type == kWrite) BpfEngine::pass(sample, deliver);
  }

  void settle(trace::record::Accounts& accounts, const trace::record::Sink& sink) override;

  [[nodiscard]] std::uint64_t of_other_tasks() {
    return workshop().memory.total(kWrite, &bpf::Counts::rejected);
  }

 private:
  void find_global();
  void take_address(std::uint64_t address);
  void look_for_object(std::string_view records);
  std::uint64_t arm();
  void stop_finding() {
    if (std::exchange(is_finding_, false)) BpfEngine::disable();
  }

  const probe::Watchpoint& wanted_;
  Announce announce_;
  trace::format::TracedKernel kernel_;
  std::optional<trace::format::EventFormat> finding_;
  std::optional<bpf::Watchpoint> watchpoint_;
  std::optional<std::uint64_t> address_;
  std::uint64_t unreadable_ = 0;  // Hits of the finder at which a pointer was bad.
  bool is_finding_ = true;
  bool is_armed_ = false;
  std::vector<base::Diagnostic> warnings_;
};

void Writes::WatchingEngine::find_global() {
  const Readings found(wanted_.finder);
  if (!found.value(probe::Watchpoint::kContents).is_number()) {
    probe::fail(wanted_.span, fmt::format("'{}' cannot be read", wanted_.span.text()),
                "a pointer on the way to it is NULL or wild; 'ktrace print' shows each");
  }
  take_address(found.value(probe::Watchpoint::kAddress).bits);
}

void Writes::WatchingEngine::take_address(std::uint64_t address) {
  if (static_cast<std::int64_t>(address) >= 0) {
    probe::fail(
        wanted_.span,
        fmt::format("'{}' lies at {:#x}, in a program's memory", wanted_.span.text(), address),
        fmt::format("use 'ktrace record -e mem:{:#x}:w' on that process", address));
  }
  if (address % wanted_.size != 0) {
    probe::fail(wanted_.span,
                fmt::format("'{}' lies at {:#x}, and a watchpoint of {} bytes must be aligned",
                            wanted_.span.text(), address, wanted_.size),
                "watch its low byte, with :u8");
  }
  address_ = address;
}

/// Returns what the memory held then.
std::uint64_t Writes::WatchingEngine::arm() {
  const std::optional<std::uint64_t> contents = watchpoint_->arm(*address_);
  is_armed_ = contents.has_value();
  if (contents) return *contents;
  probe::fail(wanted_.span, fmt::format("the memory of '{}' at {:#x} is gone already",
                                        wanted_.span.text(), *address_));
}

void Writes::WatchingEngine::look_for_object(std::string_view records) {
  const perf_event_attr& attr = plan().events[kFinding].attr;
  trace::data::Block block;
  block.bytes = records;
  for (std::size_t at = 0; at < block.bytes.size() && !address_;) {
    const auto record = trace::data::Record::at(block, &block.bytes[at]);
    at += record.size;
    if (record.type != PERF_RECORD_SAMPLE) continue;
    trace::data::Sample hit;
    decode_sample(record, attr, trace::data::SampleLayout(attr), hit);
    const trace::format::Value then = finding_->find(probe::Watchpoint::kContents)->read(hit.raw);
    if (!then.is_number()) {
      ++unreadable_;
      continue;
    }
    take_address(finding_->find(probe::Watchpoint::kAddress)->read(hit.raw).bits);
    if (!is_finding_) return;  // The run is over.
    const std::uint64_t now = arm();
    const std::string delay = trace::script::duration_text(monotonic_now() - hit.time);
    stop_finding();
    announce_(
        fmt::format("watching {} at {:#x}, from {} after the hit; if its object is freed, the "
                    "writes are to whatever takes its place",
                    wanted_.name, *address_, delay));
    if (now == then.bits) return;
    warnings_.push_back(
        {.message = fmt::format("{} went from {} to {} before the watchpoint was armed, by "
                                "writes that are not shown",
                                wanted_.name, then.bits, now),
         .hint = "choose an --at that meets the object well before the write"});
  }
}

void Writes::WatchingEngine::settle(trace::record::Accounts& accounts,
                                    const trace::record::Sink& sink) {
  BpfEngine::settle(accounts, sink);
  std::ranges::move(warnings_, std::back_inserter(accounts.warnings));
  if (const std::uint64_t skipped = watchpoint_->skipped(); skipped > 0) {
    accounts.missed += skipped;
    accounts.warnings.push_back(
        {.message = fmt::format("missed {}, so the old value of the next may be stale",
                                base::counted(skipped, "write")),
         .hint = "the kernel skips a write that is made while a BPF program runs on that CPU"});
  }
  if (!wanted_.needs_hit || is_armed_) return;
  std::string reason = fmt::format("{} was not hit in time", wanted_.finder.plan.sites[0].label);
  if (!address_ && unreadable_ > 0) {
    reason = fmt::format("'{}' could not be read at {}", wanted_.span.text(),
                         base::counted(unreadable_, "hit"));
  }
  accounts.warnings.push_back({.message = "nothing was watched: " + reason});
}

Writes::Writes(StreamOptions options, probe::Targets& targets, std::string_view expression,
               const std::optional<std::string>& at, bool decodes_unasked)
    : watchpoint_(plan_watchpoint(expression, at, targets, decodes_unasked)) {
  const arch::Architecture& machine = arch::running();
  if (!machine.traps_after_store) {
    throw base::Error(
        {.message = fmt::format("on {} a watchpoint traps before the store, so what is written "
                                "cannot be read",
                                machine.name),
         .hint = "'ktrace record -e mem:ADDRESS:w -g' shows who writes"});
  }
  if (const std::optional<base::Diagnostic>& reason = bpf::obstacle()) {
    throw base::Error({.message = "reading what is written takes BPF, but " + reason->message,
                       .hint = reason->hint});
  }
  options.engine = EngineChoice::bpf;
  options.needs_all_cpus = true;
  options.setting.capture.buffering.immediate = watchpoint_.needs_hit;
  options.make_bpf_engine = [this, announce = options.announce](const Subjects& subjects,
                                                                const Setting& setting) {
    auto engine = std::make_unique<WatchingEngine>(subjects, setting, watchpoint_, announce);
    engine_ = engine.get();
    return engine;
  };
  stream_.emplace(std::move(options), targets, [&](Subjects& subjects) {
    subjects.add_tap(watchpoint_.writes);
    if (watchpoint_.needs_hit) subjects.add_tap(watchpoint_.finder);
  });
}

std::uint64_t Writes::of_other_tasks() const {
  return engine_->of_other_tasks();
}

}  // namespace live

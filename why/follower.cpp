#include "why/follower.h"

#include <fmt/core.h>

#include "arch/architecture.h"
#include "probe/target/barriers.h"
#include "trace/data/encode.h"
#include "tracefs/probes/lower.h"

namespace why {
namespace {

using trace::model::Event;

constexpr std::size_t kMaxHits = 20'000;  // Of one call.
constexpr std::size_t kMaxRecursion = 32;
constexpr std::uint64_t kKernelStack = 16 << 10;
constexpr std::size_t kReturns = 1;  // The index of the second event.
constexpr std::array kEventNames = {"step", "done"};

/// An interrupt runs on a stack of its own, and may call the same functions.
bool is_within(std::uint64_t entry_stack, std::uint64_t stack) {
  const bool in_kernel = static_cast<std::int64_t>(stack) < 0;
  return stack <= entry_stack && (!in_kernel || entry_stack - stack < kKernelStack);
}

}  // namespace

Probes::Probes(Functions& functions, const probe::Target& target, tracefs::Tracefs& tracefs,
               const std::string& group)
    : target_(target), editor_(tracefs), group_(group) {
  probe::Barriers barriers(target);
  for (Function& function : functions.all()) {
    // The kernel moves a probe past the landing pad, and a hit's address must be its site's.
    const unsigned pad =
        target.is_program() ? 0 : arch::landing_pad_size(*target.code(), function.address);
    const Site entry{&function, std::nullopt, function.address + pad};
    if (!function.is_root && barriers.at(entry.address)) {
      close(function, functions);
      continue;
    }
    std::optional<tracefs::Refusal> refusal = add(entry, "$stack0", false);
    if (!refusal && function.is_root) refusal = add(entry, "$retval", true);
    if (refusal && function.is_root) {
      throw base::system_error(refusal->code, "the kernel refuses a probe on " + function.name,
                               refusal->reason);
    }
    if (refusal) close(function, functions);
    for (Place place = 0; !refusal && place < function.code.nodes.size(); ++place) {
      Node& node = function.code.nodes[place];
      if (!node.wants_probe() || node.address == entry.address) continue;
      const std::string value(
          node.condition ? "flags" : target.architecture().register_name(*node.callee_register));
      node.is_probed =
          !barriers.at(node.address) && !add({&function, place, node.address}, '%' + value, false);
      refused_ += node.is_probed ? 0 : 1;
    }
  }
}

void Probes::close(const Function& function, Functions& functions) {
  closed_.push_back(function.name);
  for (Function& caller : functions.all()) {
    for (Node& node : caller.code.nodes) {
      if (node.target == function.address) node.closed_callee = &function;
    }
  }
}

std::optional<tracefs::Refusal> Probes::add(const Site& site, const std::string& value,
                                            bool is_return) {
  constexpr unsigned kMaxActive = 4096;
  const bool in_kernel = !target_.is_program();
  auto refusal = editor_.add(
      {.kind = in_kernel ? tracefs::ProbeKind::kprobe : tracefs::ProbeKind::uprobe,
       .is_return = is_return,
       .max_active = is_return && in_kernel ? kMaxActive : 0,
       .event = {group_, kEventNames[is_return ? kReturns : 0]},
       .place = tracefs::place_text(target_, is_return ? site.function->address : site.address),
       .arguments = {{"site", fmt::format("\\{}", sites_.size()), "u32"},
                     {"stack", "%sp", "x64"},
                     {"value", value, "x64"}}});
  if (!refusal) sites_.push_back(site);
  return refusal;
}

std::vector<std::string> Probes::events() const {
  return {group_ + ':' + kEventNames[0], group_ + ':' + kEventNames[kReturns]};
}

Follower::Follower(live::Stream& stream, const Probes& probes, Lines& lines,
                   std::optional<std::int64_t> wanted, Report report)
    : stream_(stream),
      probes_(probes),
      lines_(lines),
      wanted_(wanted),
      report_(std::move(report)),
      site_(stream.session(), "site"),
      stack_(stream.session(), "stack"),
      value_(stream.session(), "value"),
      ip_(stream.session(), "__probe_ip"),
      thread_(stream.session(), "common_pid") {}

void Follower::sample(const Event& event) {
  const Site& site = probes_.sites().at(site_.read(event).bits);
  const Hit hit{&site, stack_.read(event).bits, value_.read(event).bits,
                ip_.read(event).bits - site.address};
  const std::uint64_t thread = thread_.read(event).bits;
  std::vector<OpenCall>* open = threads_.find(thread);
  if (event.type->index == kReturns) {
    std::vector<OpenCall> none;
    finish(event, hit, open != nullptr ? *open : none);
    if (open != nullptr && open->empty()) threads_.erase(thread);
    return;
  }
  if (!site.place && site.function->is_root) {
    if (open == nullptr) open = &threads_.put(thread);
    // A call whose return was missed is over once another begins in its place or above it.
    std::erase_if(
        *open, [&](const OpenCall& call) { return is_within(hit.stack, call.hits.front().stack); });
    if (open->size() == kMaxRecursion) open->erase(open->begin());
    open->push_back({event.time});
  }
  if (open == nullptr) return;
  for (OpenCall& call : *open) {
    const bool belongs = call.hits.empty() || is_within(call.hits.front().stack, hit.stack);
    if (belongs && call.hits.size() < kMaxHits) call.hits.push_back(hit);
  }
}

void Follower::finish(const Event& event, const Hit& hit, std::vector<OpenCall>& open) {
  constexpr std::uint64_t kReturnAddress = 8;
  const auto found = std::ranges::find_if(open, [&](const OpenCall& call) {
    return call.hits.front().stack + kReturnAddress == hit.stack &&
           call.hits.front().site->function == hit.site->function;
  });
  OpenCall call{.hits = {hit}};
  std::string doubt = "the start of the call was not seen";
  if (found != open.end()) {
    call = std::move(*found);
    open.erase(found);
    doubt = stream_.gaps().between(call.time, event.time) ? "events were lost during the call"
            : call.hits.size() == kMaxHits ? fmt::format("the call took over {} branches", kMaxHits)
                                           : "";
  }
  const std::vector<trace::model::Range>& cpus = stream_.selection().cpus;
  if (!cpus.empty() &&
      std::ranges::count(cpus, std::uint64_t(event.cpu), &trace::model::Range::first) == 0)
    return;
  ++calls_;
  const std::optional<Failure> failure = hit.site->function->failure(hit.value);
  if (!failure || failure->value != wanted_.value_or(failure->value)) return;
  report_(event, *failure, explanation_for(event, call.hits, *failure, doubt));
}

/// Most failing calls go the way that an earlier one went.
const Explanation& Follower::explanation_for(const Event& event, const std::vector<Hit>& hits,
                                             Failure failure, const std::string& doubt) {
  std::string way = doubt;
  trace::data::append(way, failure.value, hits.front().site->function);
  for (std::size_t index = 1; doubt.empty() && index < hits.size(); ++index) {
    const Hit& hit = hits[index];
    const auto condition =
        hit.site->place ? hit.site->function->code.nodes[*hit.site->place].condition : std::nullopt;
    trace::data::append(way, hit.site,
                        condition ? std::uint64_t{x86::condition_holds(*condition, hit.value)}
                                  : hit.value - hit.slide);
  }
  if (const Explanation* known = known_.find(way)) return *known;
  const auto name_of = [&](std::uint64_t address) {
    const trace::model::Frame frame =
        stream_.session().machine().locate(*event.thread->space, event.record.cpu_mode(), address);
    return frame.symbol != nullptr ? std::string(elf::source_name(frame.symbol->name)) : "";
  };
  return known_.put(way) = explain(hits, failure, doubt, lines_, name_of);
}

}  // namespace why

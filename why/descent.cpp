#include "why/descent.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "trace/model/hash.h"
#include "why/prospect.h"

namespace why {
namespace {

using Reason = Verdict::Reason;
using Role = Probes::Role;
using Symbol = KernelCode::Symbol;

/// How long a running target is given to make a more telling failure, or to complain of this one.
constexpr std::chrono::seconds kAfterFirstFailure{1};
constexpr unsigned kMaxRunsForBecause = 3;

bool looks_like(const Descent::Case& known, const Observation& observation) {
  return observation.entry == known.entry && observation.function != nullptr &&
         observation.function->address == known.function &&
         observation.call.failure.value == known.call.failure.value;
}

/// The same for calls that took the same way, as far as their returns show.
std::uint64_t signature_of(const Observation& observation) {
  std::set<std::uint64_t> callers;
  for (const Hit& hit : observation.trail.hits) {
    if (hit.point == nullptr && &hit != &observation.trail.hits.back()) callers.insert(hit.caller);
  }
  std::uint64_t signature = observation.call.failure.value;
  for (const std::uint64_t caller : callers) signature = trace::model::mix(signature, caller);
  return signature;
}

/// A system call's own wrappers say nothing that its name does not.
void drop_wrappers(std::vector<std::string>& chain) {
  const auto is_wrapper = [](const std::string& name) {
    return name.starts_with("__") && name.find("_sys_") != std::string::npos &&
           !name.starts_with("__sys_");
  };
  if (chain.empty()) return;
  chain.erase(chain.begin(), std::find_if_not(chain.begin(), chain.end() - 1, is_wrapper));
}

}  // namespace

Descent::Descent(const Question& question, std::optional<trace::format::Expression> where,
                 std::vector<std::string> command, std::size_t max_cases, probe::Targets& targets)
    : targets_(targets),
      where_(std::move(where)),
      command_(std::move(command)),
      max_cases_(max_cases),
      kernel_(targets),
      functions_(targets, warnings_),
      wishes_(kernel_, functions_, question.max_probes),
      criterion_(question.error),
      is_picked_(question.error || where_ || !question.function.empty()),
      sweeps_all_(KernelCode::can_sweep()) {
  require_way_to_callees(kernel_.kernel());
  if (!question.function.empty()) {
    root_.emplace(question.function, targets, warnings_).resolve(targets, {}, warnings_);
    if (question.returns) criterion_ = Criterion(*question.returns, *root_);
    criterion_.check(*root_);
    subject_ = root_->system_call.empty() ? root_->name() : root_->system_call;
  }
  if (!root_ || !root_->system_call.empty()) system_calls_.emplace(kernel_);
  if (!sweeps_all_ && root_) {
    for (const std::uint64_t entry : root_->entries()) {
      wishes_.watch_sources(*kernel_.symbol_at(kernel_.running(*root_->target, entry).value()),
                            criterion_.value().value_or(kAnyErrno));
    }
  }
  for (const char* receiver : Collector::kNetlinkReceivers) {
    const Symbol* function = !sweeps_all_ && system_calls_ ? kernel_.named(receiver) : nullptr;
    if (function != nullptr) wishes_.watch(*function);
  }
  make_probes();
}

void Descent::make_probes() {
  collector_.reset();
  probes_.reset();
  probes_ = std::make_unique<Probes>(&kernel_);
  wishes_.add_points_to(*probes_);
  watched_ = wishes_.watched();
  if (sweeps_all_) {
    for (const auto& [function, site] : kernel_.sweepable())
      watched_.insert(watched_.end(), function);
  }
  Watched others = watched_;
  if (root_) {
    probes_->add_root(*root_);
    for (const std::uint64_t entry : root_->entries()) {
      const std::uint64_t function = kernel_.running(*root_->target, entry).value();
      others.erase(function);
      watched_.insert(function);
    }
  }
  for (live::Subject& subject : return_subjects(kernel_, others))
    probes_->add(Role::callee_return, std::move(subject));
  if (system_calls_) probes_->add(Role::system_call_exit, system_calls_->subject());
}

std::string Descent::describe_probes() const {
  const std::size_t points = probes_->points().size();
  if (!root_ && !sweeps_all_) return "all system calls";
  return base::counted(watched_.size(), "function") +
         (points > 0 ? " and " + base::counted(points, "instruction") : "");
}

void Descent::name(live::Subjects& subjects) {
  probes_->name(subjects);
  if (root_) {
    subjects.limit_to(root_->taps);
  } else {
    subjects.limit_to_system_calls();
  }
}

bool Descent::is_wanted(const Observation& observation) const {
  if (runs_ == 0) return true;
  const auto has_returned = [&](std::uint64_t function, const Failure& failure) {
    return std::ranges::any_of(observation.trail.hits, [&](const Hit& hit) {
      return hit.point == nullptr && failure.as_int().is_in(hit.value) &&
             kernel_.symbol_at(hit.address) == kernel_.symbol_at(function);
    });
  };
  return std::ranges::any_of(cases_, [&](const Case& known) {
    if (!known.is_open || !looks_like(known, observation)) return false;
    if (!known.is_routine && rank_of(observation.call, "", command_) == Rank::routine) return false;
    return std::ranges::all_of(known.witnesses, [&](std::uint64_t function) {
      return has_returned(function, known.call.failure);
    });
  });
}

/// A command runs to its end. A running target is left once it has failed.
void Descent::look_for_end(live::Stream& stream, const Observation* latest) {
  if (!command_.empty()) return;
  const auto now = std::chrono::steady_clock::now();
  if (latest != nullptr && latest->trail.doubt.empty() && !end_at_) {
    if (runs_ > 0 || is_picked_) end_at_ = now;
    if (!end_at_ && rank_of(latest->call, "", {}) > Rank::routine)
      end_at_ = now + kAfterFirstFailure;
  }
  if (end_at_ && now >= *end_at_) stream.stop();
}

trace::model::Consumer& Descent::begin(live::Stream& stream) {
  (void)probes_->learn(stream);
  if (!stream.engine().refused().empty()) {
    std::erase_if(watched_, [&](std::uint64_t function) {
      const auto home = kernel_.home_of(*kernel_.symbol_at(function));
      return home && was_refused(stream, *home->target, home->address);
    });
  }
  const dwarf::TypePtr type = root_ ? root_->result() : nullptr;
  end_at_.reset();
  collector_ = std::make_unique<Collector>(
      stream, *probes_, kernel_,
      Collector::Options{
          .criterion = &criterion_,
          .system_calls = system_calls_ ? &*system_calls_ : nullptr,
          .has_root = root_.has_value(),
          .root_result = type ? ResultType::of(type, *root_->target) : ResultType{4, false, true},
          .where = where_,
          .is_wanted = [this](const Observation& each) { return is_wanted(each); },
          .on_progress = [this,
                          &stream](const Observation* latest) { look_for_end(stream, latest); }});
  return *collector_;
}

void Descent::add_case(const Observation& observation) {
  Case& added = cases_.emplace_back(
      Case{.call = observation.call,
           .entry = observation.entry,
           .function = observation.function != nullptr ? observation.function->address : 0,
           .is_routine = rank_of(observation.call, "", command_) == Rank::routine});
  for (const Observation& each : collector_->kept()) {
    if (&each == &observation) break;
    if (looks_like(added, each) && each.call.path == added.call.path) ++added.ordinal;
  }
  chosen_.push_back(&observation);
}

void Descent::choose_system_call(bool has_command_failed) {
  const Observation* best = nullptr;
  Rank best_rank = Rank::routine;
  std::size_t best_tally = 0;
  for (const Observation& each : collector_->kept()) {
    const Rank rank = rank_of(each.call, collector_->complaint_after(each), command_);
    auto tally = std::ranges::find_if(tallies_, [&](const Tally& other) {
      return other.rank == rank && other.first.system_call == each.call.system_call &&
             other.first.failure.value == each.call.failure.value &&
             (rank <= Rank::search || other.first.path == each.call.path);
    });
    if (tally == tallies_.end()) tally = tallies_.insert(tally, {each.call, 0, rank});
    ++tally->count;
    if (rank < best_rank) continue;
    best = &each;
    best_rank = rank;
    best_tally = tally - tallies_.begin();
  }
  const Rank least = has_command_failed || command_.empty() ? Rank::search : Rank::named_search;
  if (best == nullptr || (best_rank < least && !is_picked_)) return;
  tallies_[best_tally].is_chosen = true;
  add_case(*best);
}

void Descent::choose_calls() {
  std::set<std::uint64_t> ways;
  for (const Observation& each : collector_->kept()) {
    // Without probes on all functions, calls that look alike may well have gone different ways.
    const bool is_new = ways.insert(signature_of(each)).second || !KernelCode::can_sweep();
    if (is_new && cases_.size() < max_cases_) add_case(each);
  }
}

/// Of those that look like it, the one with the same file, and in the same turn.
const Observation* Descent::find_again(const Case& known) const {
  std::vector<const Observation*> alike;
  for (const Observation& each : collector_->kept()) {
    if (looks_like(known, each)) alike.push_back(&each);
  }
  const auto differs = [&](const Observation* each) { return each->call.path != known.call.path; };
  if (!std::ranges::all_of(alike, differs)) std::erase_if(alike, differs);
  return alike.empty() ? nullptr : alike[std::min(known.ordinal, alike.size() - 1)];
}

/// The condition tests what a callee has returned, so that callee's deciding line is wanted too.
void Descent::find_because(Case& known, ReturnedCalls& calls, const Lead::Link& link) {
  const std::optional<Step> step = link.verdict.tested_call;
  if (!step) return;
  const Symbol* target = calls.target_of(*link.call, *step);
  Call* callee = calls.callee_at(*link.call, *step);
  if (callee != nullptr && callee->is_seen) target = kernel_.symbol_at(callee->address);
  if (target == nullptr || calls.hit_at(*link.call, *step) != nullptr)
    wishes_.find_target(*link.call, *step);
  const std::optional<ResultType> type =
      target != nullptr ? kernel_.result_of(*target) : std::nullopt;
  if (!type || type->size == 0) return;
  const bool may_wish = known.runs_for_because++ < kMaxRunsForBecause;
  if (callee == nullptr || !callee->result) {
    if (may_wish) wishes_.watch(*target);
    return;
  }
  if (type->is_pointer) return;
  Failure result = type->read(*callee->result);
  if (result.value == 0 || result.value == 1) result.name = result.value == 0 ? "false" : "true";
  Leads leads = find_leads(calls, *callee, result, Reach::asked, known.suspects);
  for (const auto& [key, places] : leads.suspects) known.suspects[key] = places;
  // It is the callee's own line that is wanted, even if that only calls another.
  for (Lead& lead : leads.all) lead.links.resize(std::min<std::size_t>(lead.links.size(), 1));
  const Explanation own = explain(calls, leads, Reach::asked);
  if (own.reason == Reason::condition || own.reason == Reason::callee ||
      own.reason == Reason::computed)
    known.explanation.because = own.decided_at;
  if (!own.decided_at && may_wish) wishes_.pursue(calls, leads.all);
}

void Descent::examine(Case& known, const Observation& observation) {
  if (observation.function == nullptr) {
    known.explanation.doubt = "it is a 32-bit program's call, or one that this kernel lacks";
    known.is_open = false;
    return;
  }
  ReturnedCalls calls(observation.trail, *observation.function, watched_, kernel_, functions_);
  const Leads leads =
      find_leads(calls, calls.root(), observation.call.failure, Reach::origin, known.suspects);
  for (const auto& [key, places] : leads.suspects) known.suspects[key] = places;
  Explanation explanation = explain(calls, leads, Reach::origin);
  if (system_calls_) drop_wrappers(explanation.chain);

  const bool is_blind = !observation.trail.doubt.empty();
  // A run that is only to read the variables has fewer probes, and may leave more open. But one
  // whose hits contradict the code has shown that the earlier line rests on a false reading of it.
  const std::optional<Line>& earlier = known.explanation.decided_at;
  const bool is_weaker =
      earlier && std::ranges::count(explanation.candidates, *earlier) > 0 && !leads.has_misfit;
  if ((is_blind && runs_ > 0) || is_weaker) explanation = known.explanation;
  if (explanation.decided_at == known.explanation.decided_at && !explanation.because)
    explanation.because = known.explanation.because;
  known.explanation = std::move(explanation);
  wishes_.pursue(calls, leads.all);
  if (is_blind) return;
  if (known.explanation.decided_at && leads.all.size() == 1 && !known.explanation.because)
    find_because(known, calls, leads.all.front().links.back());
  for (const Lead::Link& link : leads.all.front().links) {
    const auto has_it = [&](const Lead& lead) {
      return std::ranges::count(lead.links, link.call, &Lead::Link::call) > 0;
    };
    const bool has_returned_it = link.call->result && link.failure.is_in(*link.call->result);
    if (has_returned_it && link.failure.value == known.call.failure.value &&
        std::ranges::all_of(leads.all, has_it)) {
      known.witnesses.insert(link.call->address);
    }
  }
}

void Descent::conclude(bool has_command_failed) {
  const std::vector<std::string> new_modules = kernel_.refresh();
  chosen_.clear();
  if (runs_ == 0) {
    calls_ = collector_->calls();
    failures_ = collector_->failures();
    unjudged_ = collector_->unjudged();
    system_calls_ ? choose_system_call(has_command_failed) : choose_calls();
  } else {
    for (const Case& known : cases_) chosen_.push_back(known.is_open ? find_again(known) : nullptr);
  }

  wishes_.note_watched(watched_);
  wishes_.clear();
  bool was_blind = false;
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    Case& known = cases_[index];
    if (!known.is_open) continue;
    known.has_recurred = chosen_[index] != nullptr;
    const std::size_t news = wishes_.news();
    if (known.has_recurred) examine(known, *chosen_[index]);
    const bool is_blind = known.has_recurred && !chosen_[index]->trail.doubt.empty();
    was_blind = was_blind || is_blind;
    // Another case may have wished first what this one needs.
    const bool can_gain = wishes_.news() > news || (!known.explanation.decided_at && news > 0);
    known.is_open = known.is_open && known.has_recurred && (can_gain || is_blind);
  }
  for (const std::string& module : new_modules) wishes_.watch_module(module);
  if (!root_ && wants_more()) {
    subject_ = cases_.front().call.system_call;
    root_
        .emplace(system_calls_->function_name(*kernel_.symbol_at(cases_.front().entry)), targets_,
                 warnings_)
        .resolve(targets_, {}, warnings_);
  }
  sweeps_all_ = sweeps_all_ && was_blind;
  ++runs_;
  if (wants_more()) make_probes();
}

bool Descent::wants_more() const {
  return std::ranges::any_of(cases_, &Case::is_open);
}

}  // namespace why

#include "why/leads.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "trace/format/field_text.h"
#include "why/corrections.h"
#include "why/lines.h"
#include "why/liveness.h"
#include "why/writers.h"

namespace why {
namespace {

using Reason = Verdict::Reason;

constexpr unsigned kMaxLinks = 64;
constexpr std::size_t kMaxUnseenCalls = 100;  // That are looked into for one failure.

class LeadFinder {
 public:
  LeadFinder(Calls& calls, Reach reach, const Suspects& earlier)
      : calls_(calls), reach_(reach), earlier_(earlier) {}

  Leads run(Call& from, Failure failure) {
    leads_.all = follow(from, failure, 0);
    return std::move(leads_);
  }

 private:
  std::vector<Lead> follow(Call& call, Failure failure, unsigned depth);
  std::vector<Lead> follow_unfitting(Call& call, const Failure& failure, bool is_cut,
                                     unsigned depth);
  void narrow(Verdicts& verdicts, const Call& call, const Failure& failure);
  std::vector<Lead> pursue(Call& call, const Code& code, const Verdicts& verdicts, const Goal& goal,
                           unsigned depth);
  std::vector<Lead> into_callee(const Lead::Link& link, const Code& code, unsigned depth);
  std::vector<Lead> to_choice_of_call(const Lead::Link& link, const Code& code, const Call& callee,
                                      unsigned depth);
  std::vector<Lead> through_conversion(const Lead::Link& link, const Code& code, unsigned depth);
  std::vector<Lead> past_condition(const Lead::Link& link, const Code& code, unsigned depth);
  std::vector<Lead> into_tested_callee(const Lead::Link& link, const Code& code, unsigned depth);
  std::vector<Lead> to_outer_condition(const Lead::Link& link, const Code& code, unsigned depth);
  std::vector<Lead> to_store(const Lead::Link& link, unsigned depth);

  Calls& calls_;
  Reach reach_;
  const Suspects& earlier_;
  Leads leads_;
  std::size_t unseen_ = 0;
  WriterSearch writers_{calls_};
};

Lead ending_at(const Lead::Link& link, std::string doubt = {}) {
  return {{link}, link.call, std::move(doubt)};
}

void prepend(const Lead::Link& link, std::vector<Lead>& leads) {
  for (Lead& lead : leads) lead.links.insert(lead.links.begin(), link);
}

/// Leaves the verdicts that a revision of the code has brought.
void drop_known(Verdicts& verdicts, const Verdicts& before) {
  std::erase_if(verdicts.all, [&](const Verdict& each) {
    return std::ranges::count(before.all, each.step, &Verdict::step) > 0;
  });
}

/// Whether no branch and no pointer on the whole lead could have given another result.
bool is_unavoidable(const Lead& lead) {
  const auto only_calls = [](const Lead::Link& link) {
    return link.verdict.reason == Reason::callee &&
           !link.call->function->code.nodes[link.verdict.step.place].calls_through_pointer();
  };
  return lead.doubt.empty() && !lead.links.empty() &&
         lead.links.back().verdict.reason == Reason::always &&
         lead.links.back().verdict.doubts.empty() &&
         std::all_of(lead.links.begin(), lead.links.end() - 1, only_calls);
}

void LeadFinder::narrow(Verdicts& verdicts, const Call& call, const Failure& failure) {
  if (verdicts.is_cut || !calls_.trail().doubt.empty()) return;
  const Suspects::key_type key{call.function, call.caller != nullptr ? call.caller->name : "",
                               failure.value};
  if (const auto known = earlier_.find(key); known != earlier_.end()) {
    const auto is_cleared = [&](const Verdict& each) {
      return !known->second.contains(each.step.place);
    };
    if (!std::ranges::all_of(verdicts.all, is_cleared)) std::erase_if(verdicts.all, is_cleared);
  }
  for (const Verdict& verdict : verdicts.all) leads_.suspects[key].insert(verdict.step.place);
}

std::vector<Lead> LeadFinder::follow(Call& call, Failure failure, unsigned depth) {
  calls_.open(call);
  if (call.function == nullptr) {
    const Call* innermost = &call;
    while (const Call* source = calls_.likely_source(*innermost, failure)) innermost = source;
    return {{{}, innermost, call.name + " has no debuginfo, or cannot be decoded"}};
  }
  if (call.function->result.size == 0 && !call.is_seen) return {};
  failure.size = std::min(failure.size, std::max(call.function->result.size, 1U));
  const Code& code = call.function->code;
  Verdicts verdicts = judge(code, call.evidence, {failure});
  narrow(verdicts, call, failure);
  std::vector<Lead> leads = pursue(call, code, verdicts, {failure}, depth);
  const bool has_failed = call.is_seen || depth == 0;
  if (has_failed && (leads.empty() || call.evidence.is_blind))
    return follow_unfitting(call, failure, verdicts.is_cut, depth);
  return leads;
}

/// All lines that could ever give the error, and those of the callee that is likely to have.
std::vector<Lead> LeadFinder::follow_unfitting(Call& call, const Failure& failure, bool is_cut,
                                               unsigned depth) {
  std::vector<Lead> leads;
  if (Call* source = calls_.likely_source(call, failure)) {
    leads = follow(*source, failure, depth + 1);
  } else {
    for (Verdict& verdict : judge(call.function->code, {.is_blind = true}, {failure}).all) {
      verdict.path.clear();
      leads.push_back(ending_at({&call, std::move(verdict), failure}));
    }
  }
  if (leads.empty()) leads.push_back({{}, &call});
  std::string doubt = calls_.trail().doubt;
  if (doubt.empty() && is_cut) doubt = call.name + " has too many possible paths to try them all";
  if (doubt.empty()) {
    doubt = "what was seen of " + call.name + " fits no path through its code";
    leads_.has_misfit = true;
  }
  for (Lead& lead : leads) lead.doubt = doubt;
  return leads;
}

std::vector<Lead> LeadFinder::pursue(Call& call, const Code& code, const Verdicts& verdicts,
                                     const Goal& goal, unsigned depth) {
  if (verdicts.is_cut) leads_.is_cut = true;
  std::vector<Lead> leads;
  for (const Verdict& each : verdicts.all) {
    const Verdict verdict = corrected(call, each, *goal.failure);
    Lead::Link link{&call, verdict, *goal.failure, goal.store};
    if (verdicts.all.size() > 1 || !verdicts.is_sure_store) link.open_forks = verdicts.open_forks;
    std::vector<Lead> further = {ending_at(link)};
    if (depth < kMaxLinks && !(call.evidence.is_blind && call.is_seen)) {
      if (verdict.reason == Reason::callee) further = into_callee(link, code, depth);
      if (verdict.reason == Reason::loaded || verdict.reason == Reason::stored)
        further = to_store(link, depth);
      if (verdict.reason == Reason::condition) further = past_condition(link, code, depth);
    }
    std::ranges::move(further, std::back_inserter(leads));
  }
  return leads;
}

std::vector<Lead> LeadFinder::into_callee(const Lead::Link& link, const Code& code,
                                          unsigned depth) {
  Call& call = *link.call;
  const Step step = link.verdict.step;
  Call* callee = calls_.callee_at(call, step);
  if (callee == nullptr || (!callee->is_seen && ++unseen_ > kMaxUnseenCalls))
    return {ending_at(link)};
  calls_.open(*callee);
  if (callee->function == nullptr && touches_user_memory(callee->name))
    return link.failure.value == -EFAULT ? std::vector{ending_at(link)} : std::vector<Lead>();
  std::vector<Lead> leads = follow(*callee, link.failure, depth + 1);

  const bool is_bound_to_fail = !leads.empty() && std::ranges::all_of(leads, is_unavoidable);
  if (is_bound_to_fail && !code.nodes[step.place].calls_through_pointer()) {
    std::vector<Lead> choices = to_choice_of_call(link, code, *callee, depth);
    if (!choices.empty()) return choices;
  }

  // A callee that only hands an argument back has not decided. That was done here, and earlier.
  std::set<unsigned> arguments;
  std::erase_if(leads, [&](const Lead& lead) {
    if (lead.links.size() != 1 || lead.links[0].call != callee) return false;
    if (lead.links[0].verdict.reason != Reason::argument) return false;
    arguments.insert(lead.links[0].verdict.word.part % Word::kChanged);
    return true;
  });
  prepend(link, leads);
  if (arguments.empty()) return leads;
  const Verdicts before = judge(code, call.evidence, link.goal());
  for (const unsigned argument : arguments) {
    Code revised = code;
    revised.nodes[step.place].returned_register = argument;
    find_live_registers(revised);
    Verdicts verdicts = judge(revised, call.evidence, link.goal());
    drop_known(verdicts, before);
    std::ranges::move(pursue(call, revised, verdicts, link.goal(), depth + 1),
                      std::back_inserter(leads));
  }
  return leads;
}

/// A helper that logs and then always fails has decided nothing, so its call is judged like the
/// constant. Empty if no branch of the caller has chosen that call either.
std::vector<Lead> LeadFinder::to_choice_of_call(const Lead::Link& link, const Code& code,
                                                const Call& callee, unsigned depth) {
  Code revised = code;
  revised.nodes[link.verdict.step.place].returned_constant = link.failure.value;
  Verdicts verdicts = judge(revised, link.call->evidence, link.goal());
  std::erase_if(verdicts.all,
                [&](const Verdict& each) { return each.word.step != link.verdict.step; });
  if (std::ranges::count(verdicts.all, Reason::always, &Verdict::reason) > 0) return {};
  // The caller's source has the helper's name where it would have the errno's.
  const Failure as_written{link.failure.value, link.failure.size, callee.name};
  return pursue(*link.call, revised, verdicts, {as_written, link.store}, depth + 1);
}

/// "if (err == -EAGAIN) err = -ENETUNREACH" only renames a failure, so the first errno is followed.
/// Where that leads nowhere, the conversion stays the answer.
std::vector<Lead> LeadFinder::through_conversion(const Lead::Link& link, const Code& code,
                                                 unsigned depth) {
  const auto& [test, error, words] = *link.verdict.found;
  const Failure found{error, sizeof(int), trace::format::errno_name(static_cast<int>(-error))};
  // A compiler that knows the errno from an earlier test leaves the conversion no branch, and only
  // the source shows it.
  const FollowedFunction& function = *link.call->function;
  const std::vector<Line> lines =
      function.lines->of_decision(function, link.verdict.step.place, link.failure.name);
  const bool names_it =
      lines.size() == 1 && !found.name.empty() && base::contains(lines[0].text, found.name);
  if (test != link.verdict.step.place && !names_it) return {ending_at(link)};

  std::vector<Lead> all;
  for (const Word& word : words) {
    Lead::Link source{link.call, source_of(word), found};
    source.verdict.path = {word.step};
    const Reason reason = source.verdict.reason;
    std::vector<Lead> leads;
    if (reason == Reason::callee) leads = into_callee(source, code, depth);
    if (reason == Reason::loaded || reason == Reason::stored) leads = to_store(source, depth);
    const auto is_stuck = [](const Lead& lead) { return lead.links.size() <= 1; };
    const bool awaits_callee = reason == Reason::callee && reach_ == Reach::origin;
    if (leads.empty() || (std::ranges::any_of(leads, is_stuck) && !awaits_callee))
      return {ending_at(link)};
    std::ranges::move(leads, std::back_inserter(all));
  }
  prepend(link, all);
  return all;
}

/// A condition is the end of a lead, unless it only reacts to something that has gone before.
std::vector<Lead> LeadFinder::past_condition(const Lead::Link& link, const Code& code,
                                             unsigned depth) {
  if (link.verdict.found) return through_conversion(link, code, depth);
  const FollowedFunction& function = *link.call->function;
  const Place place = link.verdict.step.place;
  if (!code.nodes[place].is_cleanup &&
      function.lines->part_of(function, place, link.failure.name) == Lines::Part::fills_in) {
    return to_outer_condition(link, code, depth);
  }
  return link.verdict.tested_call ? into_tested_callee(link, code, depth)
                                  : std::vector{ending_at(link)};
}

/// "if (parse(text)) return -EINVAL" converts as well, if parse() was seen to return an errno.
std::vector<Lead> LeadFinder::into_tested_callee(const Lead::Link& link, const Code& code,
                                                 unsigned depth) {
  const Step step = *link.verdict.tested_call;
  Call* callee = link.failure.value < 0 ? calls_.callee_at(*link.call, step) : nullptr;
  if (callee == nullptr || !callee->result) return {ending_at(link)};
  calls_.open(*callee);
  const std::optional<Failure> found = callee->function != nullptr
                                           ? callee->function->result.failure(*callee->result)
                                           : std::nullopt;
  // -1 mostly says only that something has failed.
  if (!found || found->value >= -1) return {ending_at(link)};

  Lead::Link converting = link;
  converting.verdict.found = {
      link.verdict.step.place, found->value, {{.origin = Word::Origin::result, .step = step}}};
  const Leads before = leads_;
  std::vector<Lead> leads = through_conversion(converting, code, depth);
  // A negative number need be no errno, as when memcmp() has computed it.
  const auto ends_at_number = [](const Lead& lead) {
    const Reason reason = lead.links.back().verdict.reason;
    return reason == Reason::computed || reason == Reason::loaded || reason == Reason::argument;
  };
  if (std::ranges::none_of(leads, ends_at_number)) return leads;
  leads_ = before;
  return {ending_at(link)};
}

/// Judges the call again, as if the link's condition were not there.
std::vector<Lead> LeadFinder::to_outer_condition(const Lead::Link& link, const Code& code,
                                                 unsigned depth) {
  const Verdicts before = judge(code, link.call->evidence, link.goal());
  Code revised = code;
  revised.nodes[link.verdict.step.place].is_cleanup = true;
  Verdicts verdicts = judge(revised, link.call->evidence, link.goal());
  drop_known(verdicts, before);
  const auto is_condition = [](const Verdict& each) { return each.reason == Reason::condition; };
  if (verdicts.all.empty() || !std::ranges::all_of(verdicts.all, is_condition))
    return {ending_at(link)};
  return pursue(*link.call, revised, verdicts, link.goal(), depth + 1);
}

std::vector<Lead> LeadFinder::to_store(const Lead::Link& link, unsigned depth) {
  Failure stored{link.failure.value, 4, link.failure.name};
  if (link.verdict.word.is_negated) stored.value = -stored.value;
  std::vector<Lead> leads;
  bool is_sure = false;
  // A call that may not have been made is not worth the search, and other values are too common.
  if ((link.call->is_seen || !link.call->events.empty()) && link.failure.value < 0) {
    for (const Writer& writer : writers_.find(link, stored)) {
      std::ranges::move(pursue(*writer.call, *writer.code, writer.verdicts, writer.goal, depth + 1),
                        std::back_inserter(leads));
      is_sure = is_sure || writer.verdicts.is_sure_store;
    }
    if (writers_.is_cut()) leads_.is_cut = true;
  }
  prepend(link, leads);
  if (!is_sure || leads.empty()) leads.push_back(ending_at(link));
  return leads;
}

}  // namespace

Leads find_leads(Calls& calls, Call& from, Failure failure, Reach reach, const Suspects& earlier) {
  return LeadFinder(calls, reach, earlier).run(from, failure);
}

}  // namespace why

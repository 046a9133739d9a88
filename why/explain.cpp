#include "why/explain.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "elf/symbols.h"

namespace why {
namespace {

using Reason = Verdict::Reason;

constexpr std::size_t kMaxWaypoints = 1000;  // The last are kept.

const FollowedFunction& function_of(const Lead::Link& link) {
  return *link.call->function;
}

Line decision_at(const Lead::Link& link, Place place) {
  const FollowedFunction& function = function_of(link);
  return function.lines->of_decision(function, place, link.failure.name).front();
}

void add_waypoint(std::vector<Waypoint>& path, Waypoint waypoint) {
  const auto repeats = [&] {
    return !path.empty() && path.back().line == waypoint.line &&
           path.back().depth == waypoint.depth;
  };
  if (repeats() && !path.back().is_call) path.pop_back();
  if (!repeats() || waypoint.is_call) path.push_back(std::move(waypoint));
}

/// The branches and calls up to the link's verdict. What follows it is only cleanup.
void add_path(Calls& calls, const Lead::Link& link, unsigned depth, std::vector<Waypoint>& path) {
  const FollowedFunction& function = function_of(link);
  const Call& call = *link.call;
  for (const Step& step : link.verdict.path) {
    const Node& node = function.code.nodes[step.place];
    const bool is_last = &step == &link.verdict.path.back();
    const bool is_call =
        node.flow == arch::Flow::call || (is_last && link.verdict.reason == Reason::callee);
    // Where forks have no probes, the path is one of several, and only what was seen is shown. A
    // conditional move bears the line of an assignment, whether that was made or not.
    const bool is_seen = node.is_probed || node.is_watched;
    const bool is_shown = (is_call || node.flow == arch::Flow::branch) &&
                          (is_seen || (is_call && !call.result && call.is_seen));
    if (!is_last && (!is_shown || node.callee_name.starts_with("__fentry__"))) continue;
    add_waypoint(
        path, {is_last ? decision_at(link, step.place) : function.lines->at(function, step.place),
               is_call ? calls.callee_name(call, step) : "", depth, is_call});
  }
}

/// The links that all leads share, and then no more.
std::vector<Waypoint> common_path(Calls& calls, const std::vector<Lead>& leads, bool is_certain) {
  std::vector<Waypoint> path;
  const std::vector<Lead::Link>& first = leads.front().links;
  for (std::size_t index = 0; index < first.size(); ++index) {
    const auto differs = [&](const Lead& other) {
      return index >= other.links.size() || other.links[index].call != first[index].call ||
             other.links[index].verdict.step != first[index].verdict.step;
    };
    if (!is_certain && std::ranges::any_of(leads, differs)) break;
    add_path(calls, first[index], depth_of(*first[index].call), path);
  }
  if (path.size() > kMaxWaypoints) path.erase(path.begin(), path.end() - kMaxWaypoints);
  return path;
}

/// To the innermost call that is known to have been made.
std::vector<std::string> chain_to(const Call* call) {
  std::vector<std::string> chain;
  for (; call != nullptr; call = call->caller) {
    // A function and the part that the compiler has split off it are one to a reader.
    if (chain.empty() || chain.back() != call->name) chain.push_back(call->name);
  }
  std::ranges::reverse(chain);
  return chain;
}

std::vector<std::string> likely_chain(const std::vector<Lead>& leads) {
  std::vector<std::string> longest;
  for (const Lead& lead : leads) {
    const Call* call = lead.innermost;
    const auto has_it = [&](const Lead& other) {
      return std::ranges::count(other.links, call, &Lead::Link::call) > 0;
    };
    while (call->caller != nullptr && !call->is_seen && !std::ranges::all_of(leads, has_it))
      call = call->caller;
    std::vector<std::string> chain = chain_to(call);
    if (chain.size() > longest.size()) longest = std::move(chain);
  }
  return longest;
}

bool is_belied_by_text(const Lead::Link& link) {
  if (link.store || link.failure.value >= 0) return false;
  const FollowedFunction& function = function_of(link);
  const Place place = link.verdict.step.place;
  return function.lines->part_of(function, place, link.failure.name) == Lines::Part::none ||
         function.lines->is_forwarding(function, place, link.failure.name);
}

/// Two conditions that share their branch still differ in the call whose result it tests.
void keep_tested(std::vector<Line>& lines, const Lead::Link& link) {
  if (lines.size() < 2 || !link.verdict.tested_call) return;
  const FollowedFunction& function = function_of(link);
  // Otherwise the lines are not twins: they are later ones that the branch may stand for.
  const Lines::Part part =
      function.lines->part_of(function, link.verdict.step.place, link.failure.name);
  if (part != Lines::Part::may_choose) return;
  const Place call = link.verdict.tested_call->place;
  const std::string_view callee = elf::source_name(function.code.nodes[call].callee_name);
  const auto calls_it = [&](const Line& line) {
    return base::contains(line.text, std::string(callee) + "(");
  };
  const Line own = function.lines->at(function, call);
  if (std::ranges::count(lines, own) == 1 && calls_it(own) &&
      std::ranges::count_if(lines, calls_it) == 1) {
    lines = {own};
  }
}

/// Why the lead's last line is not where the error was made. Empty if it is, or if it is as far as
/// the answer is to reach.
std::string doubt_of(Calls& calls, const Lead& lead, Reach reach) {
  if (!lead.doubt.empty()) return lead.doubt;
  const Lead::Link& link = lead.links.back();
  const Reason reason = link.verdict.reason;
  if (reason == Reason::loaded || (reason == Reason::stored && reach == Reach::origin)) {
    return link.call->name + " read it from memory, and " +
           (reach == Reach::asked ? "--rerun looks for the store"
                                  : "its store was not seen: it may be an interrupt's, another "
                                    "task's or an earlier call's");
  }
  if (reason == Reason::computed &&
      !function_of(link)
           .lines->behind_table(function_of(link), link.verdict.step.place, link.failure.name)
           .empty()) {
    return "it came from a table that the compiler made, which has no source line";
  }
  if (reason == Reason::condition && is_belied_by_text(link))
    return "this was the last branch that could have avoided it, but its text does not choose it";
  if (link.is_default() && !calls.are_all_known())
    return link.call->name + " always stores it, and a call without a probe may have done so again";
  if (reach == Reach::asked) return "";
  if (reason == Reason::argument) return link.call->name + " only hands back what it was given";
  if (reason != Reason::callee) return "";
  const std::string callee = calls.callee_name(*link.call, link.verdict.step);
  if (touches_user_memory(callee) && calls.callee_at(*link.call, link.verdict.step)) return "";
  return (callee.empty() ? "a function that is called through a pointer" : callee) +
         " has not been looked into";
}

std::string doubt_among(const std::vector<Lead>& leads) {
  const Lead::Link& first = leads.front().links.back();
  if (leads.size() == 1 && first.verdict.doubts.empty())
    return "the compiler has merged the branches of these conditions";
  if (leads.size() == 1) return "the code after a later branch is too complex to follow";
  for (const Lead& lead : leads) {
    const Call& call = *lead.links.back().call;
    if (call.evidence.is_blind)
      return call.name + " returned it, and the kernel allows no probes there";
  }
  return "the call ran code without probes, so its path there is unknown";
}

void describe_conversion(const Lead& lead, Explanation& result) {
  for (std::size_t index = 0; index + 1 < lead.links.size(); ++index) {
    const Lead::Link& link = lead.links[index];
    if (!link.verdict.found || link.verdict.found->error == link.failure.value) continue;
    result.converted_at = decision_at(link, link.verdict.step.place);
    result.made_as = lead.links[index + 1].failure;
  }
}

void describe_decision(Calls& calls, const Leads& leads, Explanation& result) {
  const Lead::Link& link = leads.all.front().links.back();
  const FollowedFunction& function = function_of(link);
  const Verdict& verdict = link.verdict;
  const Place place = verdict.step.place;
  result.reason = verdict.reason;
  result.is_default = link.is_default();
  describe_conversion(leads.all.front(), result);
  result.chain = chain_to(link.call);
  std::ranges::move(function.lines->way_to(function, place, *result.decided_at),
                    std::back_inserter(result.chain));
  if (verdict.reason == Reason::callee || verdict.reason == Reason::stored) {
    const Node& node = function.code.nodes[place];
    result.callee = calls.callee_name(*link.call, verdict.step);
    result.is_indirect = node.calls_through_pointer();
  }
  const auto is_elsewhere = [&](const Lead& lead) {
    return lead.links.back().call != link.call || lead.links.back().verdict.step.place != place;
  };
  if (verdict.reason != Reason::condition || std::ranges::any_of(leads.all, is_elsewhere)) return;
  if (verdict.doomed) result.doomed_at = decision_at(link, *verdict.doomed);
  result.clause = function.lines->clause_at(function, place, link.failure.name);
  result.because = function.lines->inlined_into(function, place, *result.decided_at);
  if (const Hit* hit = leads.all.size() == 1 ? calls.hit_at(*link.call, verdict.step) : nullptr) {
    result.deciding_hit = hit - calls.trail().hits.data();
    result.variables = read_variables(*hit);
  }
}

}  // namespace

std::vector<Line> lines_of(const Lead& lead) {
  if (lead.links.empty()) return {};
  const Lead::Link& link = lead.links.back();
  const FollowedFunction& function = function_of(link);
  const Place place = link.verdict.step.place;
  const std::string_view word = link.failure.name;
  std::vector<Line> lines;
  switch (link.verdict.reason) {
    case Reason::argument:
      return {function.lines->start_of(function)};
    case Reason::always:
      lines = {function.lines->of_constant(function, place, word)};
      break;
    case Reason::loaded:
      return {function.lines->at(function, place)};
    case Reason::computed:
      lines = function.lines->behind_table(function, place, word);
      break;
    default:
      break;
  }
  if (lines.empty()) lines = function.lines->of_decision(function, place, word);
  keep_tested(lines, link);
  for (const Place doubt : link.verdict.doubts) lines.push_back(decision_at(link, doubt));
  return lines;
}

Explanation explain(Calls& calls, const Leads& leads, Reach reach) {
  Explanation result{.is_search_cut = leads.is_cut};
  std::set<Line> lines;
  for (const Lead& lead : leads.all) {
    std::ranges::move(lines_of(lead), std::inserter(lines, lines.end()));
    // Among several lines, that one of them may not be the end says little.
    const bool tells = !lead.doubt.empty() || leads.all.size() == 1;
    if (result.doubt.empty() && tells) result.doubt = doubt_of(calls, lead, reach);
  }
  if (leads.is_cut && result.doubt.empty())
    result.doubt = "there were too many possible paths to try them all";
  if (lines.size() > 1 && result.doubt.empty()) result.doubt = doubt_among(leads.all);
  for (const Lead& lead : leads.all) {
    if (result.doubt.empty()) result.doubt = doubt_of(calls, lead, reach);
  }
  result.path = common_path(calls, leads.all, result.doubt.empty());
  if (result.doubt.empty()) {
    result.decided_at = *lines.begin();
    describe_decision(calls, leads, result);
  } else {
    result.candidates.assign(lines.begin(), lines.end());
    result.chain = likely_chain(leads.all);
  }
  return result;
}

}  // namespace why

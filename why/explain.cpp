#include "why/explain.h"

#include <algorithm>
#include <deque>

namespace why {
namespace {

using Reason = Verdict::Reason;

constexpr std::size_t kMaxWaypoints = 1000;  // The last are kept.
constexpr unsigned kMaxNesting = 64;

/// One call of a followed function.
struct Call {
  const Hit* entry = nullptr;
  std::vector<NodeHit> node_hits;
  std::vector<std::uint64_t> slides;  // For each of node_hits.
  std::vector<const Call*> callees;
  std::size_t after = 0;  // The caller's node_hits, counted when it began.
  bool is_tail = false;

  [[nodiscard]] const FollowedFunction& function() const { return *entry->point->function; }
};

/// The first is the outermost. Returns are not probed: the stack pointer shows them.
std::deque<Call> split_into_calls(const std::vector<Hit>& hits) {
  std::deque<Call> calls;
  std::vector<Call*> open;
  for (const Hit& hit : hits) {
    const auto has_returned = [&](const Call& call) {
      if (hit.point->place) return call.entry->stack < hit.stack;
      return call.entry->stack < hit.stack ||
             (call.entry->stack == hit.stack && call.entry->value != hit.value);
    };
    // The outermost call's return address changes once its return probe has taken it.
    while (open.size() > 1 && open.back()->entry->stack != hits.front().stack &&
           has_returned(*open.back()))
      open.pop_back();
    if (!hit.point->place) {
      Call& call = calls.emplace_back(Call{&hit});
      if (!open.empty()) {
        call.after = open.back()->node_hits.size();
        call.is_tail = open.back()->entry->stack == hit.stack;
        open.back()->callees.push_back(&call);
      }
      open.push_back(&call);
    } else if (&open.back()->function() == hit.point->function) {
      const bool is_flags =
          hit.point->function->code.nodes[*hit.point->place].condition.has_value();
      open.back()->node_hits.push_back(
          {*hit.point->place, is_flags ? hit.value : hit.value - hit.slide});
      open.back()->slides.push_back(hit.slide);
    }
  }
  return calls;
}

class Explainer {
 public:
  Explainer(Failure failure, Lines& lines, const Namer& name_of)
      : failure_(failure), lines_(lines), name_of_(name_of) {}

  /// `code` is that of the call's function. Returns the register of an argument, if that is what
  /// the call returned.
  std::optional<unsigned> explain(const Call& call, const Code& code, unsigned depth,
                                  Explanation& result);
  void add_suspects(const FollowedFunction& function, Explanation& result);

 private:
  struct Finding {
    const Route* route = nullptr;
    Verdict verdict;
  };

  [[nodiscard]] Line line_of(const FollowedFunction& function, Place place);
  [[nodiscard]] std::string callee_of(const Call& call, const Step& step) const;
  [[nodiscard]] static const Call* followed_call(const Call& call, const Step& step);
  void add_path(const Call& call, const Finding& finding, unsigned depth, Explanation& result);
  bool agree(const FollowedFunction& function, const std::vector<Finding>& findings,
             Explanation& result);

  Failure failure_;
  Lines& lines_;
  const Namer& name_of_;
};

void add_candidate(Explanation& result, Line line) {
  if (std::ranges::count(result.candidates, line) == 0)
    result.candidates.push_back(std::move(line));
}

Line Explainer::line_of(const FollowedFunction& function, Place place) {
  return lines_.of_decision(function, place, failure_.name).front();
}

std::string Explainer::callee_of(const Call& call, const Step& step) const {
  const Node& node = call.function().code.nodes[step.place];
  if (!node.is_probed || !node.callee_register)
    return std::string(elf::source_name(node.callee_name));
  return name_of_(call.node_hits[step.node_hits - 1].value + call.slides[step.node_hits - 1]);
}

const Call* Explainer::followed_call(const Call& call, const Step& step) {
  const Node& node = call.function().code.nodes[step.place];
  for (const Call* callee : call.callees) {
    // The kernel rewrites an indirect call as a shorter one.
    const bool returns_here =
        node.flow == arch::Flow::call
            ? callee->entry->value - call.entry->slide - node.address <= node.size
            : callee->is_tail && (!node.target || node.target == callee->function().address);
    if (callee->after == step.node_hits && returns_here) return callee;
  }
  return nullptr;
}

/// The branches and calls up to the verdict. What follows it is only cleanup.
void Explainer::add_path(const Call& call, const Finding& finding, unsigned depth,
                         Explanation& result) {
  const FollowedFunction& function = call.function();
  const std::size_t last = finding.verdict.step;
  for (std::size_t index = 0; index <= last; ++index) {
    const Step& step = (*finding.route)[index];
    const Node& node = function.code.nodes[step.place];
    const bool calls = node.flow == arch::Flow::call
                           ? !node.callee_name.starts_with("__fentry__")
                           : index + 1 == finding.route->size() && node.calls();
    const std::string callee = calls ? callee_of(call, step) : "";
    // A conditional move bears the line of an assignment, whether that was made or not.
    const bool branches = node.condition && node.flow == arch::Flow::branch;
    if (index != last && callee.empty() && !branches) continue;
    Waypoint waypoint{
        index == last ? line_of(function, step.place) : lines_.at(function, step.place), callee,
        depth};
    const bool repeats = !result.path.empty() && result.path.back().line == waypoint.line &&
                         result.path.back().depth == depth;
    if (repeats && result.path.back().callee.empty()) result.path.pop_back();
    if (repeats && callee.empty() && !result.path.empty() &&
        result.path.back().line == waypoint.line)
      continue;
    result.path.push_back(std::move(waypoint));
  }
  if (result.path.size() > kMaxWaypoints)
    result.path.erase(result.path.begin(), result.path.end() - kMaxWaypoints);
}

void Explainer::add_suspects(const FollowedFunction& function, Explanation& result) {
  for (const Place place : suspects(function.code, failure_)) {
    for (const Line& line : lines_.of_decision(function, place, failure_.name))
      add_candidate(result, line);
  }
}

/// Gathers the lines that the findings name as candidates, and notes a doubt if there are several.
bool Explainer::agree(const FollowedFunction& function, const std::vector<Finding>& findings,
                      Explanation& result) {
  bool is_merged = false;
  for (const Finding& finding : findings) {
    const std::vector<Line> lines =
        lines_.of_decision(function, (*finding.route)[finding.verdict.step].place, failure_.name);
    is_merged = is_merged || lines.size() > 1;
    for (const Line& line : lines) add_candidate(result, line);
    for (const std::size_t step : finding.verdict.doubts)
      add_candidate(result, line_of(function, (*finding.route)[step].place));
  }
  if (result.candidates.size() == 1) return true;
  if (is_merged) {
    result.doubt = "the compiler has left these conditions no branches of their own";
  } else if (findings.size() > 1) {
    result.doubt = "the call passed code where no probe can tell its way";
  } else {
    result.doubt = "what lies behind a later branch is too tangled to follow";
  }
  return false;
}

std::optional<unsigned> Explainer::explain(const Call& call, const Code& code, unsigned depth,
                                           Explanation& result) {
  const FollowedFunction& function = call.function();
  const Routes routes = routes_through(code, call.node_hits);
  if (routes.is_cut) result.is_search_cut = true;
  std::vector<Finding> findings;
  for (const Route& route : routes.all) {
    if (auto verdict = judge(code, route, call.node_hits, failure_))
      findings.push_back({&route, std::move(*verdict)});
  }
  if (findings.empty()) {
    result.doubt = routes.is_cut ? "there are too many ways between the probes in " + function.name
                                 : "the probes that fired in " + function.name +
                                       " fit no way through its code";
    add_suspects(function, result);
    return std::nullopt;
  }
  const Finding& first = findings.front();
  const Explanation before{.is_search_cut = result.is_search_cut, .path = result.path};
  add_path(call, first, depth, result);
  if (!agree(function, findings, result)) return std::nullopt;
  const Step& step = (*first.route)[first.verdict.step];
  const Line line = std::exchange(result.candidates, {}).front();
  const Call* callee = first.verdict.reason == Reason::callee ? followed_call(call, step) : nullptr;
  if (callee != nullptr && depth < kMaxNesting) {
    failure_.size = std::min(failure_.size, callee->function().result_size);
    const auto argument = explain(*callee, callee->function().code, depth + 1, result);
    if (!argument || code.nodes[step.place].flow != arch::Flow::call) return std::nullopt;
    // The callee only handed it back, so it was decided here, and earlier.
    Code revised = code;
    revised.nodes[step.place].returned_register = argument;
    result = before;
    return explain(call, revised, depth, result);
  }
  const FollowedFunction* closed = code.nodes[step.place].closed_callee;
  if (closed != nullptr && first.verdict.reason == Reason::callee) {
    result.doubt = closed->name + " returned it, and the kernel allows no probes there";
    failure_.size = std::min(failure_.size, closed->result_size);
    add_suspects(*closed, result);
    return std::nullopt;
  }
  if (first.verdict.reason == Reason::computed) {
    for (const Line& each : lines_.behind_table(function, step.place, failure_.name))
      add_candidate(result, each);
    if (!result.candidates.empty()) {
      result.doubt = "it came from a table that the compiler made and gave no line of its own";
      return std::nullopt;
    }
  }
  result.reason = first.verdict.reason;
  result.decided_at = line;
  if (result.reason == Reason::argument) result.decided_at = lines_.start_of(function);
  if (result.reason == Reason::always)
    result.decided_at = lines_.of_constant(function, step.place, failure_.name);
  if (first.verdict.doomed)
    result.doomed_at = line_of(function, (*first.route)[*first.verdict.doomed].place);
  if (result.reason == Reason::argument) return first.verdict.argument;
  if (result.reason != Reason::callee && result.reason != Reason::stored) return std::nullopt;
  result.callee = callee_of(call, step);
  const Node& node = code.nodes[step.place];
  result.is_indirect = node.callee_register || (!node.target && node.callee.empty());
  return std::nullopt;
}

}  // namespace

Explanation explain(const std::vector<Hit>& hits, Failure failure, std::string doubt, Lines& lines,
                    const Namer& name_of) {
  Explanation result{.doubt = std::move(doubt)};
  Explainer explainer(failure, lines, name_of);
  if (result.doubt.empty()) {
    explainer.explain(split_into_calls(hits).front(), hits.front().point->function->code, 0,
                      result);
  } else {
    explainer.add_suspects(*hits.front().point->function, result);
  }
  return result;
}

}  // namespace why

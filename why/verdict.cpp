#include "why/verdict.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "why/prospect.h"
#include "why/shared_exit.h"

namespace why {
namespace {

using Origin = Word::Origin;
using Reason = Verdict::Reason;

constexpr std::size_t kMaxWalks = 100'000;  // Edges that are walked back along, for one call.
constexpr std::size_t kMaxProspectVisits =
    1'000'000;  // Instructions, in all prospects of one call.

Reason reason_for(Origin origin) {
  switch (origin) {
    case Origin::result:
      return Reason::callee;
    case Origin::stored:
      return Reason::stored;
    case Origin::loaded:
      return Reason::loaded;
    case Origin::chosen:
      return Reason::condition;
    case Origin::faulted:
      return Reason::fault;
    case Origin::argument:
      return Reason::argument;
    case Origin::literal:
      return Reason::always;
    default:
      return Reason::computed;
  }
}

bool came_from_elsewhere(const Word& word) {
  return word.origin == Origin::result || word.origin == Origin::loaded ||
         word.origin == Origin::stored;
}

/// The call whose result the word is.
std::optional<Step> call_behind(const Word& word) {
  return word.origin == Origin::result ? std::optional(word.step) : std::nullopt;
}

/// For two ways to the same verdict.
void merge(std::optional<Verdict::Found>& known, const std::optional<Verdict::Found>& other) {
  if (!known || !other || known->error != other->error) return known.reset();
  const auto is_other = [&](const Word& each) { return each.is_copy_of(other->words.front()); };
  if (std::ranges::none_of(known->words, is_other)) known->words.push_back(other->words.front());
}

class Judge {
 public:
  Judge(const Code& code, const Evidence& evidence, const Goal& goal)
      : code_(code), evidence_(evidence), goal_(goal), survey_(survey(code, evidence, goal)) {}

  Verdicts run();

 private:
  /// A walk back from an end, in search of the deciding branch.
  struct Walk {
    std::size_t vertex = 0;
    Verdict verdict;
    std::optional<std::size_t> deciding;  // An edge.
    bool is_decided = false;
    Pins pins;
  };

  [[nodiscard]] const Node& node_at(const Survey::Vertex& vertex) const {
    return code_.nodes[vertex.step.place];
  }
  [[nodiscard]] std::optional<Word> outcome_of(const State& ending) const;
  [[nodiscard]] bool offers_choice(const Survey::Edge& edge) const;
  [[nodiscard]] std::optional<Step> call_tested_at(const Survey::Vertex& fork) const;
  [[nodiscard]] Prospect prospect_of(std::size_t edge, const State& ending, const Pins& pins);
  [[nodiscard]] bool step_back(Walk& walk, std::size_t edge, const State& ending);
  void find_deciding_branches(std::size_t end, const Word& literal);
  [[nodiscard]] std::vector<std::size_t> edges_to(std::size_t vertex) const;
  [[nodiscard]] std::optional<Verdict::Found> errno_found_at(const Survey::Edge& edge) const;
  void look_at_condition(Verdict& verdict, std::span<const std::size_t> edges) const;
  void add(Verdict verdict, const std::vector<std::size_t>& edges);
  [[nodiscard]] Verdict verdict_on(const Word& word, std::size_t end) const;
  void find_open_forks(std::vector<std::size_t> ends);

  const Code& code_;
  const Evidence& evidence_;
  const Goal& goal_;
  Survey survey_;
  Verdicts verdicts_;
  std::size_t visits_ = 0;
  std::map<std::pair<std::size_t, std::uint64_t>, Prospect> prospects_;
  std::set<std::tuple<std::size_t, Step, std::optional<std::size_t>, bool, Pins>> walked_;
};

/// The word in question, unless the call cannot have ended in this state.
std::optional<Word> Judge::outcome_of(const State& ending) const {
  const Word& result = ending.result();
  if (goal_.store) return ending.stored();
  if (result.kind != Word::Kind::unknown)
    return goal_.is_met_by(result) ? std::optional(result) : std::nullopt;
  const bool is_possible = !result.is_ruled_out && result.origin != Origin::symbol;
  return is_possible ? std::optional(result) : std::nullopt;
}

bool Judge::offers_choice(const Survey::Edge& edge) const {
  if (edge.from == 0) return false;
  const Survey::Vertex& fork = survey_.vertices[edge.from];
  const Node& node = node_at(fork);
  if (node.is_cleanup || (goal_.store && fork.step.clues > goal_.store->clues)) return false;
  const bool has_sides = node.next.size() + (node.can_leave ? 1 : 0) > 1;
  return edge.is_fault || (has_sides && !fork.state.is_forced(node));
}

std::optional<Step> Judge::call_tested_at(const Survey::Vertex& fork) const {
  const auto comparison = fork.state.comparison_for(node_at(fork));
  return comparison ? call_behind(comparison->left) : std::nullopt;
}

/// What the sides that the edge did not take lead to.
Prospect Judge::prospect_of(std::size_t edge, const State& ending, const Pins& pins) {
  const std::pair key{edge, ending.result().bits};
  if (const auto known = prospects_.find(key); known != prospects_.end() && pins.empty())
    return known->second;
  const Survey::Edge& taken = survey_.edges[edge];
  const Survey::Vertex& fork = survey_.vertices[taken.from];
  const Node& node = node_at(fork);
  Prospect prospect{.anything = node.can_leave && taken.side && !node.is_return() &&
                                (!node.is_computed_jump() || fork.state.is_frame_gone())};
  for (const Place next : node.next) {
    if (next != taken.side) prospect.add(code_, next, fork.state, goal_, ending, pins);
  }
  visits_ += prospect.visits;
  if (pins.empty()) prospects_[key] = prospect;
  return prospect;
}

/// Asks the fork of one more edge what its other sides lead to. False if the walk ends with that.
///
///     if (a) return 0;            anything: the walk ends. It decided, unless a later one did
///     err = b ? -EPERM : -EIO;    only another error: it decided, and the one above is `doomed`
///     if (c) unlock();            only the same error: passed over, as cleanup
///
/// A branch in an exit that successes share is cleanup too.
bool Judge::step_back(Walk& walk, std::size_t edge, const State& ending) {
  const Survey::Edge& taken = survey_.edges[edge];
  walk.vertex = taken.from;
  if (!offers_choice(taken)) return taken.from != 0;
  const Survey::Vertex& fork = survey_.vertices[taken.from];
  const Place place = fork.step.place;
  Verdict& verdict = walk.verdict;
  const Prospect prospect = prospect_of(edge, ending, walk.pins);
  if ((prospect.anything || prospect.other_error) && taken.side && !goal_.store) {
    const std::vector<arch::Operand> holders = fork.state.holders_of(verdict.word);
    if (!holders.empty() && is_in_shared_exit(code_, place, fork.state, verdict.word, holders)) {
      walk.pins.emplace(place, *taken.side);
      return true;
    }
  }
  if (walk.is_decided) {
    if (prospect.anything) {
      verdict.doomed = place;
      verdict.doomed_by_call = call_tested_at(fork);
    }
  } else if (prospect.anything || (prospect.other_error && (!prospect.same || !walk.deciding))) {
    verdict.reason = taken.is_fault ? Reason::fault : Reason::condition;
    verdict.step = fork.step;
    walk.deciding = edge;
    walk.is_decided = prospect.anything || !prospect.same;
  }
  if (!prospect.anything && !prospect.is_complete && !walk.is_decided)
    verdict.doubts.push_back(place);
  return !prospect.anything;
}

/// On each way to the end, the last branch whose other side could have ended otherwise.
void Judge::find_deciding_branches(std::size_t end, const Word& literal) {
  const State& ending = survey_.vertices[end].state;
  for (std::vector<Walk> pending = {{end, {Reason::always, literal.step, literal}}};
       !pending.empty();) {
    const Walk arrived = std::move(pending.back());
    pending.pop_back();
    for (const std::size_t edge : survey_.vertices[arrived.vertex].arrivals) {
      if (!walked_.emplace(edge, literal.step, arrived.deciding, arrived.is_decided, arrived.pins)
               .second) {
        continue;
      }
      if (walked_.size() > kMaxWalks || visits_ > kMaxProspectVisits) {
        verdicts_.is_cut = true;
        return;
      }
      Walk walk = arrived;
      if (step_back(walk, edge, ending)) {
        pending.push_back(std::move(walk));
        continue;
      }
      std::vector<std::size_t> edges =
          edges_to(walk.deciding ? survey_.edges[*walk.deciding].from : end);
      if (walk.deciding) edges.push_back(*walk.deciding);
      add(std::move(walk.verdict), edges);
    }
  }
}

/// From the entry.
std::vector<std::size_t> Judge::edges_to(std::size_t vertex) const {
  std::vector<std::size_t> edges;
  for (; vertex != 0; vertex = survey_.edges[edges.back()].from)
    edges.push_back(survey_.vertices[vertex].arrivals.front());
  std::ranges::reverse(edges);
  return edges;
}

/// The errno that the edge's fork has found some word to be.
std::optional<Verdict::Found> Judge::errno_found_at(const Survey::Edge& edge) const {
  const Survey::Vertex& fork = survey_.vertices[edge.from];
  if (edge.from == 0) return std::nullopt;
  const Node& node = node_at(fork);
  const auto comparison = fork.state.comparison_for(node);
  const bool was_equal =
      node.condition == (edge.holds ? arch::Condition::equal : arch::Condition::not_equal);
  if (!was_equal || !comparison || comparison->kind != arch::Effect::Kind::compare ||
      !comparison->right.is_error())
    return std::nullopt;
  return Verdict::Found{
      fork.step.place, static_cast<std::int32_t>(comparison->right.bits), {comparison->left}};
}

/// `edges` end with the verdict's own. After "if (err == -ENOENT)" a compiler may well return that
/// constant in place of `err`. The errno existed already, so the verdict is that of `err`.
void Judge::look_at_condition(Verdict& verdict, std::span<const std::size_t> edges) const {
  const Survey::Edge& own = survey_.edges[edges.back()];
  const Survey::Vertex& fork = survey_.vertices[own.from];
  const auto comparison = fork.state.comparison_for(node_at(fork));
  if (!comparison) return;
  const Word& tested = comparison->left;
  verdict.tested_call = call_behind(tested);
  std::optional<Verdict::Found> found = errno_found_at(own);
  const auto result = static_cast<std::int32_t>(verdict.word.bits);
  if (found && found->error == result) {
    if (came_from_elsewhere(tested)) verdict = source_of(tested);
    return;
  }
  for (const std::size_t edge : edges) {
    const std::optional<Verdict::Found> earlier = errno_found_at(survey_.edges[edge]);
    if (earlier && earlier->error == result && came_from_elsewhere(earlier->words.front()))
      verdict.found_same = earlier->words.front();
  }
  for (std::size_t index = edges.size() - 1; !found && index > 0; --index)
    found = errno_found_at(survey_.edges[edges[index - 1]]);
  // -1 mostly says only that something has failed.
  if (found && found->error != result && found->error != -1) verdict.found = std::move(found);
}

/// `edges` lead from the entry to the verdict's step, or beyond.
void Judge::add(Verdict verdict, const std::vector<std::size_t>& edges) {
  const auto is_its_fork = [&](std::size_t edge) {
    const std::size_t from = survey_.edges[edge].from;
    return from != 0 && survey_.vertices[from].step == verdict.step;
  };
  if (verdict.reason == Reason::condition) {
    const auto own = std::find_if(edges.rbegin(), edges.rend(), is_its_fork);
    if (own != edges.rend()) look_at_condition(verdict, {edges.begin(), own.base()});
  }
  const auto same = std::ranges::find_if(verdicts_.all, [&](const Verdict& each) {
    return each.reason == verdict.reason && each.step == verdict.step;
  });
  if (same != verdicts_.all.end()) {
    if (same->doomed != verdict.doomed) same->doomed.reset();
    if (same->doomed_by_call != verdict.doomed_by_call) same->doomed_by_call.reset();
    if (same->tested_call != verdict.tested_call) same->tested_call.reset();
    if (!same->found_same) same->found_same = verdict.found_same;
    merge(same->found, verdict.found);
    std::ranges::copy(verdict.doubts, std::back_inserter(same->doubts));
    return;
  }
  for (const std::size_t index : edges) {
    const Survey::Edge& edge = survey_.edges[index];
    const Survey::Vertex& fork = survey_.vertices[edge.from];
    if (edge.from != 0 && node_at(fork).condition) verdict.path.push_back(fork.step);
    std::ranges::copy(edge.calls, std::back_inserter(verdict.path));
  }
  const auto last = std::ranges::find_if(verdict.path, [&](const Step& step) {
    return step == verdict.step || step.clues > verdict.step.clues;
  });
  verdict.path.erase(last, verdict.path.end());
  verdict.path.push_back(verdict.step);
  verdicts_.all.push_back(std::move(verdict));
}

void Judge::find_open_forks(std::vector<std::size_t> ends) {
  std::vector<bool> is_seen(survey_.vertices.size());
  std::map<Place, std::set<std::pair<std::optional<Place>, bool>>> sides;
  for (std::vector<std::size_t> pending = std::move(ends); !pending.empty();) {
    const Survey::Vertex& vertex = survey_.vertices[pending.back()];
    pending.pop_back();
    for (const std::size_t index : vertex.arrivals) {
      const Survey::Edge& edge = survey_.edges[index];
      if (edge.from == 0) continue;
      sides[survey_.vertices[edge.from].step.place].emplace(edge.side, edge.holds);
      if (!is_seen[edge.from]) pending.push_back(edge.from);
      is_seen[edge.from] = true;
    }
  }
  for (const auto& [place, taken] : sides) {
    const bool is_told = code_.nodes[place].is_probed && !evidence_.is_blind;
    if (taken.size() > 1 && !is_told) verdicts_.open_forks.push_back(place);
  }
}

/// For "if (busy) return true" a compiler may return `busy`, which it knows to be 1. So a bool is
/// decided by the first branch that tests it.
Verdict Judge::verdict_on(const Word& word, std::size_t end) const {
  const bool is_bool =
      goal_.failure && (goal_.failure->name == "true" || goal_.failure->name == "false");
  for (const std::size_t edge : is_bool ? edges_to(end) : std::vector<std::size_t>()) {
    const Survey::Vertex& fork = survey_.vertices[survey_.edges[edge].from];
    if (!offers_choice(survey_.edges[edge])) continue;
    const auto comparison = fork.state.comparison_for(node_at(fork));
    if (comparison && comparison->left.is_of_same_step(word))
      return {Reason::condition, fork.step, word};
  }
  return source_of(word);
}

Verdicts Judge::run() {
  verdicts_.is_cut = survey_.is_cut;
  verdicts_.vertices = survey_.vertices.size();
  std::vector<std::size_t> fitting;
  for (const std::size_t end : survey_.ends) {
    const State& ending = survey_.vertices[end].state;
    const std::optional<Word> word = outcome_of(ending);
    if (goal_.store) {
      const std::optional<Failure>& result = goal_.store->result;
      if (result && ending.result().is_constant() && !result->is_in(ending.result().bits)) continue;
      if (word) {
        verdicts_.stores.insert(ending.stored_at());
      } else {
        verdicts_.is_sure_store = false;
      }
    }
    if (word || goal_.store) fitting.push_back(end);
    if (!word) continue;
    if (word->origin == Origin::literal) {
      find_deciding_branches(end, *word);
    } else {
      add(verdict_on(*word, end), edges_to(end));
    }
  }
  find_open_forks(std::move(fitting));
  std::ranges::stable_sort(verdicts_.all, {}, [](const Verdict& each) { return each.path.size(); });
  return std::move(verdicts_);
}

}  // namespace

Verdict source_of(const Word& word) {
  return {reason_for(word.origin), word.step, word};
}

Verdicts judge(const Code& code, const Evidence& evidence, const Goal& goal) {
  return Judge(code, evidence, goal).run();
}

}  // namespace why

#include "why/guards.h"

#include <algorithm>
#include <functional>
#include <set>

namespace why {
namespace {

using Kind = Statement::Kind;

/// A statement that is about to run, and the variable that then holds the error, if any.
using Position = std::pair<std::size_t, std::string_view>;

bool is_if(const Statement& statement) {
  return statement.kind == Kind::condition && statement.tokens[0] == "if";
}

/// Empty unless it is an assignment.
std::string_view assigned_by(const Statement& statement) {
  const auto sign = std::ranges::find(statement.tokens, "=");
  const bool assigns = statement.kind == Kind::plain && sign != statement.tokens.end() &&
                       sign != statement.tokens.begin();
  return assigns ? std::string_view(*std::prev(sign)) : "";
}

/// The "b" of "a = b;" or "a = ERR_PTR(b);". Otherwise empty.
std::string_view copied_by(const Statement& statement) {
  const std::vector<std::string>& tokens = statement.tokens;
  if (tokens.size() == 4 && tokens[1] == "=") return tokens[2];
  return tokens.size() == 7 && tokens[2] == "ERR_PTR" ? std::string_view(tokens[4]) : "";
}

/// Follows one error through the text.
class Trail {
 public:
  Trail(const Body& body, std::string_view error) : body_(body), error_(error) {
    for (const Statement& each : body) {
      if (each.kind == Kind::exit) returned_.insert(each.tokens.begin(), each.tokens.end());
    }
    for (const Statement& each : body) {
      if (is_returned(assigned_by(each)) && !copied_by(each).empty())
        returned_.insert(copied_by(each));
    }
  }

  /// Visits each position from `start` on, and goes past those for which `visit` is true.
  void walk(Position start, const std::function<bool(Position)>& visit) const {
    std::set<Position> seen;
    for (std::vector<Position> pending = {start}; !pending.empty();) {
      auto [index, holder] = pending.back();
      pending.pop_back();
      if (!seen.emplace(index, holder).second || !visit({index, holder})) continue;
      const std::string_view target = assigned_by(body_[index]);
      const bool takes_it =
          yields_error(body_[index]) || (!holder.empty() && copied_by(body_[index]) == holder);
      if (target == holder) holder = "";
      if (takes_it && is_returned(target)) holder = target;
      for (const std::size_t next : body_[index].next) pending.emplace_back(next, holder);
    }
  }

  /// Whether every way from `start` returns the error.
  [[nodiscard]] bool is_certain(Position start) const {
    std::set<bool> outcomes;
    walk(start, [&](Position at) {
      const Statement& statement = body_[at.first];
      if (statement.kind == Kind::exit)
        outcomes.insert(yields_error(statement) || mentions(statement, at.second));
      return !outcomes.contains(false);
    });
    return outcomes == std::set{true};
  }

  /// Whether something in the text speaks for this condition having chosen the error.
  [[nodiscard]] bool may_choose(Position at) const {
    const auto commits = [&](const Statement& each) {
      if (each.parent != at.first || each.kind == Kind::condition) return false;
      if (each.kind != Kind::plain) return mentions(each, error_) || !at.second.empty();
      // "error = -EBUSY; if (busy) goto out;" leaves the choice to the inner condition.
      const Position after{each.next.at(0), assigned_by(each)};
      return mentions(each, error_) &&
             !(body_[after.first].parent == at.first && surely_chooses(after));
    };
    const auto leads_there = [&](std::size_t side) { return is_certain({side, at.second}); };
    return std::ranges::any_of(body_, commits) ||
           std::ranges::any_of(body_[at.first].next, leads_there);
  }

  /// Whether the error is certain in a part that this condition controls, and not without it.
  [[nodiscard]] bool surely_chooses(Position at) const {
    return !is_certain(at) && std::ranges::any_of(body_[at.first].next, [&](std::size_t side) {
      return body_[side].parent == at.first && is_certain({side, at.second});
    });
  }

  /// Whether a statement that this condition controls names the error.
  [[nodiscard]] bool names_error(std::size_t condition) const {
    return std::ranges::any_of(body_, [&](const Statement& each) {
      return each.parent == condition && each.kind != Kind::condition && yields_error(each);
    });
  }

  /// The conditions that come first after this one. Sets `has_call` if a call on the way gives a
  /// result, as an inlined one may be the error.
  [[nodiscard]] std::vector<Position> conditions_after(Position from, bool& has_call) const {
    std::vector<Position> found;
    walk(from, [&](Position at) {
      const Statement& statement = body_[at.first];
      if (at == from) return true;
      if (statement.kind == Kind::condition) found.push_back(at);
      has_call |= (statement.kind == Kind::exit || is_returned(assigned_by(statement))) &&
                  mentions(statement, "(");
      return statement.kind != Kind::condition;
    });
    return found;
  }

 private:
  [[nodiscard]] bool is_returned(std::string_view variable) const {
    return returned_.contains(variable);
  }

  [[nodiscard]] bool yields_error(const Statement& statement) const {
    return mentions(statement, error_) && !mentions(statement, "?");
  }

  const Body& body_;
  std::string_view error_;
  std::set<std::string_view> returned_;
};

}  // namespace

bool mentions(const Statement& statement, std::string_view word) {
  return std::ranges::count(statement.tokens, word) > 0;
}

const Statement* condition_at(const Body& body, unsigned line) {
  const auto found = std::ranges::find_if(body, [&](const Statement& each) {
    return each.kind == Kind::condition && each.first <= line && line <= each.last;
  });
  return found == body.end() ? nullptr : &*found;
}

Guards twin_guards(const Body& body, const Statement& guard) {
  Guards run;
  bool has_guard = false;
  for (const Statement& each : body) {
    if (!is_if(each)) continue;
    // A condition is followed by the first statement that it controls.
    if (!run.empty() && run.back()[1].tokens != (&each)[1].tokens) {
      if (has_guard) break;
      run.clear();
    }
    has_guard = has_guard || &each == &guard;
    run.push_back(&each);
  }
  return has_guard ? run : Guards{&guard};
}

const Statement* test_after(const Body& body, unsigned line) {
  constexpr unsigned kReach = 8;
  const auto assignment = std::ranges::find_if(body, [&](const Statement& each) {
    return each.first <= line && line <= each.last && !assigned_by(each).empty();
  });
  const auto test = std::find_if(assignment, body.end(), is_if);
  const bool fits = test != body.end() && test->first <= line + kReach &&
                    mentions(*test, assigned_by(*assignment)) && !mentions(*assignment, "?");
  return fits ? &*test : nullptr;
}

Guards choosers_from(const Body& body, const Statement& guard, std::string_view error) {
  const Trail trail(body, error);
  std::vector<Position> arrivals;
  trail.walk({0, ""}, [&](Position at) {
    if (&body[at.first] == &guard) arrivals.push_back(at);
    return true;
  });
  if (std::ranges::any_of(arrivals, [&](Position at) { return trail.may_choose(at); }))
    return {&guard};
  std::set<const Statement*> next;
  std::set<const Statement*> further;
  bool has_call = false;
  bool unused = false;
  for (const Position& arrival : arrivals) {
    for (const Position& first : trail.conditions_after(arrival, has_call)) {
      if (trail.surely_chooses(first)) {
        next.insert(&body[first.first]);
        continue;
      }
      if (trail.names_error(first.first)) next.insert({&guard, &body[first.first]});
      for (const Position& second : trail.conditions_after(first, unused)) {
        if (trail.surely_chooses(second)) further.insert(&body[second.first]);
      }
    }
  }
  if (next.empty()) return {&guard};
  next.merge(further);
  if (has_call) next.insert(&guard);
  return {next.begin(), next.end()};
}

}  // namespace why

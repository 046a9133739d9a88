#include "why/guards.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>
#include <span>

namespace why {
namespace {

using Kind = Statement::Kind;

/// A statement that is about to run, and the variable that then holds the error, if any.
using Cursor = std::pair<std::size_t, std::string_view>;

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

/// An "if"'s condition as one string, without blanks, outer brackets or a hint of its likelihood.
std::string bare_condition(const Statement& statement) {
  std::span<const std::string> tokens(statement.tokens);
  const auto is_wrapped = [&] {
    return tokens.size() > 3 && tokens[1] == "(" && tokens.back() == ")" &&
           (tokens[0] == "if" || tokens[0] == "likely" || tokens[0] == "unlikely");
  };
  while (is_wrapped()) tokens = tokens.subspan(2, tokens.size() - 3);
  return fmt::format("{}", fmt::join(tokens, ""));
}

/// What an "if" that tests nothing but this variable finds if that holds an errno.
std::optional<bool> outcome_for_errno(const Statement& statement, std::string_view variable) {
  if (!is_if(statement) || variable.empty()) return std::nullopt;
  static constexpr auto kTests = std::to_array<std::pair<std::string_view, bool>>({
      {"{}", true},
      {"{}<0", true},
      {"{}<=0", true},
      {"{}!=0", true},
      {"IS_ERR({})", true},
      {"!{}", false},
      {"{}>0", false},
      {"{}>=0", false},
      {"{}==0", false},
      {"!IS_ERR({})", false},
  });
  const std::string condition = bare_condition(statement);
  for (const auto& [pattern, outcome] : kTests) {
    if (condition == fmt::format(fmt::runtime(pattern), variable)) return outcome;
  }
  return std::nullopt;
}

/// Whether it is like "ret = -EFAULT;" or "return -EFAULT;".
bool gives_errno(const Statement& statement) {
  const std::vector<std::string>& tokens = statement.tokens;
  const bool assigns = !assigned_by(statement).empty() && tokens.size() == 5;
  const bool returns = statement.kind == Kind::exit && tokens.size() == 4;
  return (assigns || returns) && tokens[tokens.size() - 3] == "-" &&
         tokens[tokens.size() - 2].starts_with('E');
}

/// The statement that an "if" controls, if it is the only one, of this kind, and gives an errno.
const Statement* sole_errno(const Body& body, const Statement& guard, Kind kind) {
  const auto is_controlled = [&](const Statement& each) {
    return each.parent && &body[*each.parent] == &guard;
  };
  if (!is_if(guard) || std::ranges::count_if(body, is_controlled) != 1) return nullptr;
  const Statement& only = *std::ranges::find_if(body, is_controlled);
  return only.kind == kind && gives_errno(only) ? &only : nullptr;
}

/// Follows one error through the text.
class ErrorFlow {
 public:
  ErrorFlow(const Body& body, std::string_view error) : body_(body), error_(error) {
    for (const Statement& each : body) {
      if (each.kind == Kind::exit) returned_.insert(each.tokens.begin(), each.tokens.end());
    }
    for (const Statement& each : body) {
      if (is_returned(assigned_by(each)) && !copied_by(each).empty())
        returned_.insert(copied_by(each));
    }
    for (const Statement& each : body) {
      const std::vector<std::string>& tokens = each.tokens;
      for (std::size_t index = 1; index + 1 < tokens.size(); ++index) {
        const bool is_lent = tokens[index - 1] == "&" && tokens[index + 1] != "->";
        const bool is_set_in_test = each.kind == Kind::condition && tokens[index + 1] == "=";
        if (is_lent || is_set_in_test) elusive_.insert(tokens[index]);
      }
    }
  }

  /// Visits each statement from `start` on, and goes past those for which `visit` is true.
  void walk(Cursor start, const std::function<bool(Cursor)>& visit) const {
    std::set<Cursor> seen;
    for (std::vector<Cursor> pending = {start}; !pending.empty();) {
      auto [index, holder] = pending.back();
      pending.pop_back();
      if (!seen.emplace(index, holder).second || !visit({index, holder})) continue;
      if (const std::optional<std::size_t> side = settled_side({index, holder})) {
        pending.emplace_back(*side, holder);
        continue;
      }
      const std::string_view target = assigned_by(body_[index]);
      const bool takes_it =
          yields_error(body_[index]) || (!holder.empty() && copied_by(body_[index]) == holder);
      if (target == holder) holder = "";
      if (takes_it && is_returned(target)) holder = target;
      for (const std::size_t next : body_[index].next) pending.emplace_back(next, holder);
    }
  }

  /// The states in which a statement can be reached from the function's start.
  [[nodiscard]] std::vector<Cursor> arrivals_at(const Statement& statement) const {
    std::vector<Cursor> arrivals;
    walk({0, ""}, [&](Cursor at) {
      if (&body_[at.first] == &statement) arrivals.push_back(at);
      return true;
    });
    return arrivals;
  }

  /// Whether every way from `start` returns the error.
  [[nodiscard]] bool is_certain(Cursor start) const {
    std::set<bool> outcomes;
    walk(start, [&](Cursor at) {
      const Statement& statement = body_[at.first];
      if (statement.kind == Kind::exit)
        outcomes.insert(yields_error(statement) || mentions(statement, at.second));
      return !outcomes.contains(false);
    });
    return outcomes == std::set{true};
  }

  /// Whether something in the text speaks for this condition having chosen the error.
  [[nodiscard]] bool may_choose(Cursor at) const {
    if (settled_side(at)) return false;
    const auto commits = [&](const Statement& each) {
      if (each.parent != at.first) return false;
      if (each.kind == Kind::condition) return only_fills_in(body_, each, error_);
      if (each.kind != Kind::plain) return mentions(each, error_) || !at.second.empty();
      // "error = -EBUSY; if (busy) goto out;" leaves the choice to the inner condition.
      const Cursor after{each.next.at(0), assigned_by(each)};
      return mentions(each, error_) &&
             !(body_[after.first].parent == at.first && surely_chooses(after));
    };
    const auto leads_there = [&](std::size_t side) { return is_certain({side, at.second}); };
    return std::ranges::any_of(body_, commits) ||
           std::ranges::any_of(body_[at.first].next, leads_there);
  }

  /// Whether the error is certain in a part that this condition controls, and not without it.
  [[nodiscard]] bool surely_chooses(Cursor at) const {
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

  /// The conditions that come first after this one. Adds to `calls` those on the way that give
  /// a result.
  [[nodiscard]] std::vector<Cursor> conditions_after(Cursor from,
                                                     std::vector<const Statement*>& calls) const {
    std::vector<Cursor> found;
    walk(from, [&](Cursor at) {
      const Statement& statement = body_[at.first];
      if (at == from) return true;
      if (statement.kind == Kind::condition) found.push_back(at);
      const bool gives_result = statement.kind == Kind::exit || is_returned(assigned_by(statement));
      if (gives_result && mentions(statement, "(")) calls.push_back(&statement);
      return statement.kind != Kind::condition;
    });
    return found;
  }

 private:
  /// Where "if (error)" and its like lead if the variable holds the error already.
  [[nodiscard]] std::optional<std::size_t> settled_side(Cursor at) const {
    const Statement& statement = body_[at.first];
    if (statement.next.size() != 2 || elusive_.contains(at.second)) return std::nullopt;
    const std::optional<bool> outcome = outcome_for_errno(statement, at.second);
    if (!outcome) return std::nullopt;
    return statement.next[*outcome ? 0 : 1];
  }

  [[nodiscard]] bool is_returned(std::string_view variable) const {
    return returned_.contains(variable);
  }

  [[nodiscard]] bool yields_error(const Statement& statement) const {
    return mentions(statement, error_) && !mentions(statement, "?");
  }

  const Body& body_;
  std::string_view error_;
  std::set<std::string_view> returned_;
  std::set<std::string_view> elusive_;  // Variables that can change without a plain assignment.
};

}  // namespace

bool mentions(const Statement& statement, std::string_view word) {
  // The kernel's other names for some errnos.
  static constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"EAGAIN", "EWOULDBLOCK"},
      {"EBADMSG", "EFSBADCRC"},
      {"EINVAL", "EWRONGFS"},
      {"ENODATA", "ENOATTR"},
      {"EUCLEAN", "EFSCORRUPTED"},
  });
  const auto has = [&](std::string_view token) {
    return std::ranges::count(statement.tokens, token) > 0;
  };
  return has(word) || std::ranges::any_of(kAliases, [&](const auto& alias) {
           return alias.first == word && has(alias.second);
         });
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

const Statement* choice_around(const Body& body, unsigned line, std::string_view error) {
  const auto own = std::ranges::find_if(body, [&](const Statement& each) {
    return each.first <= line && line <= each.last && each.parent && !assigned_by(each).empty();
  });
  if (own == body.end() || mentions(*own, error) || mentions(*own, "(")) return nullptr;
  const auto is_rival = [&](const Statement& each) {
    return each.parent == own->parent && assigned_by(each) == assigned_by(*own) &&
           mentions(each, error);
  };
  return std::ranges::any_of(body, is_rival) ? &body[*own->parent] : nullptr;
}

Guards ifs_of_assignment(const Body& body, unsigned line, std::string_view error) {
  const auto own = std::ranges::find_if(body, [&](const Statement& each) {
    return each.first <= line && line <= each.last && !assigned_by(each).empty();
  });
  if (own == body.end() || mentions(*own, "?")) return {};
  if (mentions(*own, "(") && !mentions(*own, error)) return {};
  const auto next = std::find_if(own + 1, body.end(), [&](const Statement& each) {
    return assigned_by(each) == assigned_by(*own);
  });
  Guards guards;
  for (const auto each : {own, next}) {
    if (each != body.end() && each->parent && is_if(body[*each->parent]))
      guards.push_back(&body[*each->parent]);
  }
  return guards;
}

bool may_choose(const Body& body, const Statement& guard, std::string_view error) {
  const ErrorFlow flow(body, error);
  return std::ranges::any_of(flow.arrivals_at(guard),
                             [&](Cursor at) { return flow.may_choose(at); });
}

bool only_forwards(const Body& body, const Statement& guard, std::string_view error) {
  if (!is_if(guard) || may_choose(body, guard, error)) return false;
  const ErrorFlow flow(body, error);
  return std::ranges::any_of(guard.tokens, [&](const std::string& token) {
    const auto assigns_it = [&](const Statement& each) { return assigned_by(each) == token; };
    const auto returns_it = [&](std::size_t side) { return flow.is_certain({side, token}); };
    return std::ranges::any_of(body, assigns_it) && std::ranges::any_of(guard.next, returns_it);
  });
}

bool only_replaces(const Body& body, const Statement& guard, std::string_view error) {
  const Statement* only = sole_errno(body, guard, Kind::plain);
  return only != nullptr && !mentions(*only, error);
}

bool only_returns_other(const Body& body, const Statement& guard, std::string_view error) {
  const Statement* only = sole_errno(body, guard, Kind::exit);
  return only != nullptr && !mentions(*only, error);
}

bool only_fills_in(const Body& body, const Statement& guard, std::string_view error) {
  const Statement* only = sole_errno(body, guard, Kind::plain);
  if (only == nullptr || !mentions(*only, error)) return false;
  const std::string variable(assigned_by(*only));
  const std::string condition = bare_condition(guard);
  if (condition != "!" + variable && condition != variable + "==0") return false;
  if (!guard.parent || !is_if(body[*guard.parent])) return false;
  return std::none_of(&body[*guard.parent], &guard,
                      [&](const Statement& each) { return mentions(each, variable); });
}

Guards choosers_from(const Body& body, const Statement& guard, std::string_view error,
                     const StatementTest& may_be_inlined) {
  if (may_choose(body, guard, error)) return {&guard};
  const ErrorFlow flow(body, error);
  std::set<const Statement*> next;
  std::set<const Statement*> further;
  std::vector<const Statement*> calls;
  std::vector<const Statement*> unused;
  for (const Cursor& arrival : flow.arrivals_at(guard)) {
    for (const Cursor& first : flow.conditions_after(arrival, calls)) {
      if (flow.surely_chooses(first)) {
        next.insert(&body[first.first]);
        continue;
      }
      if (flow.names_error(first.first)) next.insert({&guard, &body[first.first]});
      for (const Cursor& second : flow.conditions_after(first, unused)) {
        if (flow.surely_chooses(second)) further.insert(&body[second.first]);
      }
    }
  }
  if (next.empty()) return {&guard};
  next.merge(further);
  if (std::ranges::any_of(calls, [&](const Statement* call) { return may_be_inlined(*call); }))
    next.insert(&guard);
  return {next.begin(), next.end()};
}

bool fails_if_true(const Body& body, const Statement& guard, std::string_view error) {
  if (!is_if(guard)) return false;
  const ErrorFlow flow(body, error);
  const auto index = static_cast<std::size_t>(&guard - body.data());
  std::set<std::pair<bool, bool>> outcomes;  // Whether each side surely gives the error.
  flow.walk({0, ""}, [&](Cursor at) {
    if (at.first != index || guard.next.size() != 2) return true;
    outcomes.emplace(flow.is_certain({guard.next[0], at.second}),
                     flow.is_certain({guard.next[1], at.second}));
    return true;
  });
  if (outcomes.contains({false, true})) return false;
  if (outcomes.contains({true, false})) return true;
  // The text of a cleanup can be too much to follow. Then it is the side that leaves the way.
  std::size_t last = index + 1;
  while (last + 1 < body.size() && last + 1 != guard.next.back()) ++last;
  const bool has_else = body[guard.next.back()].parent == index;
  const auto names_it = [&](const Statement& each) {
    return each.parent == index && mentions(each, error);
  };
  const auto first_side = std::span(body).subspan(index + 1, last - index);
  return std::ranges::any_of(first_side, names_it) ||
         (!has_else && body[last].kind == Kind::jump && body[last].parent == index &&
          body[last].tokens[0] == "goto" && !mentions(body[guard.next.back()], error));
}

}  // namespace why

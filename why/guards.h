#pragma once
#include <functional>
#include <string_view>
#include <vector>

#include "why/statements.h"

// What a function's source text says where compiled code has blurred its conditions. The results
// point into `body`.
namespace why {

using Body = std::vector<Statement>;
using Guards = std::vector<const Statement*>;
using StatementTest = std::function<bool(const Statement&)>;

/// An errno counts under any of its names.
[[nodiscard]] bool mentions(const Statement& statement, std::string_view word);

/// The first condition that has a part on `line`, or null.
[[nodiscard]] const Statement* condition_at(const Body& body, unsigned line);

/// `guard`, and the "if"s just before and after it that lead to the same statement. A compiler may
/// have merged them into one condition.
[[nodiscard]] Guards twin_guards(const Body& body, const Statement& guard);

/// If `line` assigns to a variable that the next condition tests, that condition. Otherwise null.
[[nodiscard]] const Statement* test_after(const Body& body, unsigned line);

/// If `line` gives a variable another value where a sibling gives it `error`, as two cases of a
/// switch do, the condition above both. Otherwise null.
[[nodiscard]] const Statement* choice_around(const Body& body, unsigned line,
                                             std::string_view error);

/// The "if"s that a conditional move may stand for if it bears the line of a plain assignment,
/// likeliest first: the one above that, and the one above the next assignment to its variable.
[[nodiscard]] Guards ifs_of_assignment(const Body& body, unsigned line, std::string_view error);

/// The conditions that can have chosen `error`, such as "EINVAL", if `guard` was the last that the
/// code tested. That is mostly `guard` itself. But a compiler that knows how a later one will turn
/// out, having tested it earlier, leaves no branch for it. `may_be_inlined` tells of a statement's
/// call whether its code, and so the error, may lie in this function.
[[nodiscard]] Guards choosers_from(const Body& body, const Statement& guard, std::string_view error,
                                   const StatementTest& may_be_inlined);

/// Whether something in the text speaks for `guard` having chosen `error`.
[[nodiscard]] bool may_choose(const Body& body, const Statement& guard, std::string_view error);

/// Whether `guard` only tests a variable in order to return it, as "if (ret) goto out" does.
[[nodiscard]] bool only_forwards(const Body& body, const Statement& guard, std::string_view error);

/// Whether all that `guard` controls is the assignment of another errno than `error`.
[[nodiscard]] bool only_replaces(const Body& body, const Statement& guard, std::string_view error);

/// Whether all that `guard` controls is the return of another errno than `error`.
[[nodiscard]] bool only_returns_other(const Body& body, const Statement& guard,
                                      std::string_view error);

/// Whether `guard` is the inner "if" of "if (full) { if (!ret) ret = -EAGAIN; break; }", which
/// only spares a result from earlier work.
[[nodiscard]] bool only_fills_in(const Body& body, const Statement& guard, std::string_view error);

/// Whether the text shows that an "if" leads to `error` when its condition is true.
[[nodiscard]] bool fails_if_true(const Body& body, const Statement& guard, std::string_view error);

}  // namespace why

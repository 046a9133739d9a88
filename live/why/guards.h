#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What a function's source text says where compiled code has blurred its lines. Lines count from 1.
namespace live::why {

/// "if (CONDITION) STATEMENT;"
struct Guard {
  unsigned first = 0;
  unsigned last = 0;  // Of the condition.
  std::string condition;
  std::string statement;  // Without white space.
};

/// The guard at `line` and those that come just before and after it with the same statement, which
/// a compiler may have merged into one condition. Empty if no guard is there. The function's text
/// starts at `start`.
[[nodiscard]] std::vector<Guard> twin_guards(const std::vector<std::string>& source, unsigned start,
                                             unsigned line);

/// If `line` assigns to a variable that an "if" tests right after it, the line of that "if".
[[nodiscard]] std::optional<unsigned> test_after(const std::vector<std::string>& source,
                                                 unsigned line);

/// Whether `name` is one of the words of `text`.
[[nodiscard]] bool has_word(std::string_view text, std::string_view name);

}  // namespace live::why

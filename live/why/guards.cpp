#include "live/why/guards.h"

#include <algorithm>

#include "base/text.h"

namespace live::why {
namespace {

constexpr unsigned kLongestGuard = 12;  // In lines.

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::optional<Guard> guard_at(const std::vector<std::string>& source, unsigned line) {
  const std::string_view start = base::trim(source[line - 1]);
  if (!start.starts_with("if (") && !start.starts_with("if(")) return std::nullopt;
  Guard guard{.first = line};
  int depth = 0;
  for (unsigned number = line; number <= source.size() && number < line + kLongestGuard; ++number) {
    for (const char letter : source[number - 1]) {
      if (guard.last == 0) {
        guard.condition += letter;
        depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
        if (letter == ')' && depth == 0) guard.last = number;
      } else if (letter == ';') {
        return guard;
      } else if (std::isspace(static_cast<unsigned char>(letter)) == 0 && letter != '{') {
        guard.statement += letter;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

bool has_word(std::string_view text, std::string_view name) {
  for (std::size_t at = text.find(name); at != std::string_view::npos;
       at = text.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if ((at == 0 || !is_word_letter(text[at - 1])) &&
        (end == text.size() || !is_word_letter(text[end])))
      return true;
  }
  return false;
}

std::vector<Guard> twin_guards(const std::vector<std::string>& source, unsigned start,
                               unsigned line) {
  std::vector<Guard> run;
  bool has_line = false;
  for (unsigned number = std::max(start, 1U);
       number <= source.size() && !source[number - 1].starts_with('}'); ++number) {
    std::optional<Guard> guard = guard_at(source, number);
    if (!guard) continue;
    if (!run.empty() && run.back().statement != guard->statement) {
      if (has_line) break;
      run.clear();
    }
    has_line = has_line || (guard->first <= line && line <= guard->last);
    run.push_back(std::move(*guard));
  }
  return has_line ? run : std::vector<Guard>();
}

std::optional<unsigned> test_after(const std::vector<std::string>& source, unsigned line) {
  constexpr unsigned kReach = 8;
  if (line == 0 || line > source.size() || guard_at(source, line)) return std::nullopt;
  const std::string_view text = source[line - 1];
  const std::size_t end = text.find(" = ");
  if (end == std::string_view::npos || end == 0) return std::nullopt;
  const std::size_t begin = text.find_last_of(" \t*>.", end - 1) + 1;
  if (begin == end) return std::nullopt;
  for (unsigned number = line + 1; number <= source.size() && number <= line + kReach; ++number) {
    if (const std::optional<Guard> guard = guard_at(source, number)) {
      return has_word(guard->condition, text.substr(begin, end - begin)) ? std::optional(number)
                                                                         : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace live::why

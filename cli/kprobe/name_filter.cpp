#include "cli/kprobe/name_filter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"

namespace cli::kprobe {

NameFilter::NameFilter(std::string_view text) {
  for (const std::string_view alternative : base::split(text, '|')) {
    std::vector<Test>& tests = alternatives_.emplace_back();
    for (std::string_view glob : base::split(alternative, '&')) {
      const bool is_negated = base::trim(glob).starts_with('!');
      glob = base::trim(base::trim(glob).substr(is_negated ? 1 : 0));
      if (glob.empty() || glob.starts_with('(')) {
        throw UsageError(
            {.message = fmt::format("'{}' is not a filter", text),
             .hint = "join globs with & and |, without parentheses, as in 'vfs_* & !*at'"});
      }
      tests.push_back({std::string(glob), is_negated});
    }
  }
}

bool NameFilter::matches(std::string_view name) const {
  return std::ranges::any_of(alternatives_, [&](const std::vector<Test>& tests) {
    return std::ranges::all_of(tests, [&](const Test& test) {
      return base::glob_match(test.glob, name) != test.is_negated;
    });
  });
}

}  // namespace cli::kprobe

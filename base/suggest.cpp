#include "base/suggest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

namespace base {
namespace {

bool same_letter(unsigned char a, unsigned char b) {
  return std::tolower(a) == std::tolower(b);
}

/// Edits that turn `a` into `b`, where swapping two neighbours is one edit and case is free.
/// Any result above `limit` only says that they are further apart than that.
///
/// row[j] is the distance between the first i letters of `a` and the first j of `b`. It follows
/// from the row before, and for a swap from the one before that.
std::size_t distance(std::string_view a, std::string_view b, std::size_t limit) {
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > limit) return limit + 1;
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = same_letter(a[i - 1], b[j - 1]) ? 0 : 1;
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
    if (std::ranges::min(row) > limit) return limit + 1;
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view typed, const std::vector<std::string_view>& candidates) {
  constexpr std::size_t kMostEdits = 3;
  constexpr std::size_t kMostShown = 3;
  std::size_t limit = std::min((typed.size() + 1) / 3, kMostEdits);
  std::set<std::string_view> nearest;
  for (const std::string_view candidate : candidates) {
    const std::size_t edits = distance(typed, candidate, limit);
    if (edits > limit || candidate == typed) continue;
    if (edits < limit) nearest.clear();
    limit = edits;
    nearest.insert(candidate);
    if (nearest.size() > kMostShown) nearest.erase(std::prev(nearest.end()));
  }
  std::string names;
  for (const std::string_view name : nearest) {
    names += fmt::format("{}'{}'", names.empty() ? "" : " or ", name);
  }
  return names.empty() ? names : fmt::format("did you mean {}?", names);
}

std::string did_you_mean(std::string_view typed, const std::vector<std::string>& candidates) {
  return did_you_mean(typed, std::vector<std::string_view>(candidates.begin(), candidates.end()));
}

}  // namespace base

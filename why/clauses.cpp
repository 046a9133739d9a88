#include "why/clauses.h"

#include <algorithm>
#include <span>

#include "base/text.h"

namespace why {
namespace {

/// Macros and constants are in capitals, by custom.
bool is_lower_case_name(const std::string& token) {
  return base::is_identifier(token) &&
         std::ranges::any_of(token, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

bool share_any(const std::vector<std::string>& one, const std::vector<std::string>& other) {
  return std::ranges::find_first_of(one, other) != one.end();
}

}  // namespace

Clauses::Clauses(const Statement& condition) : condition_(condition) {
  const std::vector<std::string>& tokens = condition.tokens;
  if (tokens.size() < 4 || tokens[1] != "(") return;
  whole_ = {2, tokens.size() - 1};
  const bool is_hinted = tokens[2] == "likely" || tokens[2] == "unlikely";
  if (is_hinted && past_bracket(3) == whole_.end) {
    whole_ = {4, whole_.end - 1};
    is_in_macro_ = true;
  }
  clauses_ = {{whole_.begin}};
  for (std::size_t index = whole_.begin; index < whole_.end;) {
    if (tokens[index] == "?") {  // It binds less tightly.
      clauses_ = {whole_};
      return;
    }
    if (tokens[index] == "||") clauses_.push_back({index + 1});
    index = tokens[index] == "(" ? past_bracket(index) : index + 1;
    clauses_.back().end = index;
  }
}

std::size_t Clauses::past_bracket(std::size_t open) const {
  const std::vector<std::string>& tokens = condition_.tokens;
  int depth = 0;
  for (std::size_t index = open; index < tokens.size(); ++index) {
    if (tokens[index] == "(") ++depth;
    if (tokens[index] == ")") --depth;
    if (depth <= 0) return index + 1;
  }
  return tokens.size();
}

std::optional<std::size_t> Clauses::at(Position position) const {
  if (clauses_.empty() || is_in_macro_ || position.column == 0) return std::nullopt;
  if (position < condition_.positions.front() || position > condition_.positions.back()) return {};
  std::size_t clause = 0;
  while (clause + 1 < clauses_.size() && condition_.positions[clauses_[clause].end] <= position)
    ++clause;
  return clause;
}

bool Clauses::calls(std::size_t clause) const {
  for (std::size_t index = clauses_[clause].begin; index + 1 < clauses_[clause].end; ++index) {
    const std::string& token = condition_.tokens[index];
    if (is_lower_case_name(token) && token != "sizeof" && condition_.tokens[index + 1] == "(")
      return true;
  }
  return false;
}

/// Of a clause without a branch that lies between `ours` and `other`: plain tests of two members
/// become one, as in "a->x || a->y", before any call is inlined.
bool Clauses::is_merged_elsewhere(std::size_t clause, std::size_t ours, std::size_t other,
                                  const std::set<std::size_t>& branched) const {
  if (other >= clauses_.size() || !branched.contains(other)) return false;
  return calls(ours) && !calls(clause) && !calls(other) &&
         !share_any(variables(clauses_[clause]), variables(clauses_[ours]));
}

/// Those within whose own text an input stands, or of whose variables it takes one.
std::set<std::size_t> Clauses::clauses_feeding(const Branch& branch) const {
  std::set<std::size_t> feeding;
  for (const Position& input : branch.inputs) {
    const std::optional<std::size_t> clause = at(input);
    if (clause && condition_.positions[clauses_[*clause].begin] <= input) feeding.insert(*clause);
  }
  for (std::size_t clause = 0; clause < clauses_.size(); ++clause) {
    if (std::ranges::any_of(variables(clauses_[clause]), branch.reads)) feeding.insert(clause);
  }
  return feeding;
}

/// gcc may merge simple clauses and then split them again, into branches of one position. If there
/// are as many of these as clauses, their inputs may tell which is which.
std::optional<std::size_t> Clauses::one_for_each(const std::vector<Branch>& branches,
                                                 std::size_t which, std::size_t first,
                                                 std::size_t last) const {
  const auto tokens =
      std::span(condition_.tokens).first(clauses_[last].end).subspan(clauses_[first].begin);
  const auto is_inside = [&](const Branch& each) {
    return first <= at(each.position) && at(each.position) <= last;
  };
  const auto count = static_cast<std::ptrdiff_t>(last - first + 1);
  if (std::ranges::count(tokens, "&&") > 0 || std::ranges::count(tokens, "||") != count - 1 ||
      std::ranges::count_if(branches, is_inside) != count) {
    return std::nullopt;
  }
  std::set<std::size_t> left;
  for (std::size_t clause = first; clause <= last; ++clause) {
    if (calls(clause)) return std::nullopt;
    left.insert(clause);
  }
  for (const Branch& each : branches) {
    const std::set<std::size_t> feeding = clauses_feeding(each);
    if (!is_inside(each) || feeding.size() != 1) continue;
    if (&each == &branches[which]) return *feeding.begin();
    left.erase(*feeding.begin());
  }
  return left.size() == 1 ? std::optional(*left.begin()) : std::nullopt;
}

Clauses::Span Clauses::tested(const std::vector<Branch>& branches, std::size_t which) const {
  std::set<std::size_t> branched;
  for (const Branch& each : branches) branched.insert(*at(each.position));
  std::set<std::size_t> own = {*at(branches[which].position)};
  for (const Position& input : branches[which].inputs) {
    if (const std::optional<std::size_t> clause = at(input)) own.insert(*clause);
  }
  std::size_t first = *own.begin();
  std::size_t last = *own.rbegin();
  while (first > 0 && !branched.contains(first - 1) &&
         !is_merged_elsewhere(first - 1, first, first - 2, branched)) {
    --first;
  }
  while (last + 1 < clauses_.size() && !branched.contains(last + 1) &&
         !is_merged_elsewhere(last + 1, last, last + 2, branched)) {
    ++last;
  }
  if (const auto only = first < last ? one_for_each(branches, which, first, last) : std::nullopt)
    return clauses_[*only];
  return {clauses_[first].begin, clauses_[last].end};
}

std::vector<std::string> Clauses::variables(Span span) const {
  const std::vector<std::string>& tokens = condition_.tokens;
  std::vector<std::string> names;
  for (std::size_t index = span.begin; index < span.end;) {
    if (tokens[index] == "sizeof") {
      index = past_bracket(index + 1);
      continue;
    }
    const bool is_member = tokens[index - 1] == "." || tokens[index - 1] == "->";
    std::string name = tokens[index++];
    if (is_member || !is_lower_case_name(name) || name == "true" || name == "false") continue;
    for (; index + 1 < span.end && (tokens[index] == "." || tokens[index] == "->"); index += 2)
      name += tokens[index] + tokens[index + 1];
    if (tokens[index] != "(" && tokens[index] != "[" && std::ranges::count(names, name) == 0)
      names.push_back(std::move(name));
  }
  return names;
}

}  // namespace why

#include "live/why/lines.h"

#include <algorithm>

#include "base/text.h"

namespace live::why {
namespace {

/// The variables whose registers lead to the flags that the node at `place` looks at.
std::vector<std::string_view> tested_variables(const Function& function, Place place) {
  const std::vector<Node>& nodes = function.code.nodes;
  std::vector<std::string_view> names;
  std::optional<std::vector<unsigned>> wanted;  // Registers; nothing until the comparison is found.
  while (nodes[place].previous.size() == 1 && nodes[place].flow != elf::Flow::call &&
         !(wanted && wanted->empty())) {
    place = nodes[place].previous[0];
    const Node& node = nodes[place];
    const auto is_written = [&](unsigned number) {
      return std::ranges::count(node.written, number) > 0;
    };
    if (wanted ? std::erase_if(*wanted, is_written) == 0 : !node.writes_flags) continue;
    if (!wanted) wanted.emplace();
    for (const unsigned number : node.read) {
      const std::size_t before = names.size();
      for (const dwarf::Die& scope : dwarf::scopes_at(function.die, node.address)) {
        for (const dwarf::Die& variable : dwarf::variables_in(scope)) {
          const auto location = dwarf::location_at(variable, DW_AT_location, {node.address});
          const bool is_there = location && location->expression.size() == 1 &&
                                location->expression[0].code == DW_OP_reg0 + number;
          if (is_there && !variable.name().empty()) names.push_back(variable.name());
        }
      }
      if (names.size() == before) wanted->push_back(number);
    }
  }
  return names;
}

}  // namespace

/// Innermost first.
const std::vector<Lines::Frame>& Lines::frames_at(const dwarf::Die& function,
                                                  std::uint64_t address) {
  const auto [known, is_new] = frames_.try_emplace(address);
  if (!is_new) return known->second;
  dwarf::Lines& lines = search_.target.debug_info()->lines();
  const dwarf::Row* row = lines.row_at(function.unit(), address);
  Frame frame{.file = row != nullptr ? row->file : nullptr, .line = row != nullptr ? row->line : 0};
  const dwarf::Scopes scopes = dwarf::scopes_at(function, address);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!dwarf::is_function(*scope)) continue;
    frame.function = *scope;
    if (frame.file != nullptr && frame.line != 0) known->second.push_back(frame);
    frame = {.file = lines.file_of(*scope, DW_AT_call_file),
             .line = static_cast<unsigned>(scope->number(DW_AT_call_line).value_or(0))};
  }
  return known->second;
}

const std::vector<std::string>& Lines::source_of(const Frame& frame) {
  const auto [known, is_new] = sources_.try_emplace(frame.file);
  try {
    if (is_new) known->second = read_source(*frame.file, frame.function.unit(), search_, {}).lines;
  } catch (const base::Error& error) {
    if (!std::exchange(has_warned_, true)) search_.warnings.push_back(error.diagnostic());
  }
  return known->second;
}

bool Lines::mentions(const Frame& frame, std::string_view word) {
  const std::vector<std::string>& source = source_of(frame);
  const unsigned first = std::min(frame.function.declared_line(), frame.line);
  for (std::size_t index = first; index < source.size() && !source[index].starts_with('}');
       ++index) {
    const bool is_comment = base::trim(source[index]).starts_with("* ");
    if (!is_comment && source[index].find(word) != std::string::npos) return true;
  }
  return false;
}

Line Lines::line_of(const Frame& frame, unsigned number) {
  const std::vector<std::string>& source = source_of(frame);
  return {frame.file->path, number, std::string(frame.function.name()),
          number <= source.size() ? std::string(base::trim(source[number - 1])) : ""};
}

Line Lines::at(const Function& function, Place place) {
  const std::uint64_t address = function.code.nodes[place].address;
  const std::vector<Frame>& frames = frames_at(function.die, address);
  if (frames.empty()) return {.file = search_.target.describe(address), .function = function.name};
  const auto frame = std::find_if(frames.begin(), frames.end() - 1, [](const Frame& each) {
    return !each.file->path.ends_with(".h");
  });
  return line_of(*frame, frame->line);
}

bool Lines::has_branch(const Function& function, const Frame& frame, const Guard& guard) {
  const auto is_guard = [&](const Frame& each) {
    return each.function == frame.function && guard.first <= each.line && each.line <= guard.last;
  };
  return std::ranges::any_of(function.code.nodes, [&](const Node& node) {
    return node.condition && std::ranges::any_of(frames_at(function.die, node.address), is_guard);
  });
}

/// gcc turns "if (a) return -E; if (b) return -E;" into "if (a || b)", and gives all of its
/// branches one of the two lines. The variables that a branch tests can still tell.
std::vector<unsigned> Lines::merged_lines(const Function& function, Place place,
                                          const Frame& frame) {
  std::vector<Guard> guards =
      twin_guards(source_of(frame), frame.function.declared_line(), frame.line);
  const auto own =
      std::ranges::find_if(guards, [&](const Guard& each) { return frame.line <= each.last; });
  if (own == guards.end()) return {frame.line};
  const auto was_absorbed = [&](const Guard& guard) {
    const auto is_marked = [&](const elf::Range& range) {
      return std::ranges::any_of(
          search_.target.debug_info()->lines().rows(function.die.unit(), range),
          [&](const dwarf::Row& row) { return row.file == frame.file && row.line == guard.first; });
    };
    return !has_branch(function, frame, guard) &&
           std::ranges::any_of(function.die.ranges(), is_marked);
  };
  const auto first =
      std::find_if_not(std::make_reverse_iterator(own), guards.rend(), was_absorbed).base();
  const auto last = std::find_if_not(own + 1, guards.end(), was_absorbed);
  const std::vector<std::string_view> tested =
      last - first > 1 ? tested_variables(function, place) : std::vector<std::string_view>();
  std::vector<unsigned> all;
  std::vector<unsigned> fitting;
  for (auto guard = first; guard != last; ++guard) {
    all.push_back(guard == own ? frame.line : guard->first);
    const auto is_in_condition = [&](std::string_view name) {
      return has_word(guard->condition, name);
    };
    if (std::ranges::any_of(tested, is_in_condition)) fitting.push_back(all.back());
  }
  return fitting.empty() ? all : fitting;
}

std::vector<Line> Lines::of_decision(const Function& function, Place place, std::string_view word) {
  const Node& node = function.code.nodes[place];
  const std::vector<Frame>& frames = frames_at(function.die, node.address);
  if (node.calls() || frames.empty() || word.empty()) return {at(function, place)};
  const auto frame =
      std::ranges::find_if(frames, [&](const Frame& each) { return mentions(each, word); });
  if (frame == frames.end()) return {at(function, place)};
  // A branch within an inlined helper can stand for the caller's test of that helper's result.
  if (const auto test =
          frame != frames.begin() ? test_after(source_of(*frame), frame->line) : std::nullopt) {
    return {line_of(*frame, *test)};
  }
  std::vector<Line> lines;
  for (const unsigned number : merged_lines(function, place, *frame))
    lines.push_back(line_of(*frame, number));
  return lines;
}

}  // namespace live::why

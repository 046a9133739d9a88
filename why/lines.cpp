#include "why/lines.h"

#include <algorithm>

#include "base/text.h"

namespace why {
namespace {

/// The variables whose registers lead to the flags that the node at `place` looks at.
std::vector<std::string_view> tested_variables(const FollowedFunction& function, Place place) {
  const std::vector<Node>& nodes = function.code.nodes;
  std::vector<std::string_view> names;
  std::optional<std::vector<unsigned>> wanted;  // Registers; nothing until the comparison is found.
  while (nodes[place].previous.size() == 1 && nodes[place].flow != arch::Flow::call &&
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
const std::vector<Lines::InlineFrame>& Lines::frames_at(const dwarf::Die& function,
                                                        std::uint64_t address) {
  const auto [known, is_new] = frames_.try_emplace(address);
  if (!is_new) return known->second;
  dwarf::Lines& lines = search_.target.debug_info()->lines();
  const dwarf::Row* row = lines.row_at(function.unit(), address);
  InlineFrame frame{.file = row != nullptr ? row->file : nullptr,
                    .line = row != nullptr ? row->line : 0};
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

const std::vector<std::string>& Lines::source_of(const InlineFrame& frame) {
  const auto [known, is_new] = sources_.try_emplace(frame.file);
  try {
    if (is_new) known->second = read_source(*frame.file, frame.function.unit(), search_, {}).lines;
  } catch (const base::Error& error) {
    if (!std::exchange(has_warned_, true)) search_.warnings.push_back(error.diagnostic());
  }
  return known->second;
}

const Body& Lines::body_of(const InlineFrame& frame) {
  const unsigned start = frame.function.declared_line();
  const auto [known, is_new] = bodies_.try_emplace({frame.file, start});
  if (is_new) known->second = statements_of(source_of(frame), start);
  return known->second;
}

Line Lines::line_of(const InlineFrame& frame, unsigned number) {
  const std::vector<std::string>& source = source_of(frame);
  const Statement* condition = condition_at(body_of(frame), number);
  Line line{frame.file->path, condition != nullptr ? condition->first : number,
            std::string(frame.function.name())};
  const unsigned last = condition != nullptr ? condition->last : number;
  for (unsigned each = line.number; each <= last && each <= source.size(); ++each)
    line.text.append(line.text.empty() ? "" : " ").append(base::trim(source[each - 1]));
  return line;
}

Line Lines::at(const FollowedFunction& function, Place place) {
  const std::uint64_t address = function.code.nodes[place].address;
  const std::vector<InlineFrame>& frames = frames_at(function.die, address);
  if (frames.empty()) return {.file = search_.target.describe(address), .function = function.name};
  const auto frame = std::find_if(frames.begin(), frames.end() - 1, [](const InlineFrame& each) {
    return !each.file->path.ends_with(".h");
  });
  return line_of(*frame, frame->line);
}

bool Lines::has_branch(const FollowedFunction& function, const InlineFrame& frame,
                       const Statement& guard) {
  const auto is_guard = [&](const InlineFrame& each) {
    return each.function == frame.function && guard.first <= each.line && each.line <= guard.last;
  };
  return std::ranges::any_of(function.code.nodes, [&](const Node& node) {
    return node.condition && std::ranges::any_of(frames_at(function.die, node.address), is_guard);
  });
}

/// gcc turns "if (a) return -E; if (b) return -E;" into "if (a || b)", and gives all of its
/// branches one of the two lines. The variables that a branch tests can still tell.
Guards Lines::merged_guards(const FollowedFunction& function, Place place, const InlineFrame& frame,
                            const Statement& own) {
  const auto was_absorbed = [&](const Statement* guard) {
    const auto is_marked = [&](const elf::Range& range) {
      return std::ranges::any_of(
          search_.target.debug_info()->lines().rows(function.die.unit(), range),
          [&](const dwarf::Row& row) {
            return row.file == frame.file && row.line == guard->first;
          });
    };
    return !has_branch(function, frame, *guard) &&
           std::ranges::any_of(function.die.ranges(), is_marked);
  };
  const Guards twins = twin_guards(body_of(frame), own);
  const auto middle = std::ranges::find(twins, &own);
  Guards all(
      std::find_if_not(std::make_reverse_iterator(middle), twins.rend(), was_absorbed).base(),
      std::find_if_not(middle + 1, twins.end(), was_absorbed));
  if (all.size() == 1) return all;
  const std::vector<std::string_view> tested = tested_variables(function, place);
  Guards fitting = all;
  std::erase_if(fitting, [&](const Statement* guard) {
    return std::ranges::none_of(tested,
                                [&](std::string_view name) { return mentions(*guard, name); });
  });
  return fitting.empty() ? all : fitting;
}

const Lines::InlineFrame* Lines::frame_mentioning(const FollowedFunction& function, Place place,
                                                  std::string_view word) {
  if (word.empty()) return nullptr;
  for (const InlineFrame& frame : frames_at(function.die, function.code.nodes[place].address)) {
    const auto has_word = [&](const Statement& statement) { return mentions(statement, word); };
    if (std::ranges::any_of(body_of(frame), has_word)) return &frame;
  }
  return nullptr;
}

Line Lines::start_of(const FollowedFunction& function) {
  const auto [file, line] = search_.target.debug_info()->lines().declaration_of(function.die);
  if (file == nullptr) return at(function, function.code.entry);
  return line_of({function.die, file, line}, line);
}

Line Lines::of_constant(const FollowedFunction& function, Place place, std::string_view word) {
  const InlineFrame* frame = frame_mentioning(function, place, word);
  if (frame == nullptr) return at(function, place);
  std::vector<unsigned> numbers;
  for (const Statement& statement : body_of(*frame)) {
    if (mentions(statement, word)) numbers.push_back(statement.first);
  }
  return line_of(*frame, numbers.size() == 1 ? numbers[0] : frame->line);
}

std::vector<Line> Lines::behind_table(const FollowedFunction& function, Place place,
                                      std::string_view word) {
  const InlineFrame* frame = frame_mentioning(function, place, word);
  if (frame == nullptr || condition_at(body_of(*frame), frame->line) == nullptr) return {};
  const Body& body = body_of(*frame);
  std::vector<Line> lines;
  for (const Statement& statement : body) {
    if (statement.parent && mentions(statement, word))
      lines.push_back(line_of(*frame, body[*statement.parent].first));
  }
  // The load may bear the line of the switch itself.
  if (std::ranges::count(lines, at(function, place)) > 0) return {};
  return lines;
}

std::vector<Line> Lines::of_decision(const FollowedFunction& function, Place place,
                                     std::string_view word) {
  const Node& node = function.code.nodes[place];
  const InlineFrame* frame = node.calls() ? nullptr : frame_mentioning(function, place, word);
  if (frame == nullptr) return {at(function, place)};
  const Body& body = body_of(*frame);
  const Statement* own = condition_at(body, frame->line);
  // A branch within an assignment, or within its inlined call, stands for the test of its result.
  const Statement* test = node.condition ? test_after(body, frame->line) : nullptr;
  if (own == nullptr && test == nullptr) return {line_of(*frame, frame->line)};
  Guards guards = own != nullptr ? merged_guards(function, place, *frame, *own) : Guards{test};
  if (guards.size() == 1) guards = choosers_from(body, *guards.front(), word);
  std::vector<Line> lines;
  for (const Statement* guard : guards) lines.push_back(line_of(*frame, guard->first));
  return lines;
}

}  // namespace why

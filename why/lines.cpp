#include "why/lines.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "elf/symbols.h"
#include "why/variables.h"

namespace why {
namespace {

/// The variables that a register holds just before a node.
std::vector<std::string_view> variables_in_register(const FollowedFunction& function,
                                                    const Node& node, unsigned number) {
  std::vector<std::string_view> names;
  for (const dwarf::Die& scope : dwarf::scopes_at(function.die, node.address)) {
    for (const dwarf::Die& variable : dwarf::variables_in(scope)) {
      const auto location = dwarf::location_at(variable, DW_AT_location, {node.address});
      const bool is_there = location && location->expression.size() == 1 &&
                            location->expression[0].code == DW_OP_reg0 + number;
      if (is_there && !variable.name().empty()) names.push_back(variable.name());
    }
  }
  return names;
}

/// What leads to the outcome of a condition, back to the variables that it starts from.
struct Inputs {
  std::vector<Place> places;   // Last first.
  std::size_t since_fork = 0;  // So many come after the branch before, and serve only this one.
  std::vector<std::string_view> variables;
};

Inputs inputs_of(const FollowedFunction& function, Place place) {
  const std::vector<Node>& nodes = function.code.nodes;
  Inputs inputs;
  std::vector<unsigned> wanted;  // Registers.
  const auto take = [&](const Node& node) {
    for (const unsigned number : node.read) {
      const std::vector<std::string_view> names = variables_in_register(function, node, number);
      if (names.empty()) wanted.push_back(number);
      std::ranges::copy(names, std::back_inserter(inputs.variables));
    }
  };
  bool is_past_fork = false;
  bool wants_flags = !nodes[place].own_test;
  if (!wants_flags) take(nodes[place]);
  while (nodes[place].previous.size() == 1 && nodes[place].flow != arch::Flow::call &&
         (wants_flags || !wanted.empty())) {
    place = nodes[place].previous[0];
    const Node& node = nodes[place];
    if (node.next.size() > 1) is_past_fork = true;
    const auto is_written = [&](unsigned number) {
      return std::ranges::count(node.written, number) > 0;
    };
    const bool gives_flags = wants_flags && node.writes_flags;
    if (std::erase_if(wanted, is_written) == 0 && !gives_flags) continue;
    if (gives_flags) wants_flags = false;
    // These take the flags of an earlier comparison.
    for (const arch::Effect& effect : node.effects) {
      using enum arch::Effect::Kind;
      if (effect.kind == compare_if || effect.kind == from_flags) wants_flags = true;
    }
    inputs.places.push_back(place);
    if (!is_past_fork) ++inputs.since_fork;
    take(node);
  }
  return inputs;
}

}  // namespace

bool is_own_part(const dwarf::Die& inlined, const dwarf::Die& outer) {
  return inlined.origin() == outer.origin() &&
         inlined.number(DW_AT_call_line) == inlined.declared_line();
}

/// Innermost first.
const std::vector<Lines::InlineFrame>& Lines::frames_at(const dwarf::Die& function,
                                                        std::uint64_t address) {
  const auto [known, is_new] = frames_.try_emplace(address);
  if (!is_new) return known->second;
  dwarf::Lines& lines = search_.target.debug_info()->lines();
  const dwarf::Row* row = lines.row_at(function.unit(), address);
  InlineFrame frame{.file = row != nullptr ? row->file : nullptr,
                    .line = row != nullptr ? row->line : 0,
                    .column = row != nullptr ? row->column : 0};
  const dwarf::Scopes scopes = dwarf::scopes_at(function, address);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!dwarf::is_function(*scope)) continue;
    // gcc splits a function in two and may then inline the second part back into the first.
    const auto outer = std::find_if(std::next(scope), scopes.rend(), dwarf::is_function);
    if (outer != scopes.rend() && is_own_part(*scope, *outer)) continue;
    frame.function = *scope;
    if (frame.file != nullptr && frame.line != 0) known->second.push_back(frame);
    frame = {.file = lines.file_of(*scope, DW_AT_call_file),
             .line = static_cast<unsigned>(scope->number(DW_AT_call_line).value_or(0)),
             .column = static_cast<unsigned>(scope->number(DW_AT_call_column).value_or(0))};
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

const Lines::InlineFrame* Lines::own_frame(const FollowedFunction& function, Place place) {
  const Node& node = function.code.nodes[place];
  std::span<const InlineFrame> frames = frames_at(function.die, node.address);
  if (frames.empty()) return nullptr;
  // gcc may inline a function's first test, which then calls the rest from no line of its own.
  if (frames.size() > 1 && frames[0].function.name() == elf::source_name(node.callee_name))
    frames = frames.subspan(1);
  return &*std::find_if(frames.begin(), frames.end() - 1,
                        [](const InlineFrame& each) { return !each.file->path.ends_with(".h"); });
}

Line Lines::at(const FollowedFunction& function, Place place) {
  if (const InlineFrame* frame = own_frame(function, place)) return line_of(*frame, frame->line);
  return {.file = search_.target.describe(function.code.nodes[place].address),
          .function = function.name};
}

/// If the line of `own` tests nothing, and calls an inlined function whose source is missing, the
/// frame of that. Otherwise null.
const Lines::InlineFrame* Lines::unread_frame(const FollowedFunction& function, Place place,
                                              const InlineFrame& own) {
  if (&own == frames_at(function.die, function.code.nodes[place].address).data()) return nullptr;
  const Body& body = body_of(own);
  const bool tests =
      condition_at(body, own.line) != nullptr || test_after(body, own.line) != nullptr;
  const InlineFrame* inner = std::prev(&own);
  return !body.empty() && !tests && source_of(*inner).empty() ? inner : nullptr;
}

/// A macro may hide the error's name, and then it is the frame of at(), if that is a condition.
const Lines::InlineFrame* Lines::deciding_frame(const FollowedFunction& function, Place place,
                                                std::string_view word) {
  const Node& node = function.code.nodes[place];
  if (node.calls() && !node.condition) return nullptr;
  const InlineFrame* own = node.condition ? own_frame(function, place) : nullptr;
  if (own == nullptr) return frame_mentioning(function, place, word);
  if (const InlineFrame* frame = unread_frame(function, place, *own)) return frame;
  if (const InlineFrame* frame = frame_mentioning(function, place, word)) return frame;
  return condition_at(body_of(*own), own->line) != nullptr ? own : nullptr;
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

/// Whether the statement's result comes from an instruction that calls the first function it names.
bool Lines::has_plain_call(const FollowedFunction& function, const InlineFrame& frame,
                           const Statement& statement) {
  const auto bracket = std::ranges::find(statement.tokens, "(");
  if (bracket == statement.tokens.begin()) return false;
  return std::ranges::any_of(function.code.nodes, [&](const Node& node) {
    if (!node.calls() || node.callee_name != *std::prev(bracket)) return false;
    const std::vector<InlineFrame>& frames = frames_at(function.die, node.address);
    return !frames.empty() && frames[0].function == frame.function &&
           statement.first <= frames[0].line && frames[0].line <= statement.last;
  });
}

/// Whether the node is of an inlined function that the frame's line calls by its name.
bool Lines::is_in_named_call(const FollowedFunction& function, Place place,
                             const InlineFrame& frame) {
  const std::vector<InlineFrame>& frames =
      frames_at(function.die, function.code.nodes[place].address);
  const auto own = std::ranges::find(frames, frame.function, &InlineFrame::function);
  return own != frames.begin() && std::ranges::any_of(body_of(frame), [&](const Statement& each) {
           return each.first <= frame.line && frame.line <= each.last &&
                  mentions(each, std::prev(own)->function.name());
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
  const std::vector<std::string_view> tested = inputs_of(function, place).variables;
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

Lines::Part Lines::part_of(const FollowedFunction& function, Place place, std::string_view word) {
  const InlineFrame* frame = word.empty() ? nullptr : deciding_frame(function, place, word);
  if (frame == nullptr) return Part::unknown;
  const Body& body = body_of(*frame);
  const Guards named = guards_of(function, place, *frame, word);
  if (named.size() == 1 && only_fills_in(body, *named.front(), word)) return Part::fills_in;
  const Statement* guard = condition_at(body, frame->line);
  if (guard == nullptr) guard = test_after(body, frame->line);
  if (guard == nullptr) return Part::unknown;
  if (only_forwards(body, *guard, word)) return Part::forwards;
  // A macro may hide the error's name.
  if (frame_mentioning(function, place, word) == nullptr) return Part::unknown;
  if (only_replaces(body, *guard, word)) return Part::none;
  if (may_choose(body, *guard, word))
    return only_returns_other(body, *guard, word) ? Part::lets_pass : Part::may_choose;
  return named != Guards{guard} ? Part::unknown : Part::none;
}

bool Lines::is_forwarding(const FollowedFunction& function, Place place, std::string_view word) {
  const InlineFrame* frame = word.empty() ? nullptr : deciding_frame(function, place, word);
  const Guards guards = frame != nullptr ? guards_of(function, place, *frame, word) : Guards();
  return guards.size() == 1 && only_forwards(body_of(*frame), *guards.front(), word);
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

/// The conditions of the frame's function that the node may stand for.
Guards Lines::guards_of(const FollowedFunction& function, Place place, const InlineFrame& frame,
                        std::string_view word) {
  const Body& body = body_of(frame);
  const Statement* own = condition_at(body, frame.line);
  // A conditional move may bear the line of the value that it did not take.
  if (const Statement* choice = own == nullptr ? choice_around(body, frame.line, word) : nullptr)
    return {choice};
  const Node& node = function.code.nodes[place];
  if (own == nullptr && node.condition && node.flow != arch::Flow::branch) {
    for (const Statement* guard : ifs_of_assignment(body, frame.line, word)) {
      if (!has_branch(function, frame, *guard)) return {guard};
    }
  }
  // A branch within an assignment, or within its inlined call, stands for the test of its result.
  const Statement* test = node.condition ? test_after(body, frame.line) : nullptr;
  if (own == nullptr && test == nullptr) return {};
  Guards guards = own != nullptr ? merged_guards(function, place, frame, *own) : Guards{test};
  // A twin such as "if (error) goto out" only forwards some other error.
  const auto cannot_choose = [&](const Statement* each) { return !may_choose(body, *each, word); };
  if (!std::ranges::all_of(guards, cannot_choose)) std::erase_if(guards, cannot_choose);
  if (guards.size() != 1) return guards;
  guards = choosers_from(body, *guards.front(), word, [&](const Statement& statement) {
    return !has_plain_call(function, frame, statement);
  });
  if (own == nullptr && guards == Guards{test} && only_forwards(body, *test, word) &&
      !is_in_named_call(function, place, frame)) {
    return {};  // The assignment has made the error itself, in a macro.
  }
  return guards;
}

std::vector<Line> Lines::of_decision(const FollowedFunction& function, Place place,
                                     std::string_view word) {
  const InlineFrame* frame = deciding_frame(function, place, word);
  if (frame == nullptr) return {at(function, place)};
  std::vector<Line> lines;
  for (const Statement* guard : guards_of(function, place, *frame, word))
    lines.push_back(line_of(*frame, guard->first));
  return lines.empty() ? std::vector{line_of(*frame, frame->line)} : lines;
}

/// Where a node stands in the frame's function, if it is one of this copy of that.
std::optional<Position> Lines::position_in(const FollowedFunction& function, Place place,
                                           const InlineFrame& frame) {
  for (const InlineFrame& each : frames_at(function.die, function.code.nodes[place].address)) {
    if (each.function == frame.function) return Position{each.line, each.column};
  }
  return std::nullopt;
}

/// Line::text has the condition's lines without their indentation, and a blank between them.
std::size_t Lines::offset_in_text(const InlineFrame& frame, const Statement& condition,
                                  Position position) {
  const std::vector<std::string>& source = source_of(frame);
  std::size_t offset = 0;
  for (unsigned line = condition.first; line < position.line; ++line)
    offset += base::trim(source[line - 1]).size() + 1;
  const std::string& own = source[position.line - 1];
  return offset + position.column - 1 - (base::trim(own).data() - own.data());
}

std::optional<Clause> Lines::clause_at(const FollowedFunction& function, Place place,
                                       std::string_view word) {
  const InlineFrame* frame = deciding_frame(function, place, word);
  const Guards guards = frame != nullptr ? guards_of(function, place, *frame, word) : Guards();
  if (guards.size() != 1) return std::nullopt;
  const Statement& guard = *guards.front();
  const Clauses clauses(guard);
  Clause clause{.variables = clauses.variables(clauses.whole()),
                .line = guard.first,
                .function = frame->function};
  clause.own_variables = clause.variables;
  if (clauses.whole().end == 0 || !fails_if_true(body_of(*frame), guard, word)) return clause;

  std::vector<Clauses::Branch> branches;
  std::optional<std::size_t> own;
  for (Place each = 0; each < function.code.nodes.size(); ++each) {
    const auto position =
        function.code.nodes[each].condition ? position_in(function, each, *frame) : std::nullopt;
    if (!position || !clauses.at(*position)) continue;
    if (each == place) own = branches.size();
    Clauses::Branch& branch = branches.emplace_back(Clauses::Branch{*position});
    const Inputs inputs = inputs_of(function, each);
    for (const Place input : std::span(inputs.places).first(inputs.since_fork)) {
      if (const auto other = position_in(function, input, *frame)) branch.inputs.push_back(*other);
    }
    std::vector<Place> readers(
        inputs.places.begin(),
        inputs.places.begin() + static_cast<std::ptrdiff_t>(inputs.since_fork));
    readers.push_back(each);
    branch.reads = [&function, &clause, readers](const std::string& name) {
      return std::ranges::any_of(
          readers, [&](Place reader) { return reads_variable(function, reader, clause, name); });
    };
  }
  const Clauses::Span span = own ? clauses.tested(branches, *own) : clauses.whole();
  clause.offset = offset_in_text(*frame, guard, guard.positions[span.begin]);
  const std::size_t end = offset_in_text(*frame, guard, guard.positions[span.end - 1]) +
                          guard.tokens[span.end - 1].size();
  clause.text = line_of(*frame, guard.first).text.substr(clause.offset, end - clause.offset);
  clause.own_variables = clauses.variables(span);
  return clause;
}

std::optional<Line> Lines::inlined_into(const FollowedFunction& function, Place place,
                                        const Line& line) {
  const std::vector<InlineFrame>& frames =
      frames_at(function.die, function.code.nodes[place].address);
  for (std::size_t index = 1; index < frames.size(); ++index) {
    const InlineFrame& inner = frames[index - 1];
    if (line_of(frames[index], frames[index].line) != line) continue;
    const bool is_condition = condition_at(body_of(inner), inner.line) != nullptr;
    if (is_condition && !inner.file->path.ends_with(".h")) return line_of(inner, inner.line);
  }
  return std::nullopt;
}

std::vector<std::string> Lines::way_to(const FollowedFunction& function, Place place,
                                       const Line& line) {
  const std::vector<InlineFrame>& frames =
      frames_at(function.die, function.code.nodes[place].address);
  std::vector<std::string> names;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (frame->function != function.die) names.emplace_back(frame->function.name());
    if (frame->function.name() == line.function) return names;
  }
  return {};
}

}  // namespace why

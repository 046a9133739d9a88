#include "probe/site/line_sites.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

// The line table has rows of an address and a line, and marks those that begin a statement. It does
// not say which inlined copy a row belongs to, and it marks a line again whenever the code comes
// back to it. So a line gets its sites in three steps:
//
// 1. Each marked row of the line is given to the copy that it belongs to (owner_of).
// 2. Of a copy's rows, those of the line's first statement are kept (keep_one_statement). There are
//    several where the compiler has duplicated code, as in unrolling a loop.
// 3. Of those, a row goes if control reaches it only through another one (keep_entering).
namespace probe {
namespace {

/// Whether the copy has code at `address` or up to it. A statement without code lies at an edge.
bool touches(const dwarf::Die& copy, std::uint64_t address) {
  return copy.entry() == address || copy.contains(address - 1);
}

/// Of the piece of the function that holds `address`.
std::uint64_t end_of_range(const dwarf::Die& function, std::uint64_t address) {
  for (const elf::Range& range : function.ranges()) {
    if (range.contains(address)) return range.end;
  }
  return address;
}

using Rows = std::vector<const dwarf::Row*>;

/// Keeps the rows of the statement that holds `column`, or else of the leftmost, which runs first.
void keep_one_statement(Rows& rows, unsigned column) {
  unsigned wanted = std::ranges::min(rows, {}, &dwarf::Row::column)->column;
  for (const dwarf::Row* row : rows) {
    if (row->column <= column) wanted = std::max(wanted, row->column);
  }
  std::erase_if(rows, [&](const dwarf::Row* row) { return row->column != wanted; });
}

void keep_one_for_each_address(Rows& rows) {
  const auto is_same = [](auto* left, auto* right) { return left->address == right->address; };
  rows.erase(std::unique(rows.begin(), rows.end(), is_same), rows.end());
}

}  // namespace

LineSites::LineSites(Target& target, const dwarf::Die& function)
    : target_(target),
      function_(function),
      is_optimized_(dwarf::is_optimized(function)),
      has_views_(is_optimized_ && function.unit().text(DW_AT_producer).starts_with("GNU")) {
  dwarf::Lines& lines = target.debug_info()->lines();
  for (const elf::Range& range : function.ranges()) {
    for (const dwarf::Row& row : lines.rows(function.unit(), range)) {
      if (row.is_statement && row.line != 0) statements_.push_back(&row);
    }
  }
  for (const dwarf::Instance& instance : dwarf::instances_in(function)) {
    const auto [file, line] = lines.declaration_of(instance.die);
    copies_.push_back({instance, file, line});
  }
  if (!has_views_) add_continued_rows();
}

/// clang marks a statement only where the line changes, and so not where one inlined call ends on
/// the line on which the next begins.
void LineSites::add_continued_rows() {
  dwarf::Lines& lines = target_.debug_info()->lines();
  for (const Copy& copy : copies_) {
    const auto entry = copy.instance.is_inlined() ? copy.instance.die.entry() : std::nullopt;
    if (!entry) continue;
    const dwarf::Row* row = lines.row_at(function_.unit(), *entry);
    const dwarf::Row* before = lines.row_at(function_.unit(), *entry - 1);
    if (row == nullptr || before == nullptr || row->line == 0) continue;
    const bool is_marked = row != before && row->is_statement;
    const bool is_same_line = row->file == before->file && row->line == before->line;
    if (is_marked || !is_same_line) continue;
    dwarf::Row again = *row;
    again.address = *entry;
    if (owner_of(again) == &copy && owner_of(*before) != &copy)
      statements_.push_back(&continued_.emplace_back(again));
  }
}

/// gcc can lose the marks of a function's first statements. Their code may lie anywhere, but a call
/// or a branch runs only if its line does.
void LineSites::add_opening_rows() {
  const auto entry = function_.entry();
  if (std::exchange(has_opening_rows_, true) || !has_views_ || !entry) return;
  constexpr std::uint64_t kFarthest = 256;
  for (const arch::Instruction& each :
       arch::decode(*target_.code(), {*entry, *entry + kFarthest})) {
    if (each.flow == arch::Flow::next) continue;
    const dwarf::Row* row = target_.debug_info()->lines().row_at(function_.unit(), each.address);
    const auto is_same_line = [&](const dwarf::Row* other) {
      return other->file == row->file && other->line == row->line;
    };
    const bool is_own = (each.flow == arch::Flow::call || each.flow == arch::Flow::branch) &&
                        row != nullptr && function_.contains(each.address);
    if (is_own && row->line != 0 && std::ranges::none_of(statements_, is_same_line))
      statements_.push_back(row);
    if (each.flow != arch::Flow::call) break;
  }
}

unsigned LineSites::enclosing(const dwarf::SourceFile* file, unsigned line) const {
  unsigned best = 0;
  for (const Copy& copy : copies_) {
    if (copy.file == file && copy.first_line <= line) best = std::max(best, copy.first_line);
  }
  return best;
}

/// The copies in question are those of the function that was declared last before the row's line.
/// Best is one whose code holds the address. Then comes one that only touches it, as with a
/// statement that needs no code; and then the only one there is.
const LineSites::Copy* LineSites::owner_of(const dwarf::Row& row) const {
  const unsigned first_line = enclosing(row.file, row.line);
  const Copy* holding = nullptr;
  const Copy* touching = nullptr;
  const Copy* around = nullptr;  // Of any function that was declared earlier.
  std::vector<const Copy*> all;
  for (const Copy& copy : copies_) {  // Inner ones come later, and so win.
    if (copy.file != row.file || copy.first_line > row.line) continue;
    const bool holds = copy.instance.die.contains(row.address);
    if (holds) around = &copy;
    if (copy.first_line != first_line) continue;
    all.push_back(&copy);
    if (holds) holding = &copy;
    if (touches(copy.instance.die, row.address)) touching = &copy;
  }
  if (holding != nullptr) return holding;
  // Where functions can nest, as lambdas do, the last one declared may have ended before the line.
  const bool starts_here =
      has_views_ && touching != nullptr && touching->instance.die.entry() == row.address;
  if (around != nullptr && !starts_here && !function_.is_in_c()) return around;
  if (touching != nullptr) return touching;
  return all.size() == 1 ? all[0] : nullptr;
}

/// Walks back from `address`. True if some way comes from the function's entry or from another
/// line, without having passed one of the line's own rows.
bool LineSites::is_entered(std::uint64_t address, const std::set<std::uint64_t>& own_rows,
                           const std::set<std::uint64_t>& other_lines) const {
  const auto start = graph_->find(address);
  if (!start) return true;
  std::set<std::size_t> seen = {*start};
  std::vector<std::size_t> pending = {*start};
  while (!pending.empty()) {
    const std::size_t at = pending.back();
    pending.pop_back();
    const arch::Instruction& instruction = graph_->instructions()[at];
    if (at != *start && own_rows.contains(instruction.address)) continue;
    if (other_lines.contains(instruction.address) || instruction.address == function_.entry())
      return true;
    // Nothing leads to the target of a jump table, but neither to padding.
    if (graph_->predecessors(at).empty() && !arch::is_padding(*target_.code(), instruction))
      return true;
    for (const std::size_t before : graph_->predecessors(at)) {
      if (seen.insert(before).second) pending.push_back(before);
    }
  }
  return false;
}

/// Drops the rows that are only ever reached through another one of them, without the function
/// having gone on to another line in between. Unoptimized code has one copy of each line, so there
/// the first row stands for it, as in gdb.
void LineSites::keep_entering(std::vector<const dwarf::Row*>& rows, const Copy& owner) {
  if (rows.size() < 2) return;
  if (!graph_) graph_.emplace(*target_.code(), function_.ranges());
  if (!graph_->is_complete()) return;
  std::set<std::uint64_t> own;
  std::set<std::uint64_t> others;
  for (const dwarf::Row* row : rows) own.insert(row->address);
  for (const dwarf::Row* row : statements_) {
    if (is_optimized_ && row->file == owner.file && row->line != rows[0]->line &&
        enclosing(row->file, row->line) == owner.first_line) {
      others.insert(row->address);
    }
  }
  Rows kept;
  for (const dwarf::Row* row : rows) {
    if (is_entered(row->address, own, others)) kept.push_back(row);
  }
  if (!kept.empty()) rows = kept;
}

/// gcc marks a statement where it would have begun, and the instruction there may be another
/// line's, in another block. A name would then mean the variable of that block. The line's own
/// instructions lie in the right one, or within it in the block of a macro.
dwarf::Scopes LineSites::blocks_around(const dwarf::Row& row, const dwarf::Die& copy) const {
  const auto blocks_at = [&](std::uint64_t address) {
    const dwarf::Scopes all = dwarf::scopes_at(copy, address);
    return dwarf::Scopes(all.begin() + 1,
                         std::find_if(all.begin() + 1, all.end(), dwarf::is_function));
  };
  dwarf::Scopes at_mark = blocks_at(row.address);
  if (!has_views_) return at_mark;
  dwarf::Lines& lines = target_.debug_info()->lines();
  const auto is_own_instruction = [&](const dwarf::Row& each) {
    return each.file == row.file && each.line == row.line && copy.contains(each.address) &&
           lines.row_at(function_.unit(), each.address) == &each;
  };
  const std::span<const dwarf::Row> rest =
      lines.rows(function_.unit(), {row.address, end_of_range(function_, row.address)});
  const auto own = std::ranges::find_if(rest, is_own_instruction);
  if (own == rest.end() || own->address == row.address) return at_mark;

  dwarf::Scopes blocks = blocks_at(own->address);
  const auto is_around_line = [&](const dwarf::Die& block) {
    const auto is_earlier = [&](const dwarf::Die& variable) {
      return variable.declared_line() < row.line;
    };
    const std::vector<dwarf::Die> variables = dwarf::variables_in(block);
    return variables.empty() || std::ranges::count(at_mark, block) > 0 ||
           std::ranges::any_of(variables, is_earlier);
  };
  blocks.erase(std::ranges::find_if_not(blocks, is_around_line), blocks.end());
  return blocks;
}

Site LineSites::make_site(const dwarf::Row& row, const Copy& owner) const {
  const dwarf::Die& copy = owner.instance.die;
  Site site{
      .kind = Site::Kind::line, .address = row.address, .described_at = {row.address, row.view}};
  site.is_entry = row.address == function_.entry();
  site.line = row.line;
  site.function = target_.debug_info()->index().qualified_name(copy);
  site.label = label_of(copy, fmt::format(":{}", row.line - owner.first_line), target_);
  site.scopes = dwarf::scopes_of(owner.instance);
  std::ranges::copy(blocks_around(row, copy), std::back_inserter(site.scopes));
  if (row.line == owner.first_line && row.address == copy.entry()) {
    if (const auto start = start_of(owner.instance, target_)) {
      site.kind = Site::Kind::start;
      site.address = start->address;
      site.described_at = start->described_at;
      site.is_entry = start->is_entry;
    }
  }
  return site;
}

std::vector<Site> LineSites::of_line(const dwarf::SourceFile* file, unsigned line,
                                     unsigned column) {
  const auto is_of_line = [&](const dwarf::Row* row) {
    return row->file == file && row->line == line;
  };
  if (std::ranges::none_of(statements_, is_of_line)) add_opening_rows();
  std::map<const Copy*, Rows> by_owner;
  for (const dwarf::Row* row : statements_) {
    if (is_of_line(row)) by_owner[owner_of(*row)].push_back(row);
  }
  std::vector<Site> sites;
  for (auto& [owner, rows] : by_owner) {
    // gcc marks each statement, also where it has copied the code. clang's columns mean less.
    if (has_views_ || column != 0) keep_one_statement(rows, column);
    keep_one_for_each_address(rows);
    if (owner != nullptr) keep_entering(rows, *owner);
    for (const dwarf::Row* row : rows) {
      if (owner != nullptr) {
        sites.push_back(make_site(*row, *owner));
        continue;
      }
      // Nothing says which copy this is, so only globals are in scope.
      sites.push_back({.kind = Site::Kind::line,
                       .address = row->address,
                       .described_at = {row->address, row->view},
                       .function = std::string(function_.name()),
                       .line = line,
                       .label = fmt::format("{}:{}", file->path, line)});
    }
  }
  return sites;
}

std::vector<unsigned> LineSites::lines_of(const dwarf::Die& copy) {
  const auto own =
      std::ranges::find(copies_, copy, [](const Copy& each) { return each.instance.die; });
  add_opening_rows();
  std::set<unsigned> lines;
  for (const dwarf::Row* row : statements_) {
    if (own == copies_.end() || row->file != own->file || row->line < own->first_line ||
        lines.contains(row->line))
      continue;
    const Copy* owner = owner_of(*row);
    if (owner != nullptr && owner->instance.die.origin() == copy.origin()) lines.insert(row->line);
  }
  return {lines.begin(), lines.end()};
}

std::vector<Site> repeated_starts(const Site& start, Target& target) {
  const dwarf::Die& copy = start.scopes.back();
  std::vector<Site> sites;
  const std::vector<elf::Range> ranges = copy.ranges();
  if (!copy.has_own(DW_AT_entry_pc) || ranges.size() < 2) return sites;
  dwarf::Lines& lines = target.debug_info()->lines();
  const auto [file, line] = lines.declaration_of(copy);
  const auto column = copy.number(DW_AT_decl_column);
  for (const elf::Range& range : ranges) {
    for (const dwarf::Row& row : lines.rows(copy.unit(), range)) {
      if (!row.is_statement || row.file != file || row.line != line || row.column != column)
        continue;
      const auto is_other = [&](const dwarf::Instance& each) {
        return each.die.origin() == copy.origin() && each.die.entry() == row.address;
      };
      if (row.address == start.address ||
          std::ranges::any_of(dwarf::instances_in(start.scopes[0]), is_other))
        continue;
      sites.push_back(start);
      sites.back().address = row.address;
      sites.back().described_at = {row.address, row.view};
      sites.back().is_entry = false;
    }
  }
  return sites;
}

}  // namespace probe

#include "dwarf/lines.h"

#include <algorithm>
#include <filesystem>

namespace dwarf {
namespace {

namespace fs = std::filesystem;

bool ends_with_path(std::string_view path, std::string_view end) {
  return path.ends_with(end) &&
         (path.size() == end.size() || path[path.size() - end.size() - 1] == '/');
}

}  // namespace

bool SourceFile::is_named(std::string_view typed) const {
  const std::string name = fs::path(typed).lexically_normal();
  if (ends_with_path(full_path, name)) return true;
  // The source may lie elsewhere than where it was built.
  std::error_code ignored;
  return ends_with_path(name, path) && fs::is_regular_file(name, ignored);
}

const SourceFile* Lines::intern(const Die& unit, const char* name) {
  if (name == nullptr) return nullptr;
  const SourceFile*& known = by_name_[name];
  if (known != nullptr) return known;
  std::string folder = fs::path(unit.text(DW_AT_comp_dir)).lexically_normal();
  if (!folder.empty() && !folder.ends_with('/')) folder += '/';
  std::string path = fs::path(name).lexically_normal();
  if (path.starts_with(folder)) path.erase(0, folder.size());
  const std::string full_path = (fs::path(folder) / path).lexically_normal();
  known = &files_.try_emplace(full_path, SourceFile{path, full_path}).first->second;
  return known;
}

std::span<const Row> Lines::rows(const Die& unit) {
  const auto [table, is_new] = tables_.try_emplace(unit.id());
  Dwarf_Lines* lines = nullptr;
  std::size_t count = 0;
  if (!is_new || dwarf_getsrclines(unit.raw(), &lines, &count) != 0) return table->second;
  std::vector<Row>& all = table->second;
  all.reserve(count);
  const char* last_name = nullptr;
  const SourceFile* last_file = nullptr;
  for (std::size_t index = 0; index < count; ++index) {
    Dwarf_Line* line = dwarf_onesrcline(lines, index);
    bool is_end = false;
    dwarf_lineendsequence(line, &is_end);
    const char* name = dwarf_linesrc(line, nullptr, nullptr);
    if (is_end || name == nullptr) continue;
    if (name != last_name) last_file = intern(unit, last_name = name);
    Row row{.file = last_file};
    int number = 0;
    dwarf_lineaddr(line, &row.address);
    if (dwarf_lineno(line, &number) == 0) row.line = number;
    if (dwarf_linecol(line, &number) == 0) row.column = number;
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineprologueend(line, &row.ends_prologue);
    if (!all.empty() && all.back().address == row.address) row.view = all.back().view + 1;
    all.push_back(row);
  }
  return all;
}

std::span<const Row> Lines::rows(const Die& unit, elf::Range range) {
  const std::span<const Row> all = rows(unit);
  const auto begin = std::ranges::lower_bound(all, range.begin, {}, &Row::address);
  return {begin, std::ranges::lower_bound(begin, all.end(), range.end, {}, &Row::address)};
}

const Row* Lines::row_at(const Die& unit, std::uint64_t address) {
  const std::span<const Row> before = rows(unit, {0, address + 1});
  return before.empty() ? nullptr : &before.back();
}

const SourceFile* Lines::file_of(const Die& die, unsigned attribute) {
  // dwarf_decl_file() gives up on index 0, which is the main file in clang's DWARF 5.
  Dwarf_Attribute found;
  Dwarf_Word index = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(die.raw(), attribute, &found), &index) != 0 ||
      dwarf_cu_info(found.cu, nullptr, nullptr, &unit, nullptr, nullptr, nullptr, nullptr) != 0 ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return nullptr;
  }
  const Die owner(unit);
  return intern(owner.text(DW_AT_comp_dir).empty() ? die.unit() : owner,
                dwarf_filesrc(files, index, nullptr, nullptr));
}

std::pair<const SourceFile*, unsigned> Lines::declaration_of(const Die& function) {
  const SourceFile* file = file_of(function);
  const unsigned line = function.declared_line();
  // Go leaves these out, and has them in the row of the entry.
  const Row* row = file == nullptr || line == 0
                       ? row_at(function.unit(), function.entry().value_or(0))
                       : nullptr;
  if (row == nullptr) return {file, line};
  return {file == nullptr ? row->file : file, line == 0 ? row->line : line};
}

std::uint64_t Lines::body_of(const Die& function) {
  const std::uint64_t entry = function.entry().value_or(0);
  for (const elf::Range& range : function.ranges()) {
    if (!range.contains(entry)) continue;
    const std::span<const Row> own = rows(function.unit(), {entry, range.end});
    const auto marked = std::ranges::find_if(own, &Row::ends_prologue);
    if (marked != own.end()) return marked->address;
    // gcc marks nothing, but starts a second row there.
    const auto second = std::ranges::upper_bound(own, entry, {}, &Row::address);
    if (second != own.end()) return second->address;
  }
  return entry;
}

}  // namespace dwarf

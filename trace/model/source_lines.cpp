#include "trace/model/source_lines.h"

#include <fmt/core.h>

#include "dwarf/lines.h"
#include "dwarf/scopes.h"
#include "dwarf/source.h"
#include "dwarf/units.h"

namespace trace::model {

struct SourceLines::Known {
  explicit Known(const Image& image) : units(image.debug_file) {}

  std::vector<SourceLine> look_up(std::uint64_t address) {
    const dwarf::Die unit = units.unit_at(address);
    const dwarf::Row* row = unit ? tables.row_at(unit, address) : nullptr;
    if (row == nullptr || row->file == nullptr) return {};
    std::vector<SourceLine> found{{row->file, row->line}};
    const dwarf::Die function = dwarf::function_at(unit, address);
    const dwarf::Scopes scopes = function ? dwarf::scopes_at(function, address) : dwarf::Scopes();
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
      const dwarf::SourceFile* file = scope->tag() == DW_TAG_inlined_subroutine
                                          ? tables.file_of(*scope, DW_AT_call_file)
                                          : nullptr;
      if (file == nullptr) continue;
      found.back().inlined =
          &inlined.try_emplace(scope->name(), Symbol{.name = scope->name()}).first->second;
      found.push_back({file, static_cast<unsigned>(scope->number(DW_AT_call_line).value_or(0))});
    }
    return found;
  }

  dwarf::Units units;
  dwarf::Lines tables;
  std::unordered_map<std::uint64_t, std::vector<SourceLine>> lines;
  std::unordered_map<std::string_view, Symbol> inlined;
};

const std::string& SourceLine::path() const {
  return file->full_path;
}

std::string_view SourceLine::file_name() const {
  return std::string_view(file->path).substr(file->path.rfind('/') + 1);
}

std::string SourceLine::text() const {
  return fmt::format("{}:{}", file_name(), line);
}

const std::vector<SourceLine>& SourceLines::at(const Image& image, std::uint64_t address) {
  const std::optional<std::uint64_t> linked = image.link_address(address);
  return linked ? at_link_address(image, *linked) : none_;
}

const std::vector<SourceLine>& SourceLines::at_link_address(const Image& image,
                                                            std::uint64_t address) {
  if (!image.debug_file) return none_;
  std::shared_ptr<Known>& known = images_[&image];
  if (!known) known = std::make_shared<Known>(image);
  const auto [entry, is_new] = known->lines.try_emplace(address);
  if (is_new) entry->second = known->look_up(address);
  return entry->second;
}

dwarf::SourceSearch SourceLines::search_for(const dwarf::SourceFile& file, const Image& image,
                                            std::uint64_t address) {
  Known& known = *images_.at(&image);
  return {file, known.units.unit_at(address), known.tables};
}

}  // namespace trace::model

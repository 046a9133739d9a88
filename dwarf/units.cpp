#include "dwarf/units.h"

#include <algorithm>

#include "dwarf/cursor.h"
#include "dwarf/name_sieve.h"
#include "dwarf/scanner.h"

namespace dwarf {
namespace {

/// For each string of `section` that ends with `name`: from its start to the start of `name`. A
/// linker shares the ends of strings, so a reference may point anywhere in there.
std::vector<elf::Range> strings_ending_with(std::string_view section, std::string_view name) {
  std::vector<elf::Range> found;
  for (const std::size_t at : places_of(name, section)) {
    found.push_back({at == 0 ? 0 : section.rfind('\0', at - 1) + 1, at + 1});
  }
  return found;
}

/// Whether any four bytes of `header`, taken for an offset, lead into one of `strings`.
bool refers_to(std::string_view header, const std::vector<elf::Range>& strings) {
  if (strings.empty()) return false;
  const elf::Range all{strings.front().begin, strings.back().end};
  for (std::size_t at = 0; at + 4 <= header.size(); ++at) {
    const std::uint64_t word = base::load<std::uint32_t>(header.data() + at, std::endian::little);
    if (!all.contains(word)) continue;
    const auto after = std::ranges::upper_bound(strings, word, {}, &elf::Range::begin);
    if ((after - 1)->contains(word)) return true;
  }
  return false;
}

/// The offsets of the line tables whose header holds `name`, or what may be a reference to it.
std::vector<std::uint64_t> tables_mentioning(const elf::File& file, std::string_view name) {
  const std::string_view section = debug_section(file, "line");
  const std::vector<elf::Range> strings =
      strings_ending_with(debug_section(file, "line_str"), name);
  std::vector<std::uint64_t> found;
  for (Cursor in(section, 0); in.offset() < section.size();) {
    const std::uint64_t start = in.offset();
    const auto [length, is_wide] = in.initial_length();
    Cursor next = in;
    next.skip(length);
    const auto version = in.fixed<std::uint16_t>();
    if (version >= 5) in.skip(2);  // The sizes of an address and of a segment selector.
    const std::uint64_t size = in.section_offset(is_wide);
    if (in.is_spent()) break;
    const std::string_view header = section.substr(in.offset(), size);
    if (refers_to(header, strings) ||
        ::memmem(header.data(), header.size(), name.data(), name.size()) != nullptr) {
      found.push_back(start);
    }
    in = next;
  }
  file.release(section);
  return found;
}

}  // namespace

Units::Units(std::shared_ptr<const elf::File> file)
    : file_(std::move(file)), info_(debug_section(*file_, "info")) {}

void Units::read_headers_up_to(std::uint64_t offset) {
  // To find a unit libdw reads every header before it, and the kernel maps the pages around each.
  // In steps, those pages can be given back.
  constexpr std::uint64_t kStep = 16 << 20;
  while (headers_read_ + kStep < std::min<std::uint64_t>(offset, info_.size())) {
    Dwarf_Die ignored;
    dwarf_offdie(file_->dwarf(), headers_read_ + kStep, &ignored);
    file_->release(info_.substr(headers_read_, kStep));
    headers_read_ += kStep;
  }
}

Die Units::die_at(std::uint64_t offset) {
  read_headers_up_to(offset);
  Dwarf_Die die;
  if (dwarf_offdie(file_->dwarf(), offset, &die) == nullptr) fail_damaged(dwarf_errmsg(-1));
  latest_ = Die(die).unit();
  return Die(die);
}

Die Units::without_skeleton(const Die& unit) {
  std::uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(unit.raw()->cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) return unit;
  if (split.addr == nullptr) {
    const std::string_view name = unit.text(DW_AT_dwo_name);
    missing_files_.emplace_back(name.empty() ? unit.text(DW_AT_GNU_dwo_name) : name);
  }
  return Die(split);
}

Die Units::unit_at_offset(std::uint64_t offset) {
  return without_skeleton(die_at(offset));
}

const std::vector<Die>& Units::all() {
  if (all_) return *all_;
  read_headers_up_to(info_.size());
  all_.emplace();
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  std::uint8_t type = 0;
  while (dwarf_get_units(file_->dwarf(), unit, &unit, nullptr, &type, &die, nullptr) == 0) {
    if (die.addr != nullptr && type != DW_UT_type) all_->emplace_back(die);
  }
  return *all_;
}

Die Units::unit_at(std::uint64_t address) {
  // The table of addresses has libdw read the header of every unit.
  if (latest_ && latest_.contains(address)) return without_skeleton(latest_);
  read_headers_up_to(info_.size());
  Dwarf_Die die;
  if (dwarf_addrdie(file_->dwarf(), address, &die) != nullptr) return without_skeleton(Die(die));
  // clang writes no table of addresses.
  for (const Die& unit : all()) {
    if (unit.contains(address)) return without_skeleton(unit);
  }
  return {};
}

std::vector<Die> Units::mentioning(std::string_view file_name) {
  const auto table_of = [](const Die& unit) { return unit.number(DW_AT_stmt_list).value_or(-1); };
  const auto has_code = [](const Die& unit) { return unit.tag() != DW_TAG_partial_unit; };
  std::vector<Die> found;
  for (const std::uint64_t table : tables_mentioning(*file_, file_name)) {
    // A linker keeps units and tables in one order, which spares reading every unit.
    auto unit = std::ranges::partition_point(
        all(), [&](const Die& each) { return table_of(each) < table; });
    const auto owns = [&](const Die& each) { return table_of(each) == table && has_code(each); };
    if (unit == all().end() || !owns(*unit)) unit = std::ranges::find_if(all(), owns);
    if (unit == all().end()) continue;
    if (const Die whole = without_skeleton(*unit)) found.push_back(whole);
  }
  return found;
}

}  // namespace dwarf

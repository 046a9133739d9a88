#include "dwarf/scanner.h"

#include <dwarf.h>

#include <algorithm>
#include <future>
#include <optional>
#include <unordered_set>

#include "base/second_thread.h"
#include "dwarf/cursor.h"
#include "dwarf/forms.h"
#include "dwarf/name_sieve.h"

// .debug_info is a row of units, and each unit is a tree of entries, written depth first:
//
//     header | code, values | code, values | code, values | 0 | code, values | 0
//              the unit       a struct       its member         a function
//
// An entry's code picks an abbreviation from the unit's table in .debug_abbrev, which gives the
// tag, whether children follow, and the form of each value. A code of 0 ends a list of children.
// Nothing says how long an entry is, so libdw decodes every value in order to pass it.
//
// The scanner works out once for each abbreviation how to pass its entries: by DW_AT_sibling, which
// leaps over all children too; else by their size, if that is fixed; and only else value by value.
// It gives up on a unit at the first thing that it does not know, and leaves that unit to libdw.
namespace dwarf {
namespace {

constexpr std::uint64_t kReleaseEvery = 4 << 20;
constexpr std::uint64_t kWorthAThread = 8 << 20;
constexpr std::uint64_t kMaxAbbreviations = 1 << 16;
constexpr std::uint64_t kPrefetchDistance = 1024;
/// The second thread must hop over the first one's units to find its own, so it gets fewer.
constexpr std::uint64_t kFirstThreadsPercent = 53;

/// Returns the value if it is a number of up to four bytes, and the offset of a string.
std::uint64_t read_form(Cursor& in, std::uint64_t form) {
  const std::uint64_t start = in.offset();
  switch (kFormSizes[form]) {
    case 1:
      return in.fixed<std::uint8_t>();
    case 2:
      return in.fixed<std::uint16_t>();
    case 3: {
      const std::uint64_t low = in.fixed<std::uint16_t>();
      return low | std::uint64_t{in.fixed<std::uint8_t>()} << 16;
    }
    case 4:
      return in.fixed<std::uint32_t>();
    case kVariable:
      break;
    default:
      in.skip(kFormSizes[form]);
      return 0;
  }
  switch (form) {
    case DW_FORM_string:
      in.c_string();
      break;
    case DW_FORM_exprloc:
    case DW_FORM_block:
      in.skip(in.uleb());
      break;
    case DW_FORM_block1:
      in.skip(in.fixed<std::uint8_t>());
      break;
    case DW_FORM_block2:
      in.skip(in.fixed<std::uint16_t>());
      break;
    case DW_FORM_block4:
      in.skip(in.fixed<std::uint32_t>());
      break;
    default:
      return in.uleb();
  }
  return start;
}

struct Abbreviation {
  std::uint32_t attributes = 0;  // Where they are described.
  std::uint32_t tag = 0;
  int size = 0;                // Of all values, or kVariable.
  int sibling_at = kVariable;  // Where the link to the next sibling lies, if that is fixed.
  bool has_children = false;
  bool is_wanted = false;
};

/// The few values of an entry that matter here.
struct Values {
  std::uint64_t name = 0;
  std::uint64_t name_form = 0;
  std::uint64_t sibling = 0;
  std::uint64_t specification = 0;
  std::uint64_t language = 0;
  std::uint64_t string_offsets = 0;
  bool is_split = false;
  bool is_declaration = false;
};

bool is_of_kind(std::uint64_t tag, NameKind kind) {
  switch (kind) {
    case NameKind::function:
      return tag == DW_TAG_subprogram;
    case NameKind::variable:
      return tag == DW_TAG_variable;
    case NameKind::type:
      return tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_typedef ||
             tag == DW_TAG_enumeration_type || tag == DW_TAG_base_type;
    case NameKind::enumerator:
      return tag == DW_TAG_enumeration_type || tag == DW_TAG_enumerator;
  }
  return false;
}

bool is_like_c(std::uint64_t language) {
  constexpr std::uint64_t kC17 = 0x2c;
  return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
         language == DW_LANG_C11 || language == kC17 || language == DW_LANG_Mips_Assembler;
}

class Scanner {
 public:
  Scanner(const Sections& sections, NameKind kind, const NameSieve& sieve)
      : sections_(sections), kind_(kind), sieve_(sieve) {}

  /// Scans the units that start from `begin` to before `end`. `file`, which may be null, gets their
  /// pages back.
  NameList run(const elf::File* file, std::uint64_t begin, std::uint64_t end);

 private:
  bool read_abbreviations(std::uint64_t offset, bool only_one);
  const Abbreviation* next_abbreviation(Cursor& in) const;
  Values read_values(Cursor& in, const Abbreviation& abbreviation) const;
  bool scan_unit(Cursor in, std::uint64_t abbreviations);
  bool scan_children(Cursor in);
  std::uint64_t skip_entry(Cursor& in, const Abbreviation& abbreviation) const;
  bool is_repeat(const Values& values, std::uint64_t name, std::uint64_t die);
  void add(Values values, std::uint64_t die);

  Sections sections_;
  NameKind kind_;
  const NameSieve& sieve_;
  std::vector<Abbreviation> table_;  // By code.
  std::uint64_t unit_ = 0;
  std::uint64_t string_offsets_ = 0;
  std::size_t units_without_name_ = 0;  // Among the other units, and which refer to none.
  std::unordered_set<std::uint64_t> seen_;
  NameList found_;
};

/// False if the table has something that the scanner cannot skip.
bool Scanner::read_abbreviations(std::uint64_t offset, bool only_one) {
  table_.clear();
  Cursor in(sections_.abbreviations, offset);
  while (const std::uint64_t code = in.uleb()) {
    if (code > kMaxAbbreviations) return false;
    Abbreviation made{.tag = static_cast<std::uint32_t>(in.uleb())};
    made.has_children = in.fixed<std::uint8_t>() != 0;
    made.attributes = static_cast<std::uint32_t>(in.offset());
    made.is_wanted = is_of_kind(made.tag, kind_);
    while (const std::uint64_t attribute = in.uleb()) {
      const std::uint64_t form = in.uleb();
      const int size = form < kFormSizes.size() ? kFormSizes[form] : kForeign;
      if (size == kForeign) return false;
      if (form == DW_FORM_implicit_const) in.uleb();
      if (attribute == DW_AT_sibling && form == DW_FORM_ref4) made.sibling_at = made.size;
      // Only a declaration gives the type of a variable that the linker defines, like jiffies.
      if (attribute == DW_AT_declaration && kind_ != NameKind::variable) made.is_wanted = false;
      made.size = size == kVariable || made.size == kVariable ? kVariable : made.size + size;
    }
    in.uleb();  // The form of the pair of zeros that ends the attributes.
    if (code >= table_.size()) table_.resize(code + 1);
    table_[code] = made;
    if (only_one) break;
  }
  return !in.is_spent();
}

const Abbreviation* Scanner::next_abbreviation(Cursor& in) const {
  const std::uint64_t code = in.uleb();
  return code < table_.size() && table_[code].tag != 0 ? &table_[code] : nullptr;
}

Values Scanner::read_values(Cursor& in, const Abbreviation& abbreviation) const {
  Values values;
  Cursor description(sections_.abbreviations, abbreviation.attributes);
  while (const std::uint64_t attribute = description.uleb()) {
    const std::uint64_t form = description.uleb();
    const std::uint64_t value =
        form == DW_FORM_implicit_const ? description.uleb() : read_form(in, form);
    if (attribute == DW_AT_name) {
      values.name = value;
      values.name_form = form;
    }
    if (attribute == DW_AT_sibling && form == DW_FORM_ref4) values.sibling = unit_ + value;
    if (attribute == DW_AT_specification) values.specification = unit_ + value;
    if (attribute == DW_AT_language) values.language = value;
    if (attribute == DW_AT_str_offsets_base) values.string_offsets = value;
    if (attribute == DW_AT_GNU_dwo_id) values.is_split = true;
    if (attribute == DW_AT_declaration) values.is_declaration = true;
  }
  return values;
}

/// Every unit repeats the types and declarations of its headers. Types of one name whose entries
/// have one length are taken for the same.
bool Scanner::is_repeat(const Values& values, std::uint64_t name, std::uint64_t die) {
  const std::uint64_t length = values.sibling == 0 ? 0 : values.sibling - die;
  return !seen_.insert(name ^ length << 32).second;
}

void Scanner::add(Values values, std::uint64_t die) {
  const bool is_declaration = values.is_declaration;
  // A definition may leave its name to an earlier declaration.
  if (values.name_form == 0 && values.specification != 0) {
    Cursor in(sections_.info, values.specification);
    if (const Abbreviation* declaration = next_abbreviation(in)) {
      values = read_values(in, *declaration);
    }
  }
  if (values.name_form == 0 || values.name_form == DW_FORM_line_strp) return;

  // A name stands in the entry, or in .debug_str at an offset that the entry or a table gives.
  const bool is_inline = values.name_form == DW_FORM_string;
  const std::string_view text = is_inline ? Cursor(sections_.info, values.name).c_string() : "";
  std::uint64_t name = values.name;
  if (is_inline) {
    name = std::hash<std::string_view>()(text);
  } else if (values.name_form != DW_FORM_strp) {
    const std::uint64_t place = string_offsets_ + sizeof(std::uint32_t) * values.name;
    name = Cursor(sections_.string_offsets, place).fixed<std::uint32_t>();
  }
  const bool may_repeat = is_declaration || kind_ == NameKind::enumerator ||
                          (kind_ == NameKind::type && values.sibling != 0);
  if (may_repeat && is_repeat(values, name, die)) return;
  if (is_inline) {
    name = found_.inline_names.size() | NameList::kInline;
    found_.inline_names.append(text).push_back('\0');
  }
  found_.entries.push_back({static_cast<std::uint32_t>(name), static_cast<std::uint32_t>(die)});
}

/// Returns where the next sibling lies. If the entry does not say, returns 0 with `in` past it.
[[gnu::always_inline]] inline std::uint64_t Scanner::skip_entry(
    Cursor& in, const Abbreviation& abbreviation) const {
  if (abbreviation.sibling_at != kVariable) {
    in.skip(abbreviation.sibling_at);
    return unit_ + in.fixed<std::uint32_t>();
  }
  if (abbreviation.size == kVariable) return read_values(in, abbreviation).sibling;
  in.skip(abbreviation.size);
  return 0;
}

/// `in` is at the first child of a unit. False if the entries make no sense.
bool Scanner::scan_children(Cursor in) {
  constexpr unsigned kTopLevel = 1;
  std::uint64_t current_enum = 0;
  for (unsigned depth = kTopLevel; depth > 0;) {
    const std::uint64_t die = in.offset();
    const std::uint64_t code = in.uleb();
    if (code == 0) {
      --depth;
      continue;
    }
    if (code >= table_.size() || table_[code].tag == 0) return false;
    const Abbreviation& abbreviation = table_[code];
    const bool is_enumerator = abbreviation.tag == DW_TAG_enumerator;
    std::uint64_t sibling = 0;
    if (!abbreviation.is_wanted || (depth != kTopLevel && !is_enumerator)) {
      sibling = skip_entry(in, abbreviation);
    } else if (const Values values = read_values(in, abbreviation); kind_ != NameKind::enumerator) {
      add(values, die);
      sibling = values.sibling;
    } else if (depth == kTopLevel) {
      current_enum = die;  // Its children come next.
    } else if (depth == kTopLevel + 1) {
      add(values, current_enum);
    }
    if (sibling != 0) {
      if (sibling <= die) return false;
      in.seek(sibling);
    } else if (abbreviation.has_children) {
      ++depth;
    }
    __builtin_prefetch(sections_.info.data() + in.offset() + kPrefetchDistance);
  }
  return !in.is_spent();
}

/// False if the unit is one for libdw.
bool Scanner::scan_unit(Cursor in, std::uint64_t abbreviations) {
  // Of a unit without the name, it remains to know that it is in C and refers to no other. That
  // takes only the abbreviation of its first entry.
  const bool may_hold = sieve_.may_hold(in.rest());
  const std::optional<std::uint64_t> start =
      may_hold ? abbreviations
               : find_in_plain_table(sections_.abbreviations, abbreviations, Cursor(in).uleb());
  if (!start || !read_abbreviations(*start, !may_hold)) return false;
  const Abbreviation* root = next_abbreviation(in);
  if (root == nullptr) return false;
  const Values unit = read_values(in, *root);
  if (unit.is_split) return false;
  if (!is_like_c(unit.language)) {
    if (!may_hold) ++units_without_name_;
    return false;
  }
  string_offsets_ = unit.string_offsets;
  if (!may_hold) return true;
  return root->has_children ? scan_children(in) : !in.is_spent();
}

struct Header {
  std::uint64_t end = 0;
  std::uint64_t first_die = 0;
  std::uint64_t abbreviations = 0;
  bool is_plain = false;  // A whole unit of 32-bit DWARF, for a 64-bit machine.
};

/// Nothing at the end of the section, or where it is damaged.
std::optional<Header> read_header(std::string_view info, std::uint64_t offset) {
  Cursor in(info, offset);
  const auto [length, is_wide] = in.initial_length();
  if (in.is_spent() || length > info.size() - in.offset()) return std::nullopt;
  Header header{.end = in.offset() + length};
  const auto version = in.fixed<std::uint16_t>();
  unsigned type = DW_UT_compile;
  unsigned address_size = 0;
  if (version >= 5) {
    type = in.fixed<std::uint8_t>();
    address_size = in.fixed<std::uint8_t>();
    header.abbreviations = in.section_offset(is_wide);
  } else {
    header.abbreviations = in.section_offset(is_wide);
    address_size = in.fixed<std::uint8_t>();
  }
  constexpr unsigned kSignatureSize = 8;  // Of a type unit, or of the halves of a split one.
  if (type != DW_UT_compile && type != DW_UT_partial) in.skip(kSignatureSize);
  if (type == DW_UT_type) in.section_offset(is_wide);
  header.first_die = in.offset();
  header.is_plain = !is_wide && type == DW_UT_compile && address_size == 8 && version <= 5 &&
                    header.end < NameList::kInline;
  return header;
}

NameList Scanner::run(const elf::File* file, std::uint64_t begin, std::uint64_t end) {
  std::uint64_t released = 0;
  const auto release = [&] {
    if (file != nullptr) file->release(sections_.info.substr(released, unit_ - released));
    released = unit_;
  };
  unit_ = 0;
  while (unit_ < end) {
    const auto header = read_header(sections_.info, unit_);
    if (!header) break;
    if (unit_ >= begin) {
      const std::size_t before = found_.entries.size();
      const Cursor in(sections_.info.substr(0, header->end), header->first_die);
      if (!header->is_plain || !scan_unit(in, header->abbreviations)) {
        found_.entries.resize(before);
        found_.other_units.push_back(header->first_die);
      }
    }
    unit_ = header->end;
    if (unit_ - released > kReleaseEvery) release();
  }
  release();
  found_.other_units_lack_it = units_without_name_ == found_.other_units.size();
  return std::move(found_);
}

void append(NameList& list, const NameList& rest) {
  const auto shift = static_cast<std::uint32_t>(list.inline_names.size());
  for (NameList::Entry entry : rest.entries) {
    if ((entry.name & NameList::kInline) != 0) entry.name += shift;
    list.entries.push_back(entry);
  }
  list.inline_names += rest.inline_names;
  list.other_units_lack_it = list.other_units_lack_it && rest.other_units_lack_it;
  list.other_units.insert(list.other_units.end(), rest.other_units.begin(), rest.other_units.end());
}

}  // namespace

std::string_view debug_section(const elf::File& file, std::string_view name) {
  (void)file.dwarf();
  const elf::Section* section = file.section(".debug_" + std::string(name));
  if (section == nullptr) section = file.section(".zdebug_" + std::string(name));
  return section == nullptr ? std::string_view() : file.contents(*section);
}

NameList scan(const Sections& sections, NameKind kind) {
  return Scanner(sections, kind, {}).run(nullptr, 0, sections.info.size());
}

NameList scan(const elf::File& file, NameKind kind, std::string_view only) {
  const Sections sections{debug_section(file, "info"), debug_section(file, "abbrev"),
                          debug_section(file, "str_offsets")};
  const std::uint64_t size = sections.info.size();
  if (size < kWorthAThread) return scan(sections, kind);
  // A name that is given by its index in this table leaves no trace in its unit.
  if (!sections.string_offsets.empty()) only = {};
  const NameSieve sieve(only, debug_section(file, "str"));
  const std::uint64_t middle = size / 100 * kFirstThreadsPercent;
  std::packaged_task<NameList()> scan_rest(
      [&] { return Scanner(sections, kind, sieve).run(&file, middle, size); });
  std::future<NameList> later = scan_rest.get_future();
  const std::jthread thread = base::start_second_thread(std::ref(scan_rest));
  NameList list = Scanner(sections, kind, sieve).run(&file, 0, middle);
  if (!thread.joinable()) scan_rest();
  list.only = only;
  append(list, later.get());
  list.other_units_lack_it = list.other_units_lack_it && sieve.covers_templates();
  return list;
}

}  // namespace dwarf

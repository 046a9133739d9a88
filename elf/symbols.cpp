#include "elf/symbols.h"

#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace elf {
namespace {

// About as many as building the index costs.
constexpr unsigned kNamePassesBeforeIndex = 40;
constexpr unsigned kAddressPassesBeforeIndex = 80;
constexpr unsigned kPassesForOneName = 8;
constexpr std::size_t kSharedStart = 4;

std::vector<Symbol> family_among(const std::vector<Symbol>& symbols, std::string_view name) {
  std::vector<Symbol> found;
  for (const Symbol& symbol : symbols) {
    if (symbol.name.size() < name.size()) continue;
    if (symbol.name.size() > name.size() && symbol.name[name.size()] != '.') continue;
    if (symbol.name.starts_with(name) && source_name(symbol.name) == name) found.push_back(symbol);
  }
  return found;
}

const Section* symbol_section(const File& file) {
  for (const std::uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const auto found = std::ranges::find(file.sections(), type, &Section::type);
    if (found != file.sections().end() && found->link < file.sections().size()) return &*found;
  }
  return nullptr;
}

Symbol::Kind kind_of(const GElf_Sym& symbol) {
  switch (GELF_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
      return Symbol::Kind::function;
    case STT_GNU_IFUNC:
      return Symbol::Kind::indirect_function;
    case STT_OBJECT:
      return Symbol::Kind::object;
    case STT_TLS:
      return Symbol::Kind::thread_local_object;
    default:
      return Symbol::Kind::label;
  }
}

/// Decodes the entries of one symbol section.
class SymbolReader {
 public:
  SymbolReader(const File& file, const Section& section)
      : file_(file),
        data_(elf_getdata(elf_getscn(file.handle(), section.index), nullptr)),
        names_(file.contents(file.sections()[section.link])) {
    if (!names_.ends_with('\0')) names_ = names_.substr(0, names_.rfind('\0') + 1);
  }

  [[nodiscard]] std::size_t size() const {
    return data_ == nullptr ? 0 : data_->d_size / gelf_fsize(file_.handle(), ELF_T_SYM, 1, 1);
  }

  bool read(std::size_t index, GElf_Sym& raw) const {
    return gelf_getsym(data_, static_cast<int>(index), &raw) != nullptr;
  }

  [[nodiscard]] bool name_starts_with(const GElf_Sym& raw, std::string_view start) const {
    return raw.st_name < names_.size() && names_.substr(raw.st_name).starts_with(start);
  }

  [[nodiscard]] Symbol convert(const GElf_Sym& raw) const {
    Symbol symbol{.address = raw.st_value, .size = raw.st_size, .kind = kind_of(raw)};
    if (raw.st_name < names_.size()) {
      const char* name = names_.data() + raw.st_name;
      symbol.name = {name, ::strchrnul(name, '@')};
    }
    const unsigned binding = GELF_ST_BIND(raw.st_info);
    if (binding != STB_LOCAL) {
      symbol.binding = binding == STB_WEAK ? Symbol::Binding::weak : Symbol::Binding::global;
    }
    if (file_.is_relocatable() && raw.st_shndx < file_.sections().size()) {
      symbol.address += file_.sections()[raw.st_shndx].address;
    }
    return symbol;
  }

 private:
  const File& file_;
  Elf_Data* data_;
  std::string_view names_;
};

}  // namespace

std::vector<Symbol> read_symbols(const File& file) {
  const Section* section = symbol_section(file);
  if (section == nullptr) return {};
  const SymbolReader reader(file, *section);
  const std::size_t count = reader.size();
  std::vector<Symbol> symbols;
  symbols.reserve(count);
  GElf_Sym raw;
  for (std::size_t index = 0; index < count && reader.read(index, raw); ++index) {
    const unsigned type = GELF_ST_TYPE(raw.st_info);
    if (raw.st_shndx == SHN_UNDEF || raw.st_name == 0 || type == STT_FILE || type == STT_SECTION) {
      continue;
    }
    // A kernel has one of these for the padding before each function.
    if (type == STT_FUNC && reader.name_starts_with(raw, "__pfx_")) continue;
    symbols.push_back(reader.convert(raw));
  }
  return symbols;
}

std::vector<Relocation> relocations(const File& file, const Section& section) {
  const std::vector<Section>& sections = file.sections();
  std::vector<Relocation> result;
  for (const Section& table : sections) {
    if (table.type != SHT_RELA || (file.is_relocatable() && table.info != section.index)) continue;
    if (table.link >= sections.size() || sections[table.link].link >= sections.size()) continue;
    const SymbolReader reader(file, sections[table.link]);
    Elf_Data* data = elf_getdata(elf_getscn(file.handle(), table.index), nullptr);
    GElf_Rela entry;
    GElf_Sym raw;
    for (int index = 0; gelf_getrela(data, index, &entry) != nullptr; ++index) {
      const std::uint64_t address = entry.r_offset + (file.is_relocatable() ? section.address : 0);
      if (!section.contains(address) || !reader.read(GELF_R_SYM(entry.r_info), raw)) continue;
      const Symbol symbol = reader.convert(raw);
      result.push_back({address, static_cast<unsigned>(GELF_R_TYPE(entry.r_info)), symbol.name});
      const bool has_symbol = GELF_R_SYM(entry.r_info) != STN_UNDEF;
      if (!has_symbol || raw.st_shndx != SHN_UNDEF)
        result.back().target = symbol.address + entry.r_addend;
    }
  }
  return result;
}

std::string_view source_name(std::string_view symbol) {
  // Go's names have dots of their own, so only the suffixes that compilers add are cut.
  static constexpr std::array<std::string_view, 9> kSuffixes = {
      "isra",     "constprop",  "part",   "cold",       "llvm",
      "lto_priv", "localalias", "__uniq", "specialized"};
  for (std::size_t dot = symbol.find('.'); dot != std::string_view::npos;) {
    const std::size_t next = symbol.find('.', dot + 1);
    const std::string_view word = symbol.substr(dot + 1, next - dot - 1);
    if (std::ranges::find(kSuffixes, word) != kSuffixes.end()) return symbol.substr(0, dot);
    dot = next;
  }
  return symbol;
}

bool is_continuation(std::string_view symbol) {
  const std::string_view suffix = symbol.substr(source_name(symbol).size());
  return suffix.find(".cold") != std::string_view::npos ||
         suffix.find(".part.") != std::string_view::npos;
}

std::vector<Symbol> SymbolTable::family(std::string_view name) const {
  if (const auto known = families_.find(name); known != families_.end()) return known->second;
  if (families_.size() < kPassesForOneName)
    return families_.emplace(name, family_among(symbols_, name)).first->second;
  // Many names mostly come from a glob, and begin alike. So a pass keeps all that begin so.
  const std::string_view start = name.substr(0, kSharedStart);
  const std::string glob = std::string(start) + '*';
  if (!families_.contains(glob) && families_.size() < kNamePassesBeforeIndex) {
    std::ranges::copy_if(symbols_, std::back_inserter(families_[glob]),
                         [&](const Symbol& symbol) { return symbol.name.starts_with(start); });
  }
  if (const auto alike = families_.find(glob); alike != families_.end())
    return family_among(alike->second, name);
  std::vector<Symbol> found;
  if (by_name_.empty()) {
    by_name_.reserve(symbols_.size());
    for (const Symbol& symbol : symbols_) by_name_.emplace(source_name(symbol.name), &symbol);
  }
  std::vector<const Symbol*> matches;
  for (auto [it, end] = by_name_.equal_range(name); it != end; ++it) matches.push_back(it->second);
  std::ranges::sort(matches);
  found.reserve(matches.size());
  for (const Symbol* symbol : matches) found.push_back(*symbol);
  return found;
}

std::vector<Symbol> SymbolTable::named(std::string_view name) const {
  std::vector<Symbol> found = family(source_name(name));
  std::erase_if(found, [&](const Symbol& symbol) { return symbol.name != name; });
  return found;
}

std::optional<std::uint64_t> SymbolTable::address_of(std::string_view name) const {
  const std::vector<Symbol> found = named(name);
  return found.empty() ? std::nullopt : std::optional(found.front().address);
}

const SymbolTable::Start* SymbolTable::start_by_pass(std::uint64_t address) const {
  const Start* best = nullptr;
  std::uint64_t nearest = address;
  // Local symbols ascend, so from the end this one comparison seldom holds, and is predicted. For a
  // start past the address the distance wraps around, and is too far as well.
  for (std::size_t index = starts_.size(); index-- > 0;) {
    const Start& start = starts_[index];
    if (address - start.address > nearest) continue;
    if (best == nullptr || start > *best) best = &start;
    nearest = address - start.address;
  }
  return best;
}

std::optional<Symbol> SymbolTable::if_it_holds(const Start* start, std::uint64_t address) const {
  if (start == nullptr || address - start->address >= symbols_[start->index].size)
    return std::nullopt;
  return symbols_[start->index];
}

std::optional<Symbol> SymbolTable::function_at(std::uint64_t address) const {
  if (starts_.empty()) {
    starts_.reserve(symbols_.size());
    for (const Symbol& symbol : symbols_) {
      if (symbol.is_function() && symbol.size > 0)
        starts_.push_back({symbol.address, symbol.binding == Symbol::Binding::global,
                           static_cast<std::uint32_t>(&symbol - symbols_.data())});
    }
  }
  const bool is_sorted = passed_.size() == kAddressPassesBeforeIndex;
  if (is_sorted) {
    const auto after = std::ranges::upper_bound(starts_, address, {}, &Start::address);
    return if_it_holds(after == starts_.begin() ? nullptr : &*(after - 1), address);
  }
  if (const auto known = passed_.find(address); known != passed_.end()) return known->second;
  const std::optional<Symbol> found = if_it_holds(start_by_pass(address), address);
  passed_.emplace(address, found);
  if (passed_.size() == kAddressPassesBeforeIndex) std::ranges::sort(starts_);
  return found;
}

}  // namespace elf

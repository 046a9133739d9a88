#include "elf/symbols.h"

#include <gelf.h>

#include <algorithm>
#include <array>
#include <utility>

#include "elf/symbol_reader.h"

namespace elf {
namespace {

// About as many as building the index costs.
constexpr unsigned kNamePassesBeforeIndex = 40;
constexpr unsigned kAddressPassesBeforeIndex = 80;
constexpr unsigned kPassesForOneName = 8;
constexpr unsigned kNamePassesBeforeDecoding = 24;
constexpr unsigned kAddressPassesBeforeDecoding = 16;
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

}  // namespace

std::vector<Symbol> read_symbols(const File& file) {
  return SymbolReader(file).all();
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

SymbolTable::SymbolTable(std::shared_ptr<const File> file)
    : file_(std::move(file)), undecoded_(std::make_shared<SymbolReader>(*file_)) {}

bool SymbolTable::empty() const {
  return undecoded_ ? !undecoded_->defines_any() : symbols_.empty();
}

const std::vector<Symbol>& SymbolTable::all() const {
  if (undecoded_) symbols_ = std::exchange(undecoded_, nullptr)->all();
  return symbols_;
}

std::vector<Symbol> SymbolTable::starting_with(std::string_view start) const {
  if (undecoded_) return undecoded_->starting_with(start);
  std::vector<Symbol> found;
  std::ranges::copy_if(symbols_, std::back_inserter(found),
                       [&](const Symbol& symbol) { return symbol.name.starts_with(start); });
  return found;
}

bool SymbolTable::may_mention(std::string_view text) const {
  return !undecoded_ || undecoded_->mentions(text);
}

std::vector<Symbol> SymbolTable::family(std::string_view name) const {
  if (const auto known = families_.find(name); known != families_.end()) return known->second;
  if (undecoded_ && families_.size() < kNamePassesBeforeDecoding) {
    const std::vector<Symbol> alike = undecoded_->starting_with(name);
    return families_.emplace(name, family_among(alike, name)).first->second;
  }
  const std::vector<Symbol>& symbols = all();
  if (families_.size() < kPassesForOneName)
    return families_.emplace(name, family_among(symbols, name)).first->second;
  // Many names mostly come from a glob, and begin alike. So a pass keeps all that begin so.
  const std::string_view start = name.substr(0, kSharedStart);
  const std::string glob = std::string(start) + '*';
  if (!families_.contains(glob) && families_.size() < kNamePassesBeforeIndex)
    families_[glob] = starting_with(start);
  if (const auto alike = families_.find(glob); alike != families_.end())
    return family_among(alike->second, name);
  std::vector<Symbol> found;
  if (by_name_.empty()) {
    by_name_.reserve(symbols.size());
    for (const Symbol& symbol : symbols) by_name_.emplace(source_name(symbol.name), &symbol);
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
  if (undecoded_ && passed_.size() < kAddressPassesBeforeDecoding) {
    const auto [known, is_new] = passed_.try_emplace(address);
    if (is_new) known->second = undecoded_->function_at(address);
    return known->second;
  }
  if (starts_.empty()) {
    starts_.reserve(all().size());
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

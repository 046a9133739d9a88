#include "elf/symbol_reader.h"

#include <algorithm>
#include <cstring>

#include "base/byte_reader.h"

namespace elf {
namespace {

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

/// 0 if the text is too short.
wchar_t initials_of(std::string_view text) {
  static_assert(sizeof(wchar_t) == 4);
  return text.size() < sizeof(wchar_t) ? 0 : base::load<wchar_t>(text.data());
}

}  // namespace

SymbolReader::SymbolReader(const File& file) : file_(file) {
  for (const std::uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const auto found = std::ranges::find(file.sections(), type, &Section::type);
    if (found == file.sections().end() || found->link >= file.sections().size()) continue;
    open(*found);
    break;
  }
}

SymbolReader::SymbolReader(const File& file, const Section& section) : file_(file) {
  open(section);
}

void SymbolReader::open(const Section& section) {
  data_ = elf_getdata(elf_getscn(file_.handle(), section.index), nullptr);
  if (data_ != nullptr && data_->d_buf != nullptr && data_->d_type == ELF_T_SYM)
    count_ = data_->d_size / gelf_fsize(file_.handle(), ELF_T_SYM, 1, 1);
  names_ = file_.contents(file_.sections()[section.link]);
  if (!names_.ends_with('\0')) names_ = names_.substr(0, names_.rfind('\0') + 1);
}

/// A 64-bit file's entries are GElf_Syms already, and a call for each would be most of a pass.
[[gnu::always_inline]] inline GElf_Sym SymbolReader::at(std::size_t index) const {
  GElf_Sym raw{};
  if (file_.is_64_bit_little_endian()) {
    std::memcpy(&raw, static_cast<const char*>(data_->d_buf) + index * sizeof raw, sizeof raw);
    return raw;
  }
  GElf_Sym widened{};
  gelf_getsym(data_, static_cast<int>(index), &widened);
  return widened;
}

bool SymbolReader::read(std::size_t index, GElf_Sym& raw) const {
  if (index < count_) raw = at(index);
  return index < count_;
}

/// The symbol's name, and all that follow it in their section.
[[gnu::always_inline]] inline std::string_view SymbolReader::names_from(const GElf_Sym& raw) const {
  if (raw.st_name >= names_.size()) return {};
  return {names_.data() + raw.st_name, names_.size() - raw.st_name};
}

[[gnu::always_inline]] inline std::uint64_t SymbolReader::address_of(const GElf_Sym& raw) const {
  const bool is_relative = file_.is_relocatable() && raw.st_shndx < file_.sections().size();
  return raw.st_value + (is_relative ? file_.sections()[raw.st_shndx].address : 0);
}

bool SymbolReader::is_defined(const GElf_Sym& raw) const {
  const unsigned type = GELF_ST_TYPE(raw.st_info);
  if (raw.st_shndx == SHN_UNDEF || raw.st_name == 0 || type == STT_FILE || type == STT_SECTION)
    return false;
  // A kernel has one of these for the padding before each function.
  return type != STT_FUNC || !names_from(raw).starts_with("__pfx_");
}

Symbol SymbolReader::convert(const GElf_Sym& raw) const {
  Symbol symbol{.address = address_of(raw), .size = raw.st_size, .kind = kind_of(raw)};
  if (const std::string_view names = names_from(raw); !names.empty())
    symbol.name = {names.data(), ::strchrnul(names.data(), '@')};
  const unsigned binding = GELF_ST_BIND(raw.st_info);
  if (binding != STB_LOCAL)
    symbol.binding = binding == STB_WEAK ? Symbol::Binding::weak : Symbol::Binding::global;
  return symbol;
}

bool SymbolReader::defines_any() const {
  for (std::size_t index = 0; index < count_; ++index) {
    if (is_defined(at(index))) return true;
  }
  return false;
}

std::vector<Symbol> SymbolReader::all() const {
  std::vector<Symbol> found;
  found.reserve(count_);
  for (std::size_t index = 0; index < count_; ++index) {
    if (const GElf_Sym raw = at(index); is_defined(raw)) found.push_back(convert(raw));
  }
  return found;
}

std::vector<Symbol> SymbolReader::starting_with(std::string_view start) {
  if (initials_.empty()) {
    initials_.resize(count_);
    for (std::size_t index = 0; index < count_; ++index)
      initials_[index] = initials_of(names_from(at(index)));
  }
  const wchar_t wanted = initials_of(start);
  const auto next_from = [&](std::size_t index) {
    return wanted == 0 ? index : initials_.find(wanted, index);
  };
  std::vector<Symbol> found;
  for (std::size_t index = next_from(0); index < count_; index = next_from(index + 1)) {
    const GElf_Sym raw = at(index);
    if (names_from(raw).starts_with(start) && is_defined(raw)) found.push_back(convert(raw));
  }
  return found;
}

std::optional<Symbol> SymbolReader::function_at(std::uint64_t address) const {
  std::optional<Symbol> best;
  std::uint64_t nearest = address;
  // Local symbols ascend, so from the end this one comparison seldom holds. For a symbol past the
  // address the distance wraps around, and is too far as well.
  for (std::size_t index = count_; index-- > 0;) {
    const std::uint64_t distance = address - address_of(at(index));
    if (distance > nearest) continue;
    const GElf_Sym raw = at(index);
    if (raw.st_size == 0 || !is_defined(raw)) continue;
    const Symbol symbol = convert(raw);
    if (!symbol.is_function()) continue;
    const auto is_global = [](const Symbol& each) {
      return each.binding == Symbol::Binding::global;
    };
    if (!best || distance < nearest || (is_global(symbol) && !is_global(*best))) best = symbol;
    nearest = distance;
  }
  return best && nearest < best->size ? best : std::nullopt;
}

bool SymbolReader::mentions(std::string_view text) const {
  return !names_.empty() &&
         ::memmem(names_.data(), names_.size(), text.data(), text.size()) != nullptr;
}

}  // namespace elf

#include "trace/model/symbols.h"

#include <elf.h>
#include <gelf.h>

#include <algorithm>
#include <tuple>

#include "arch/architecture.h"
#include "base/text.h"
#include "elf/demangle.h"

namespace trace::model {
namespace {

constexpr std::uint64_t kPage = 4096;

/// Whether the name is misleading where the code has another. A system call without arguments has
/// one body for every ABI, and the linker's marks for a section share its first function's address.
/// The last is what gcc calls a function in calls that may not be interposed.
bool is_poor_alias(std::string_view name) {
  return name.starts_with("__ia32_") || name.starts_with("__x32_") ||
         name.ends_with("_text_start") || name.ends_with("_text_end") ||
         name.ends_with(".localalias");
}

/// Of the symbols at one address, the one with the greatest rank names it. After the first
/// criterion the order is perf's, so that both tools agree on a name.
auto alias_rank(const Symbol& symbol) {
  const bool has_size = symbol.size > 0;
  const bool is_strong = symbol.binding != Symbol::Binding::weak;
  const bool is_global = symbol.binding == Symbol::Binding::global;
  const auto underscores = static_cast<std::ptrdiff_t>(symbol.name.find_first_not_of('_'));
  return std::tuple(!is_poor_alias(symbol.name), has_size, is_strong, is_global, -underscores,
                    symbol.name.size());
}

bool is_worth_naming(const Symbol& symbol, const elf::File& file) {
  if (symbol.name.empty() || symbol.kind == Symbol::Kind::thread_local_object) return false;
  // A version's name is an object without a size, at an address that is in no section.
  if (symbol.kind != Symbol::Kind::label)
    return symbol.size > 0 || file.section_at(symbol.address) != nullptr;
  // Arm marks code and data with "$x" and "$d".
  const elf::Section* section = symbol.name[0] == '$' ? nullptr : file.section_at(symbol.address);
  return section != nullptr && (section->name.find("text") != std::string_view::npos ||
                                section->name.find("data") != std::string_view::npos);
}

/// The entries of the PLT follow its header in the order of their relocations.
void add_plt(const elf::File& file, std::vector<Symbol>& symbols, std::deque<std::string>& names) {
  constexpr std::uint64_t kEntry = 16;
  const elf::Section* relocations = file.section(".rela.plt");
  const elf::Section* second = file.section(".plt.sec");
  const elf::Section* plt = second != nullptr ? second : file.section(".plt");
  const arch::Architecture* architecture = arch::find(file.machine());
  if (relocations == nullptr || plt == nullptr || relocations->link >= file.sections().size() ||
      architecture == nullptr) {
    return;
  }
  const elf::Section& table = file.sections()[relocations->link];
  Elf_Data* entries = elf_getdata(elf_getscn(file.handle(), relocations->index), nullptr);
  Elf_Data* targets = elf_getdata(elf_getscn(file.handle(), table.index), nullptr);
  const std::uint64_t header = architecture->plt_header_size;
  std::uint64_t address = second != nullptr ? second->address : plt->address + header;
  GElf_Rela entry;
  for (int index = 0; gelf_getrela(entries, index, &entry) != nullptr; ++index, address += kEntry) {
    GElf_Sym target;
    if (gelf_getsym(targets, static_cast<int>(GELF_R_SYM(entry.r_info)), &target) == nullptr)
      continue;
    const char* name = elf_strptr(file.handle(), table.link, target.st_name);
    if (name == nullptr) continue;
    symbols.push_back({names.emplace_back(elf::demangle(name, elf::Parameters::omit) + "@plt"),
                       address, kEntry, Symbol::Kind::function, Symbol::Binding::global});
  }
}

}  // namespace

Symbols::Symbols(std::vector<Symbol> symbols) {
  if (!std::ranges::is_sorted(symbols, {}, &Symbol::address)) {
    std::ranges::stable_sort(symbols, {}, &Symbol::address);
  }
  std::size_t kept = 0;
  for (std::size_t index = 0; index < symbols.size(); ++index) {
    Symbol symbol = symbols[index];
    if (symbol.size == 0) {
      symbol.size =
          index + 1 < symbols.size() ? symbols[index + 1].address - symbol.address : kPage;
    }
    if (kept == 0 || symbols[kept - 1].address != symbol.address) {
      symbols[kept++] = symbol;
      continue;
    }
    Symbol& chosen = symbols[kept - 1];
    if (alias_rank(symbol) > alias_rank(chosen)) std::swap(symbol, chosen);
    if (chosen.size == 0) chosen.size = symbol.size;
  }
  symbols.resize(kept);
  symbols_ = std::move(symbols);
  demangled_.resize(kept);
}

Symbols Symbols::of_file(std::vector<Symbol> symbols, const elf::File& file,
                         const elf::File& image) {
  std::erase_if(symbols, [&](const Symbol& symbol) { return !is_worth_naming(symbol, file); });
  // The version tells two builds of one function apart. It follows the name in the string table.
  for (Symbol& symbol : symbols) {
    if (*(symbol.name.data() + symbol.name.size()) == '@') symbol.name = symbol.name.data();
  }
  if (file.machine() == EM_ARM) {
    constexpr std::uint64_t kThumbBit = 1;
    for (Symbol& symbol : symbols) {
      if (symbol.is_function()) symbol.address &= ~kThumbBit;
    }
  }
  std::deque<std::string> names;
  add_plt(image, symbols, names);
  Symbols result(std::move(symbols));
  result.names_ = std::move(names);
  return result;
}

Symbols Symbols::of_jit_map(std::string_view text) {
  const auto hex = [](std::string_view word) {
    return base::parse_integer<std::uint64_t>(word.substr(word.starts_with("0x") ? 2 : 0), 16);
  };
  std::vector<Symbol> symbols;
  std::deque<std::string> names;
  for (const std::string_view line : base::lines(text)) {
    const std::vector<std::string_view> words = base::words(line);
    if (words.size() < 3 || !hex(words[0]) || !hex(words[1])) continue;
    symbols.push_back({names.emplace_back(base::trim(line.substr(words[2].data() - line.data()))),
                       *hex(words[0]), *hex(words[1]), Symbol::Kind::function});
  }
  Symbols result(std::move(symbols));
  result.names_ = std::move(names);
  return result;
}

const Symbol* Symbols::find(std::uint64_t address) {
  // A label inside a function ends at the next label; the function may still go on.
  constexpr int kLookBack = 8;
  auto symbol = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  for (int tries = 0; tries < kLookBack && symbol != symbols_.begin(); ++tries) {
    --symbol;
    if (address - symbol->address >= symbol->size) continue;
    if (auto done = demangled_[symbol - symbols_.begin()]; !done) {
      done = true;
      std::string name = elf::demangle(symbol->name, elf::Parameters::omit);
      if (name != symbol->name) symbol->name = names_.emplace_back(std::move(name));
    }
    return &*symbol;
  }
  return nullptr;
}

}  // namespace trace::model

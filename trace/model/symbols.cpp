#include "trace/model/symbols.h"

#include <elf.h>
#include <gelf.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "elf/demangle.h"

namespace trace::model {
namespace {

constexpr std::uint64_t kPage = 4096;

/// Greater for the name that people know a function by.
auto renown(const Symbol& symbol) {
  return std::tuple(symbol.size > 0, symbol.binding != Symbol::Binding::weak,
                    symbol.binding == Symbol::Binding::global, ~symbol.name.find_first_not_of('_'),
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
  const bool is_arm = file.machine() == EM_AARCH64;
  if (relocations == nullptr || plt == nullptr || relocations->link >= file.sections().size() ||
      (file.machine() != EM_X86_64 && !is_arm)) {
    return;
  }
  const elf::Section& table = file.sections()[relocations->link];
  Elf_Data* entries = elf_getdata(elf_getscn(file.handle(), relocations->index), nullptr);
  Elf_Data* targets = elf_getdata(elf_getscn(file.handle(), table.index), nullptr);
  std::uint64_t address = plt->address + (second != nullptr ? 0 : is_arm ? 2 * kEntry : kEntry);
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
    } else if (renown(symbol) > renown(symbols[kept - 1])) {
      symbols[kept - 1] = symbol;
    }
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
    for (Symbol& symbol : symbols)
      symbol.address &= ~std::uint64_t{symbol.is_function()};  // Thumb.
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

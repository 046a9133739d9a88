#include "elf/kallsyms.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace elf {
namespace {

void set_sizes(std::vector<Symbol>& symbols) {
  constexpr std::uint64_t kLastSize = 4096;  // Nothing says where the last one ends.
  if (!std::ranges::is_sorted(symbols, {}, &Symbol::address)) {
    std::ranges::stable_sort(symbols, {}, &Symbol::address);
  }
  std::uint64_t size = kLastSize;
  for (std::size_t index = symbols.size(); index-- > 0;) {
    if (index + 1 < symbols.size() && symbols[index + 1].address != symbols[index].address) {
      size = symbols[index + 1].address - symbols[index].address;
    }
    symbols[index].size = size;
  }
}

/// Some builds mark their data as executable, and kallsyms then gives variables the letter of code.
void mark_variables(std::vector<Symbol>& kernel) {
  const auto start = std::ranges::find(kernel, "_sdata", &Symbol::name);
  const auto end = std::ranges::find(kernel, "_edata", &Symbol::name);
  if (start == kernel.end() || end == kernel.end()) return;
  for (Symbol& symbol : kernel) {
    if (symbol.address >= start->address && symbol.address < end->address)
      symbol.kind = Symbol::Kind::object;
  }
}

}  // namespace

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  // "ffffffffc0a01000 t tun_open\t[tun]"
  const std::vector<std::string_view> lines = base::lines(text_);
  std::vector<Symbol>& own = modules_[""];
  own.reserve(lines.size());
  for (const std::string_view line : lines) {
    const std::size_t blank = line.find(' ');
    if (blank == std::string_view::npos || blank + 3 >= line.size()) continue;
    const auto address = base::parse_integer<std::uint64_t>(line.substr(0, blank), 16);
    if (!address) continue;
    const auto letter = static_cast<unsigned char>(line[blank + 1]);
    const int type = std::tolower(letter);
    const std::string_view rest = line.substr(blank + 3);
    const std::size_t bracket = rest.ends_with(']') ? rest.rfind('[') : std::string_view::npos;
    Symbol symbol{.name = base::trim(rest.substr(0, bracket)), .address = *address};
    symbol.kind = type == 't' || type == 'w' ? Symbol::Kind::function : Symbol::Kind::object;
    if (letter != type) symbol.binding = Symbol::Binding::global;
    if (type == 'w') symbol.binding = Symbol::Binding::weak;
    const std::string_view module = bracket == std::string_view::npos
                                        ? std::string_view()
                                        : rest.substr(bracket + 1, rest.size() - bracket - 2);
    (module.empty() ? own : modules_[module]).push_back(symbol);
    has_addresses_ = has_addresses_ || *address != 0;
  }
  mark_variables(own);
  if (own.empty()) modules_.erase("");
  for (auto& [module, symbols] : modules_) set_sizes(symbols);
}

bool Kallsyms::has_variables() const {
  // The bounds of some sections are listed in any case, so this asks for one that every kernel has.
  return text_.find(" init_task\n") != std::string::npos;
}

}  // namespace elf

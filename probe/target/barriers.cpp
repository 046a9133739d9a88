#include "probe/target/barriers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "arch/instructions.h"
#include "base/byte_reader.h"
#include "base/file.h"
#include "base/text.h"

namespace probe {
namespace {

constexpr const char* kBlacklisted = "it is blacklisted, since kprobes themselves may run it";
constexpr const char* kNotrace = "it is notrace: the function has no ftrace site";
constexpr const char* kInitText = "it is init text, which the kernel has freed";

bool has(const std::vector<std::uint64_t>& table, std::uint64_t address) {
  return std::ranges::binary_search(table, address);
}

/// How the linker's symbols around a table or a kind of text begin.
constexpr auto kMarkStarts = std::to_array<std::string_view>(
    {"__start_", "__stop_", "_stext", "_etext", "_sinittext", "_einittext", "__kprobes_text_",
     "__noinstr_text_", "__entry_text_"});

/// The same for one pass over all of kallsyms. It lets some others through.
bool may_be_mark(std::string_view name) {
  return name.starts_with("__st") || name.ends_with("text") || name.ends_with("_text_start") ||
         name.ends_with("_text_end");
}

}  // namespace

bool FtraceFunctions::lacks(std::string_view symbol) {
  if (read_.contains(symbol)) return false;
  // "tun_open [tun]"
  for (std::string line; std::getline(list_, line);) {
    if (*read_.insert(line.substr(0, line.find(' '))).first == symbol) return false;
  }
  return !read_.empty();
}

Barriers::Barriers(const Target& target) : target_(target) {
  if (target.is_program()) return;
  const elf::SymbolTable& symbols = target.symbols();
  if (target.code() == nullptr) {
    for (const elf::Symbol& symbol : symbols.all()) {
      if (may_be_mark(symbol.name)) marks_.emplace(symbol.name, symbol.address);
    }
  } else {
    for (const std::string_view start : kMarkStarts) {
      for (const elf::Symbol& symbol : symbols.starting_with(start)) {
        if (symbol.size == 0) marks_.emplace(symbol.name, symbol.address);
      }
    }
  }
  // Without these functions the kernel was configured to allow them.
  const bool refuses_notrace = target.is_module() ||
                               !symbols.family("__within_notrace_func").empty() ||
                               !symbols.family("within_notrace_func").empty();
  if (target.code() == nullptr) {
    if (refuses_notrace && target.is_running() && target.has_addresses()) listed_.emplace();
    return;
  }
  blacklist_ = read({"_kprobe_blacklist", "kprobe_blacklist", 8, false});
  jump_labels_ = read({"__jump_table", "__jump_table", 16, true});
  static_calls_ = read({".static_call_sites", "static_call_sites", 8, true});
  if (!refuses_notrace) return;
  for (const std::string_view section : {"__mcount_loc", "__patchable_function_entries"}) {
    if (ftrace_sites_.empty()) ftrace_sites_ = read({section, "mcount_loc", 8, false});
  }
}

elf::Range Barriers::bounds(std::string_view start, std::string_view end) const {
  const auto first = marks_.find(start);
  const auto last = marks_.find(end);
  if (first == marks_.end() || last == marks_.end()) return {};
  return {first->second, last->second};
}

std::vector<std::uint64_t> Barriers::read(const Table& table) {
  const elf::File& file = *target_.code();
  elf::Range range =
      bounds(fmt::format("__start_{}", table.name), fmt::format("__stop_{}", table.name));
  if (const elf::Section* own = target_.is_module() ? file.section(table.section) : nullptr)
    range = {own->address, own->address + own->size};
  const std::string_view bytes = file.bytes_at(range.begin, range.end - range.begin);

  // An entry that is still to be relocated holds 0: a module's distances do, and the addresses of a
  // kernel that relocates itself at boot, as on arm64.
  std::vector<std::uint64_t> addresses;
  addresses.reserve(bytes.size() / table.entry_size);
  for (std::size_t at = 0; at + table.entry_size <= bytes.size(); at += table.entry_size) {
    const std::int64_t entry = table.is_relative ? base::load<std::int32_t>(bytes.data() + at)
                                                 : base::load<std::int64_t>(bytes.data() + at);
    if (entry != 0) addresses.push_back(table.is_relative ? range.begin + at + entry : entry);
  }
  if (!bytes.empty() && (addresses.empty() || target_.is_module())) {
    const elf::Section* section = file.section_at(range.begin);
    const auto [known, is_new] = relocations_.try_emplace(section);
    if (is_new) known->second = relocations(file, *section);
    for (const elf::Relocation& each : known->second) {
      const bool starts_entry =
          range.contains(each.address) && (each.address - range.begin) % table.entry_size == 0;
      if (starts_entry && each.target) addresses.push_back(*each.target);
    }
  }
  if (!std::ranges::is_sorted(addresses)) std::ranges::sort(addresses);
  return addresses;
}

std::optional<std::string> Barriers::at_instruction(std::uint64_t address) const {
  if (has(jump_labels_, address))
    return "the instruction there is a jump label, which the kernel patches";
  if (has(static_calls_, address))
    return "the instruction there is a static call, which the kernel patches";
  if (target_.code() == nullptr) return std::nullopt;
  const char* reason = target_.is_program() ? arch::uprobe_barrier(*target_.code(), address)
                                            : arch::kprobe_barrier(*target_.code(), address);
  if (reason == nullptr) return std::nullopt;
  return reason;
}

std::optional<std::string> Barriers::in_section(std::uint64_t address) const {
  const elf::File* code = target_.code();
  const elf::Section* section = code == nullptr ? nullptr : code->section_at(address);
  const std::string_view section_name = section == nullptr ? "" : section->name;
  if (target_.is_module() && target_.is_running() && section_name.starts_with(".init"))
    return std::string(kInitText) + "; unload the module first";
  if (bounds("_sinittext", "_einittext").contains(address)) return kInitText;
  const elf::Range text = bounds("_stext", "_etext");
  if (text.end != 0 && !text.contains(address)) return "it lies outside the running kernel's text";
  for (const std::string_view name : {"kprobes", "noinstr", "entry"}) {
    if (section_name == fmt::format(".{}.text", name) ||
        bounds(fmt::format("__{}_text_start", name), fmt::format("__{}_text_end", name))
            .contains(address)) {
      return kBlacklisted;
    }
  }
  return std::nullopt;
}

/// Whether none of the symbols has an ftrace site, in a kernel that demands one.
bool Barriers::is_notrace(const std::vector<elf::Symbol>& symbols) {
  const auto has_site = [&](const elf::Symbol& each) {
    const auto site = std::ranges::lower_bound(ftrace_sites_, each.address);
    return site != ftrace_sites_.end() && *site - each.address < each.size;
  };
  if (!listed_) return !ftrace_sites_.empty() && std::ranges::none_of(symbols, has_site);
  const auto is_listed = [&](const elf::Symbol& each) { return !listed_->lacks(each.name); };
  if (std::ranges::any_of(symbols, is_listed)) return false;
  // The list has only one of a function's names.
  return std::ranges::none_of(target_.symbols().all(), [&](const elf::Symbol& alias) {
    return alias.address == symbols.front().address && is_listed(alias);
  });
}

std::optional<std::string> Barriers::at(std::uint64_t address) {
  if (target_.is_program()) return at_instruction(address);
  if (auto reason = in_section(address)) return reason;
  const auto function = target_.symbols().function_at(address);
  if (!function) return std::nullopt;
  // The kernel judges "foo.cold" by "foo" as well.
  std::vector<elf::Symbol> judged = {*function};
  if (const std::size_t dot = function->name.find('.'); dot != std::string_view::npos) {
    std::ranges::copy(target_.symbols().named(function->name.substr(0, dot)),
                      std::back_inserter(judged));
  }
  const auto is_blacklisted = [&](const elf::Symbol& each) {
    return has(blacklist_, each.address);
  };
  if (std::ranges::any_of(judged, is_blacklisted)) return kBlacklisted;
  if (is_notrace(judged)) return kNotrace;
  return at_instruction(address);
}

bool Barriers::lacks_only_ftrace_site(std::uint64_t address) {
  return at(address) == kNotrace;
}

PublishedBarriers::PublishedBarriers() {
  // "0xffffffff81000000-0xffffffff81000010\tNAME"
  const std::string text = base::try_read_file("/sys/kernel/debug/kprobes/blacklist").value_or("");
  for (const std::string_view line : base::lines(text)) {
    const std::vector<std::string_view> words = base::words(line);
    if (words.size() > 1) blacklist_.emplace(words[1]);
  }
}

std::optional<std::string> PublishedBarriers::at(std::string_view symbol) {
  const std::string_view stem = symbol.substr(0, symbol.find('.'));
  if (blacklist_.contains(symbol) || blacklist_.contains(stem)) return kBlacklisted;
  if (traceable_.lacks(symbol) && traceable_.lacks(stem)) return kNotrace;
  return std::nullopt;
}

}  // namespace probe

#include "probe/target/barriers.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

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

/// Whether it may be one of the linker's symbols around a table or a kind of text.
bool is_mark(std::string_view name) {
  return name.starts_with("__st") || name.ends_with("text") || name.ends_with("_text_start") ||
         name.ends_with("_text_end");
}

}  // namespace

Barriers::Barriers(const Target& target) : target_(target) {
  if (target.is_program()) return;
  bool checks_notrace = target.is_module();
  for (const elf::Symbol& symbol : target.symbols().all()) {
    if ((symbol.size == 0 || target.code() == nullptr) && is_mark(symbol.name))
      marks_.emplace(symbol.name, symbol.address);
    // Without this function the kernel was configured to allow them.
    checks_notrace = checks_notrace || symbol.name.ends_with("within_notrace_func");
  }
  if (target.code() == nullptr) return;
  blacklist_ = table("_kprobe_blacklist", "kprobe_blacklist", 8, false);
  jump_labels_ = table("__jump_table", "__jump_table", 16, true);
  static_calls_ = table(".static_call_sites", "static_call_sites", 8, true);
  // An arm64 kernel fills this table in when it relocates itself.
  if (checks_notrace && target.machine() == EM_X86_64)
    traceable_ = table("__mcount_loc", "mcount_loc", 8, false);
  for (auto* each : {&blacklist_, &jump_labels_, &static_calls_, &traceable_}) {
    if (!std::ranges::is_sorted(*each)) std::ranges::sort(*each);
  }
}

elf::Range Barriers::bounds(std::string_view start, std::string_view end) const {
  const auto first = marks_.find(start);
  const auto last = marks_.find(end);
  return first == marks_.end() || last == marks_.end() ? elf::Range()
                                                       : elf::Range{first->second, last->second};
}

std::vector<std::uint64_t> Barriers::table(std::string_view section, std::string_view name,
                                           unsigned entry_size, bool is_relative) const {
  const elf::File& file = *target_.code();
  elf::Range range = bounds(fmt::format("__start_{}", name), fmt::format("__stop_{}", name));
  std::vector<std::uint64_t> addresses;
  if (const elf::Section* own = target_.is_module() ? file.section(section) : nullptr) {
    range = {own->address, own->address + own->size};
    for (const elf::Relocation& relocation : relocations(file, *own)) {
      if ((relocation.address - own->address) % entry_size == 0 && relocation.target)
        addresses.push_back(*relocation.target);
    }
    if (is_relative) return addresses;
  }
  const std::string_view bytes = file.bytes_at(range.begin, range.end - range.begin);
  addresses.reserve(bytes.size() / entry_size);
  for (std::size_t at = 0; at + entry_size <= bytes.size(); at += entry_size) {
    addresses.push_back(is_relative ? range.begin + at + base::load<std::int32_t>(bytes.data() + at)
                                    : base::load<std::uint64_t>(bytes.data() + at));
  }
  return addresses;
}

std::optional<std::string> Barriers::in_program(std::uint64_t address) const {
  if (target_.machine() != EM_X86_64) return std::nullopt;
  for (const char byte : target_.code()->bytes_at(address, 15)) {
    if (std::string_view("\xf0\x26\x2e\x36\x3e").find(byte) != std::string_view::npos) {
      return "uprobes do not take an instruction with a lock or segment prefix";
    }
    // Older kernels take some of these for jumps, and so corrupt the program.
    if (byte == '\xc4' || byte == '\xc5' || byte == '\x62')
      return "uprobes mistake AVX instructions for others";
    if (byte == '\xcc' || byte == '\xf4') return "the instruction there is a trap";
    if (std::string_view("\x66\x67\xf2\xf3\x64\x65").find(byte) == std::string_view::npos) break;
  }
  return std::nullopt;
}

std::optional<std::string> Barriers::at(std::uint64_t address) {
  if (target_.is_program()) return in_program(address);
  const elf::File* code = target_.code();
  const elf::Section* section = code == nullptr ? nullptr : code->section_at(address);
  const std::string_view section_name = section == nullptr ? "" : section->name;
  if (target_.is_module() ? target_.is_running() && section_name.starts_with(".init")
                          : bounds("_sinittext", "_einittext").contains(address)) {
    return target_.is_module() ? std::string(kInitText) + "; unload the module first" : kInitText;
  }
  const elf::Range text = bounds("_stext", "_etext");
  if (text.end != 0 && !text.contains(address)) return "it lies outside the running kernel's text";
  for (const std::string_view name : {"kprobes", "noinstr", "entry"}) {
    if (section_name == fmt::format(".{}.text", name) ||
        bounds(fmt::format("__{}_text_start", name), fmt::format("__{}_text_end", name))
            .contains(address)) {
      return kBlacklisted;
    }
  }
  const auto function = target_.symbols().function_at(address);
  if (!function || code == nullptr) return std::nullopt;
  // The kernel judges "foo.cold" by "foo" as well.
  std::vector<elf::Symbol> judged = {*function};
  if (const std::size_t dot = function->name.find('.'); dot != std::string_view::npos) {
    std::ranges::copy(target_.symbols().named(function->name.substr(0, dot)),
                      std::back_inserter(judged));
  }
  if (std::ranges::any_of(judged,
                          [&](const elf::Symbol& each) { return has(blacklist_, each.address); })) {
    return kBlacklisted;
  }
  const auto is_traceable = [&](const elf::Symbol& each) {
    const auto site = std::ranges::lower_bound(traceable_, each.address);
    return site != traceable_.end() && *site - each.address < each.size;
  };
  if (!traceable_.empty() && std::ranges::none_of(judged, is_traceable)) return kNotrace;
  if (has(jump_labels_, address))
    return "the instruction there is a jump label, which the kernel patches";
  if (has(static_calls_, address))
    return "the instruction there is a static call, which the kernel patches";
  if (target_.machine() == EM_X86_64 && code->bytes_at(address, 2) == "\x0f\x0b") {
    return "the instruction there is the trap of a BUG() or WARN()";
  }
  return std::nullopt;
}

PublishedBarriers::PublishedBarriers() {
  const auto read = [](const char* path, std::size_t column, auto& names) {
    const std::string text = base::try_read_file(path).value_or("");
    for (const std::string_view line : base::lines(text)) {
      const std::vector<std::string_view> words = base::words(line);
      if (words.size() > column) names.emplace(words[column]);
    }
  };
  read("/sys/kernel/debug/kprobes/blacklist", 1, blacklist_);
  read("/sys/kernel/tracing/available_filter_functions", 0, traceable_);
}

std::optional<std::string> PublishedBarriers::at(std::string_view symbol) const {
  const std::string_view stem = symbol.substr(0, symbol.find('.'));
  if (blacklist_.contains(symbol) || blacklist_.contains(stem)) return kBlacklisted;
  if (!traceable_.empty() && !traceable_.contains(symbol) && !traceable_.contains(stem))
    return kNotrace;
  return std::nullopt;
}

}  // namespace probe

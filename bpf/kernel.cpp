#include "bpf/kernel.h"

#include <bpf/btf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "base/error.h"
#include "bpf/facts.h"

namespace bpf {
namespace {

const btf_type* resolved(const btf* types, std::uint32_t id) {
  const int plain = btf__resolve_type(types, id);
  return btf__type_by_id(types, plain < 0 ? 0 : plain);
}

/// Looks into members that have no name, too.
std::optional<std::uint32_t> find_member(const btf* types, const btf_type* record,
                                         std::string_view name) {
  if (!btf_is_composite(record)) return std::nullopt;
  for (std::uint32_t index = 0; index < btf_vlen(record); ++index) {
    const btf_member& member = btf_members(record)[index];
    const std::uint32_t offset = btf_member_bit_offset(record, index) / 8;
    const std::string_view own = btf__name_by_offset(types, member.name_off);
    if (own == name) return offset;
    if (!own.empty()) continue;
    if (const auto inner = find_member(types, resolved(types, member.type), name))
      return offset + *inner;
  }
  return std::nullopt;
}

std::span<const btf_param> parameters_of(const btf* types, std::uint32_t function) {
  const btf_type* prototype = btf__type_by_id(types, btf__type_by_id(types, function)->type);
  return {btf_params(prototype), btf_vlen(prototype)};
}

Fact id_of(const btf* types, const char* name, std::uint32_t kind) {
  const int id = btf__find_by_name_kind(types, name, kind);
  return id < 0 ? std::nullopt : Fact(id);
}

/// Its parameters, if all of them are words.
Fact count_words(const btf* types, std::uint32_t function) {
  const auto is_word = [&](const btf_param& parameter) {
    const btf_type* type = resolved(types, parameter.type);
    return btf_is_ptr(type) || ((btf_is_int(type) || btf_is_any_enum(type)) && type->size <= 8);
  };
  const std::span<const btf_param> parameters = parameters_of(types, function);
  return std::ranges::all_of(parameters, is_word) ? Fact(parameters.size()) : std::nullopt;
}

std::string member_question(const char* type, std::string_view member) {
  return fmt::format("offset of {}.{}", type, member);
}

}  // namespace

std::optional<std::uint64_t> Kernel::address_of(const std::string& symbol,
                                                const std::string& module) {
  // A line is "ffffffff81000000 T _text", with a tab and "[MODULE]" after a module's symbol.
  constexpr std::size_t kNameColumn = 19;
  constexpr int kHex = 16;
  const std::string wanted = module.empty() ? symbol : fmt::format("{}\t[{}]", symbol, module);
  if (!symbols_.is_open()) symbols_.open("/proc/kallsyms");
  for (std::string line; !addresses_.contains(wanted) && std::getline(symbols_, line);) {
    if (line.size() > kNameColumn)
      addresses_.emplace(line.substr(kNameColumn), std::strtoull(line.c_str(), nullptr, kHex));
  }
  const auto found = addresses_.find(wanted);
  if (found == addresses_.end() || found->second == 0) return std::nullopt;
  return found->second;
}

const btf* Kernel::types() {
  if (!types_) types_.reset(btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free);
  if (!types_) throw base::system_error(errno, "cannot read the kernel's BTF");
  return types_.get();
}

std::uint32_t Kernel::struct_id(const char* name) {
  const int id = btf__find_by_name_kind(types(), name, BTF_KIND_STRUCT);
  if (id < 0) throw base::Error({.message = fmt::format("the kernel has no struct {}", name)});
  return static_cast<std::uint32_t>(id);
}

bool Kernel::has_member(const char* type, std::string_view member) {
  const auto find = [&] {
    return find_member(types(), btf__type_by_id(types(), struct_id(type)), member);
  };
  return remembered(member_question(type, member), find).has_value();
}

std::uint32_t Kernel::offset_of(const char* type, std::string_view member) {
  if (!has_member(type, member))
    throw base::Error({.message = fmt::format("the kernel's struct {} has no {}", type, member)});
  return remembered(member_question(type, member), {}).value();  // It has just been found.
}

std::uint32_t Kernel::size_of(const char* type) {
  const auto find = [&] { return Fact(btf__type_by_id(types(), struct_id(type))->size); };
  return remembered(fmt::format("size of {}", type), find).value();
}

std::optional<std::uint32_t> Kernel::variable(const char* name) {
  return remembered(fmt::format("variable {}", name),
                    [&] { return id_of(types(), name, BTF_KIND_VAR); });
}

std::optional<Kernel::Function> Kernel::function(const std::string& name) {
  const Fact id =
      remembered("function " + name, [&] { return id_of(types(), name.c_str(), BTF_KIND_FUNC); });
  if (!id) return std::nullopt;
  const Fact parameters = remembered("words of " + name, [&] { return count_words(types(), *id); });
  if (!parameters) return std::nullopt;
  return Function{*id, *parameters};
}

/// The kernel began to count them when it began to report a kprobe's misses to BPF.
bool Kernel::counts_skipped_hits() {
  const auto find = [&] {
    const Fact id = id_of(types(), "bpf_get_perf_event_info", BTF_KIND_FUNC);
    const auto is_missed = [&](const btf_param& each) {
      return std::string_view(btf__name_by_offset(types(), each.name_off)) == "missed";
    };
    return id && std::ranges::any_of(parameters_of(types(), *id), is_missed) ? id : std::nullopt;
  };
  return remembered("reporter of misses", find).has_value();
}

}  // namespace bpf

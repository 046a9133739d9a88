#include "dwarf/debug_info.h"

#include <algorithm>
#include <cstdlib>

#include "dwarf/die_type.h"

namespace dwarf {
namespace {

/// "a", "b<c::d>" and "e" for "a::b<c::d>::e".
std::vector<std::string_view> components(std::string_view name) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at + 1 < name.size(); ++at) {
    if (at == start && name.substr(at).starts_with("operator")) break;
    if (name[at] == '<' || name[at] == '(') ++depth;
    if (name[at] == '>' || name[at] == ')') --depth;
    if (depth != 0 || name.substr(at, 2) != "::") continue;
    parts.push_back(name.substr(start, at - start));
    start = at + 2;
    ++at;
  }
  parts.push_back(name.substr(start));
  std::erase(parts, "(anonymous namespace)");
  return parts;
}

bool is_same_text(std::string_view left, std::string_view right) {
  const auto squeezed = [](std::string_view text) {
    std::string result(text);
    std::erase(result, ' ');
    return result;
  };
  return squeezed(left) == squeezed(right);
}

}  // namespace

std::string_view last_component(std::string_view name) {
  const std::vector<std::string_view> parts = components(name);
  return parts.empty() ? name : parts.back();
}

bool names_match(std::string_view typed, std::string_view qualified) {
  const bool is_from_top = typed.starts_with("::");
  const auto wanted = components(typed.substr(is_from_top ? 2 : 0));
  const auto whole = components(qualified);
  if (wanted.size() > whole.size() || (is_from_top && wanted.size() < whole.size())) return false;
  return std::equal(wanted.rbegin(), wanted.rend(), whole.rbegin(), [](auto part, auto full) {
    return is_same_text(part, full) || part == without_template_arguments(full);
  });
}

DebugInfo::DebugInfo(std::shared_ptr<const elf::File> file, std::shared_ptr<const elf::File> image)
    : image_(std::move(image)),
      units_(std::move(file)),
      index_(units_),
      exception_frames_(nullptr, dwarf_cfi_end) {}

Die DebugInfo::function_at(std::uint64_t address) {
  const Die unit = units_.unit_at(address);
  return unit ? dwarf::function_at(unit, address) : Die();
}

std::optional<Expression> DebugInfo::frame_address(std::uint64_t address) {
  // A module's .eh_frame is not relocated.
  if (!exception_frames_ && !image_->is_relocatable()) {
    exception_frames_.reset(dwarf_getcfi_elf(image_->handle()));
  }
  Dwarf_Frame* raw = nullptr;
  if (dwarf_cfi_addrframe(exception_frames_.get(), address, &raw) != 0 &&
      dwarf_cfi_addrframe(dwarf_getcfi(units_.file().dwarf()), address, &raw) != 0) {
    return std::nullopt;
  }
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> frame(raw, &std::free);
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(raw, &ops, &count) != 0 || count == 0) return std::nullopt;
  Expression expression;
  for (const Dwarf_Op& op : std::span(ops, count)) {
    expression.push_back({op.atom, op.number, op.number2, op.offset});
  }
  return expression;
}

TypePtr DebugInfo::as_type(const Die& die) {
  return to_type(die, index_);
}

std::vector<TypePtr> DebugInfo::find_types(std::string_view name) {
  constexpr std::size_t kMostCopies = 256;  // Every unit of a kernel defines u32.
  std::vector<TypePtr> found;
  const std::string_view own = without_template_arguments(last_component(name));
  for (const Die& die : index_.find(NameKind::type, own, own == name ? kMostCopies : SIZE_MAX)) {
    if (names_match(name, index_.qualified_name(die))) found.push_back(as_type(die));
  }
  return found;
}

TypePtr DebugInfo::find_enum_with(std::string_view enumerator) {
  const std::vector<Die> found = index_.find(NameKind::enumerator, enumerator, 1);
  return found.empty() ? nullptr : as_type(found.front());
}

std::vector<std::string_view> DebugInfo::type_names() {
  return index_.names(NameKind::type);
}

std::vector<std::string_view> DebugInfo::enumerator_names() {
  return index_.names(NameKind::enumerator);
}

}  // namespace dwarf

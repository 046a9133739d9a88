#include "probe/value/decoding.h"

#include <algorithm>

#include "base/text.h"
#include "probe/value/flags.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using schema::Display;
using TypeKind = dwarf::Type::Kind;

constexpr std::size_t kMaxEnumerators = 4096;

bool has_typedef(TypePtr type, std::string_view name) {
  (void)underlying(type);  // It throws if the typedefs have no end.
  for (; type->kind == TypeKind::alias || type->kind == TypeKind::qualified;
       type = type->target()) {
    if (type->name == name) return true;
  }
  return false;
}

/// The prefix of the flags that a number of the kernel holds, or null.
const char* usual_flags_of(const Object& object) {
  if (has_typedef(object.type, "gfp_t")) return "GFP_";
  if (has_typedef(object.type, "fmode_t")) return "FMODE_";
  if (object.member_name == "file.f_flags") return "O_";
  const bool is_named_so =
      object.name == "vm_flags" || object.member_name == "vm_area_struct.vm_flags";
  if (has_typedef(object.type, "vm_flags_t") || (is_named_so && size_of(object.type) == 8))
    return "VM_";
  return nullptr;
}

Decoding kernel_decoding(const Object& object, Evaluator& evaluator) {
  if (has_typedef(object.type, "umode_t")) return {Display::octal};
  if (has_typedef(object.type, "dev_t")) return {Display::device};
  const char* family = usual_flags_of(object);
  if (family == nullptr) return {};
  try {
    return {Display::flags,
            flag_names({family, {}}, evaluator.variables().frame().target(), evaluator.types())};
  } catch (const base::Error&) {
    return {};  // This kernel does not name them, so the number stays.
  }
}

}  // namespace

Decoding names_of_enum(const TypePtr& enumeration) {
  Decoding decoding{Display::enumeration};
  for (const dwarf::Enumerator& each : enumeration->enumerators()) {
    if (base::is_identifier(each.name) && decoding.enumerators.size() < kMaxEnumerators)
      decoding.enumerators.push_back({each.name, each.number});
  }
  return decoding;
}

Decoding decoding_of(const Object& object, Evaluator& evaluator, bool decodes_unasked) {
  if (!object.type) return {};
  const bool in_kernel = !evaluator.variables().frame().target().is_program();
  TypePtr type = underlying(object.type);
  if (decodes_unasked && in_kernel && type->is_record() && type->name == "in_addr")
    return {Display::ipv4};
  while (is_wrapper(type)) type = underlying(type->members()[0].type);
  if (type->kind == TypeKind::boolean) return {Display::boolean};
  if (type->kind == TypeKind::enumeration)
    return names_of_enum(evaluator.types().complete(type, object.span));
  if (type->kind == TypeKind::pointer) {
    if (underlying(type->target())->kind == TypeKind::function) return {Display::symbol};
    return {in_kernel ? Display::error : Display::plain};
  }
  return decodes_unasked && in_kernel ? kernel_decoding(object, evaluator) : Decoding();
}

std::optional<std::uint64_t> length_if_binary(std::string_view member_name,
                                              std::optional<std::uint64_t> length) {
  constexpr std::uint64_t kSocketData = 14;  // Some kernels declare no length.
  constexpr std::uint64_t kMacAddress = 6;
  constexpr std::uint64_t kUuid = 16;
  const std::string_view name = member_name.substr(member_name.rfind('.') + 1);
  if (name == "sa_data") return kSocketData;
  if (length.value_or(0) <= 1) return std::nullopt;
  const std::vector<std::string_view> words = base::split(name, '_');
  const auto has_any = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted) != words.end();
  };
  const bool is_binary =
      has_any({"blob", "bytes", "cb", "data", "pad", "padding", "payload", "raw", "reserved"}) ||
      (length == kMacAddress && has_any({"addr", "hwaddr", "mac"})) ||
      (length == kUuid && has_any({"guid", "uuid"}));
  return is_binary ? length : std::nullopt;
}

}  // namespace probe

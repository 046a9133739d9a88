#include "probe/target/types.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/suggest.h"
#include "base/text.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using Kind = dwarf::Type::Kind;

/// The types that need no debuginfo. Null for any other name.
TypePtr builtin(const std::string& name, bool is_char_signed) {
  if (name == "void") return dwarf::void_type();
  for (const unsigned size : {1U, 2U, 4U, 8U}) {
    for (const char* form : {"u{}", "__u{}", "uint{}_t", "s{}", "__s{}", "int{}_t"}) {
      const bool is_signed = std::string_view(form).find('u') == std::string_view::npos;
      if (name == fmt::format(fmt::runtime(form), 8 * size))
        return dwarf::integer_type(name, size, is_signed);
    }
  }
  unsigned size = 4;
  std::optional<bool> is_signed;
  for (const std::string_view word : base::words(name)) {
    if (word == "signed" || word == "unsigned") {
      is_signed = word == "signed";
    } else if (word == "char" || word == "short" || word == "long") {
      size = word == "char" ? 1 : word == "short" ? 2 : 8;
    } else if (word != "int") {
      return nullptr;
    }
  }
  return dwarf::integer_type(name, size, is_signed.value_or(size > 1 || is_char_signed));
}

std::string_view keyword_of(const TypePtr& type) {
  return type->kind == Kind::structure     ? "struct"
         : type->kind == Kind::union_      ? "union"
         : type->kind == Kind::enumeration ? "enum"
                                           : "";
}

/// Equal for two definitions of one type.
std::string fingerprint(const TypePtr& declared) {
  const TypePtr type = underlying(declared);
  std::string text =
      type->is_record() ? fmt::format("{} {}", spell(type), type->size) : spell(type);
  if (type->kind == Kind::integer) return fmt::format("{} {}", type->size, type->is_signed);
  for (const dwarf::Member& member : type->members())
    text += fmt::format(" {}@{}", member.name, member.bit_offset);
  return text;
}

}  // namespace

std::vector<TypePtr> Types::candidates(const TypeName& name) const {
  const auto is_other = [&](const TypePtr& type) {
    return !type->is_complete || (!name.keyword.empty() && keyword_of(type) != name.keyword);
  };
  std::vector<TypePtr> found;
  for (const dwarf::Die& child : unit_) {
    const int tag = child.tag();
    const bool is_type = tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
                         tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef ||
                         tag == DW_TAG_base_type;
    if (is_type && child.name() == name.name.text)
      found.push_back(target_.debug_info()->as_type(child));
  }
  std::erase_if(found, is_other);
  if (found.empty() && target_.types() != nullptr)
    found = target_.types()->find_types(name.name.text);
  std::erase_if(found, is_other);
  if (found.empty() && target_.is_module() && target_.btf() == nullptr)
    return Types(target_.kernel(), {}).candidates(name);
  // A kernel's Rust code has its own copies of C's types, in namespaces.
  const auto is_nested = [&](const TypePtr& type) { return type->name != name.name.text; };
  if (!target_.is_program() && !std::ranges::all_of(found, is_nested))
    std::erase_if(found, is_nested);
  // In C a bare name is a typedef's.
  const auto is_tagged = [](const TypePtr& type) { return !keyword_of(type).empty(); };
  if (!std::ranges::all_of(found, is_tagged)) std::erase_if(found, is_tagged);
  const auto is_declared = [](const TypePtr& type) { return !underlying(type)->is_complete; };
  if (!std::ranges::all_of(found, is_declared)) std::erase_if(found, is_declared);
  std::set<std::string> seen;
  std::erase_if(found, [&](const TypePtr& type) { return !seen.insert(fingerprint(type)).second; });
  return found;
}

std::vector<TypePtr> Types::find_all(const TypeName& name) const {
  const bool is_char_signed = target_.architecture().is_char_signed;
  if (TypePtr type = name.keyword.empty() ? builtin(name.name.text, is_char_signed) : nullptr)
    return {type};
  std::vector<TypePtr> found = candidates(name);
  if (!found.empty()) return found;
  const std::string whole =
      name.keyword.empty() ? name.name.text : name.keyword + ' ' + name.name.text;
  if (target_.types() == nullptr)
    target_.require_debug_info(name.name.span, fmt::format("the type '{}'", whole));
  const std::vector<TypePtr> others = candidates({.name = name.name});
  fail(name.name.span, fmt::format("{} does not define '{}'", target_.title(), whole),
       others.empty() ? base::did_you_mean(name.name.text, target_.types()->type_names())
                      : fmt::format("did you mean '{}'?", spell(others[0])));
}

TypePtr Types::find(const TypeName& name) const {
  const std::vector<TypePtr> found = find_all(name);
  if (found.size() > 1) {
    fail(name.name.span,
         fmt::format("{} different types are called '{}', and this file defines none of them",
                     found.size(), name.name.text),
         "'kprobe type' shows them; a member can be fetched by its offset, as in +8(pointer):u32");
  }
  TypePtr type = found[0];
  for (unsigned count = 0; count < name.pointers; ++count) type = dwarf::pointer_to(type);
  return type;
}

TypePtr Types::find_enum(const Word& name) const {
  for (const dwarf::Die& child : unit_) {
    if (child.tag() != DW_TAG_enumeration_type) continue;
    for (const dwarf::Die& enumerator : child) {
      if (enumerator.name() == name.text) return target_.debug_info()->as_type(child);
    }
  }
  for (const char* keyword : {"enum", ""}) {
    for (const TypePtr& type : candidates({keyword, name})) {
      if (underlying(type)->kind == Kind::enumeration) return underlying(type);
    }
  }
  if (target_.types() == nullptr) target_.require_debug_info(name.span, "an enum");
  if (TypePtr type = target_.types()->find_enum_with(name.text)) return type;
  fail(name.span, fmt::format("{} has no enum and no enumerator '{}'", target_.title(), name.text),
       base::did_you_mean(name.text, target_.types()->type_names()));
}

TypePtr Types::complete(const TypePtr& declared, const base::Span& span) const {
  TypePtr type = underlying(declared);
  if (type->is_complete) return type;
  return underlying(find({std::string(keyword_of(type)), {type->name, span}}));
}

}  // namespace probe

#include "probe/value/members.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/suggest.h"

namespace probe {
namespace {

/// The kernel's sock.h has a macro sk_NAME for each __sk_common.skc_NAME that a socket uses, and
/// debuginfo has no macros.
std::optional<Object> socket_member(const Object& record, std::string_view name) {
  if (underlying(record.type)->name != "sock" || !name.starts_with("sk_")) return std::nullopt;
  Object object = record;
  for (const std::string& step :
       {std::string("__sk_common"), "skc" + std::string(name.substr(2))}) {
    const std::vector<dwarf::Member> members = visible_members(object.type);
    const auto found = std::ranges::find(members, step, &dwarf::Member::name);
    if (found == members.end()) return std::nullopt;
    object = member_object(object, *found);
  }
  return object;
}

/// For a name that is a member's member. Empty if there is none.
std::string hint_for_member(std::string_view name, const std::vector<dwarf::Member>& members) {
  for (const dwarf::Member& outer : members) {
    if (!underlying(outer.type)->is_record()) continue;
    for (const dwarf::Member& inner : visible_members(outer.type)) {
      if (inner.name == name) return fmt::format("did you mean '{}.{}'?", outer.name, inner.name);
    }
  }
  return {};
}

/// For a misspelt name, of a member or of a member's member. Empty if none is near.
std::string hint_for_spelling(std::string_view name, const std::vector<std::string_view>& names,
                              const std::vector<dwarf::Member>& members) {
  if (std::string hint = base::did_you_mean(name, names); !hint.empty()) return hint;
  for (const dwarf::Member& each : members) {
    if (!underlying(each.type)->is_record()) continue;
    std::vector<std::string> inner;
    for (const dwarf::Member& part : visible_members(each.type)) inner.emplace_back(part.name);
    const std::string near = base::did_you_mean(name, inner);
    if (!near.empty()) return fmt::format("in its member '{}', {}", each.name, near);
  }
  return {};
}

}  // namespace

Object member_object(const Object& record, const dwarf::Member& member) {
  Object object = record.part(member.type, member.bit_offset, member.bit_size);
  object.member_name = underlying(record.type)->name + '.' + member.name;
  return object;
}

Object member_named(const Object& record, const Word& name) {
  const std::vector<dwarf::Member> members = visible_members(record.type);
  std::vector<std::string_view> names;
  const dwarf::Member* found = nullptr;
  for (const dwarf::Member& each : members) {
    names.push_back(each.name);
    // Rust's tuples have the members "__0" and so on.
    if (each.name != name.text &&
        (std::isdigit(name.text[0]) == 0 || each.name != "__" + name.text))
      continue;
    if (found != nullptr)
      fail(name.span, fmt::format("'{}' inherits '{}' twice", spell(record.type), name.text));
    found = &each;
  }
  if (found != nullptr) return member_object(record, *found);
  if (std::optional<Object> common = socket_member(record, name.text)) return std::move(*common);
  std::string hint = hint_for_member(name.text, members);
  if (hint.empty()) hint = hint_for_spelling(name.text, names, members);
  if (hint.empty() && !record.type->name.empty())
    hint = fmt::format("'kprobe type {}' lists its members", record.type->name);
  fail(name.span, fmt::format("'{}' has no member '{}'", spell(record.type), name.text), hint);
}

}  // namespace probe

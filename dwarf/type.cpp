#include "dwarf/type.h"

#include <fmt/core.h>

#include <algorithm>

#include "dwarf/die.h"

namespace dwarf {
namespace {

using Kind = Type::Kind;

constexpr unsigned kMaxTypeDepth = 64;
constexpr std::size_t kMaxMembers = 1 << 16;

void check_depth(unsigned depth) {
  if (depth > kMaxTypeDepth) fail_damaged("a type contains itself");
}

class Pointer : public Type {
 public:
  explicit Pointer(TypePtr to) : target_(std::move(to)) {
    kind = Kind::pointer;
    size = 8;
  }
  [[nodiscard]] TypePtr target() const override { return target_; }

 private:
  TypePtr target_;
};

std::string join(const std::string& left, const std::string& right) {
  return right.empty() || right[0] == '[' ? left + right : left + ' ' + right;
}

/// C writes a declaration from the name outwards: `inner` is what stands so far, and each type
/// wraps it and hands it to its target. For a pointer to an array of int, "p" becomes "*p",
/// "(*p)[3]" and "int (*p)[3]". `budget` bounds the whole, as parameters branch out.
std::string declare(const TypePtr& type, std::string inner, unsigned& budget) {
  if (budget == 0) return "...";
  --budget;
  const auto tagged = [&](std::string_view word) {
    return join(fmt::format("{} {}", word, type->name.empty() ? "{...}" : type->name), inner);
  };
  const bool binds = type->kind == Kind::array || type->kind == Kind::function;
  if (binds && (inner.starts_with('*') || inner.starts_with('&'))) inner = '(' + inner + ')';
  switch (type->kind) {
    case Kind::nothing:
      return join("void", inner);
    case Kind::structure:
      return tagged("struct");
    case Kind::union_:
      return tagged("union");
    case Kind::enumeration:
      return tagged("enum");
    case Kind::pointer:
    case Kind::reference:
      return declare(type->target(), (type->kind == Kind::pointer ? '*' : '&') + inner, budget);
    case Kind::array:
      inner += type->length ? fmt::format("[{}]", *type->length) : "[]";
      return declare(type->target(), inner, budget);
    case Kind::function: {
      std::string list;
      for (const Member& parameter : type->members()) {
        list += (list.empty() ? "" : ", ") + declare(parameter.type, "", budget);
      }
      return declare(type->target(), fmt::format("{}({})", inner, list.empty() ? "void" : list),
                     budget);
    }
    case Kind::qualified: {
      const TypePtr target = type->target();
      if (type->name.empty()) return declare(target, inner, budget);
      if (target->kind == Kind::pointer) return declare(target, join(type->name, inner), budget);
      const std::string rest = declare(target, inner, budget);
      return rest.starts_with(type->name + ' ') ? rest : type->name + ' ' + rest;
    }
    default:
      return join(type->name, inner);
  }
}

void flatten(const TypePtr& record, std::uint64_t bit_offset, unsigned depth, std::size_t& visited,
             std::vector<std::pair<unsigned, Member>>& found) {
  check_depth(depth);
  for (Member& member : underlying(record)->members()) {
    if (++visited > kMaxMembers) fail_damaged("a struct has too many members");
    member.bit_offset += bit_offset;
    if (!member.name.empty()) {
      found.emplace_back(depth, std::move(member));
    } else if (underlying(member.type)->is_record()) {
      flatten(member.type, member.bit_offset, depth + 1, visited, found);
    }
  }
}

}  // namespace

TypePtr Type::target() const {
  return void_type();
}

TypePtr void_type() {
  return std::make_shared<Type>();
}

TypePtr integer_type(std::string name, unsigned size, bool is_signed) {
  auto type = std::make_shared<Type>();
  type->kind = Kind::integer;
  type->name = std::move(name);
  type->size = size;
  type->is_signed = is_signed;
  return type;
}

TypePtr pointer_to(TypePtr target) {
  return std::make_shared<Pointer>(std::move(target));
}

TypePtr underlying(TypePtr type) {
  for (unsigned depth = 0; type->kind == Kind::alias || type->kind == Kind::qualified; ++depth) {
    check_depth(depth);
    type = type->target();
  }
  return type;
}

std::uint64_t size_of(const TypePtr& type) {
  std::uint64_t count = 1;
  TypePtr element = underlying(type);
  for (unsigned depth = 0; element->kind == Kind::array; ++depth) {
    check_depth(depth);
    count *= element->length.value_or(0);
    element = underlying(element->target());
  }
  return count * element->size;
}

bool is_big_endian(TypePtr type) {
  for (unsigned depth = 0; type->kind == Kind::alias || type->kind == Kind::qualified; ++depth) {
    check_depth(depth);
    if (type->name == "__be16" || type->name == "__be32" || type->name == "__be64") return true;
    type = type->target();
  }
  return false;
}

bool is_wrapper(TypePtr type) {
  unsigned depth = 0;
  for (type = underlying(type); type->is_record(); check_depth(++depth)) {
    const std::vector<Member> members = type->members();
    if (members.size() != 1 || members[0].bit_size != 0 || members[0].bit_offset != 0) return false;
    type = underlying(members[0].type);
  }
  return depth > 0 && type->is_scalar();
}

std::string spell(const TypePtr& type, std::string variable) {
  unsigned budget = 256;
  return declare(type, std::move(variable), budget);
}

std::vector<Member> visible_members(const TypePtr& record) {
  std::vector<std::pair<unsigned, Member>> found;
  std::size_t visited = 0;
  flatten(record, 0, 0, visited, found);
  std::vector<Member> members;
  for (const auto& [depth, member] : found) {
    const auto hides = [&, own_depth = depth, &name = member.name](const auto& other) {
      return other.first < own_depth && other.second.name == name;
    };
    if (depth == 0 || std::ranges::none_of(found, hides)) members.push_back(member);
  }
  return members;
}

}  // namespace dwarf

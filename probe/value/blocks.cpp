#include "probe/value/blocks.h"

#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstddef>

#include "probe/value/members.h"
#include "schema/network.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using schema::Display;
using TypeKind = dwarf::Type::Kind;

/// The struct that an object is, or points to. Null if there is none.
TypePtr struct_behind(const Object& object) {
  TypePtr type = object.type ? underlying(object.type) : nullptr;
  if (type && type->kind == TypeKind::pointer) type = underlying(type->target());
  return type && type->is_record() ? type : nullptr;
}

/// That struct itself.
Object struct_object(const Object& object, Evaluator& evaluator) {
  Object record = underlying(object.type)->is_record() ? object : evaluator.pointee(object);
  record.type = evaluator.types().complete(record.type, record.span);
  return record;
}

void require_kernel(const Object& object, Evaluator& evaluator, const char* type) {
  if (evaluator.variables().frame().target().is_program())
    fail(object.span, fmt::format(":{} is for the kernel's own structs", type),
         "a program's text takes :string");
}

/// A negative number, such as an errno, counts no bytes.
Expr byte_count(const Object& count) {
  const TypePtr type = count.type ? underlying(count.type) : nullptr;
  if (type && (type->kind == TypeKind::pointer || type->kind == TypeKind::array))
    fail_type(count, "a number of bytes");
  const Expr word = word_of(count);
  if (word.contains(&Expr::is_text)) fail_type(count, "a number of bytes");
  return type && !type->is_signed
             ? word
             : select(binary(Operator::lt, word, constant(0)), constant(0), word);
}

}  // namespace

Shape block_shape(std::uint64_t size) {
  const unsigned unit = 1U << std::min(std::countr_zero(size), 3);
  return {.kind = Shape::Kind::array, .size = unit, .length = static_cast<unsigned>(size / unit)};
}

Output path_output(const Object& object, Evaluator& evaluator) {
  require_kernel(object, evaluator, "path");
  const TypePtr type = struct_behind(object);
  if (!type || (type->name != "file" && type->name != "path" && type->name != "dentry")) {
    fail_type(object, "a struct file, path or dentry",
              "name one of those or a pointer to it; a file's name as text takes :string");
  }
  Output output{.shape = {.kind = Shape::Kind::path}, .display = Display::path};
  Object record = struct_object(object, evaluator);
  if (type->name == "dentry") {
    output.source = record.address();
    output.operands = {constant(0)};
    return output;
  }
  if (type->name == "file") record = member_named(record, {"f_path", object.span});
  output.source = word_of(member_named(record, {"dentry", object.span}));
  output.operands = {word_of(member_named(record, {"mnt", object.span}))};
  return output;
}

Output packet_output(const Object& object, Evaluator& evaluator) {
  require_kernel(object, evaluator, "packet");
  const TypePtr type = struct_behind(object);
  if (!type || type->name != "sk_buff")
    fail_type(object, "a struct sk_buff",
              "name a pointer to one, or cast it, as in (struct sk_buff *)data");
  Output output{.shape = block_shape(sizeof(schema::Packet)),
                .source = underlying(object.type)->is_record() ? object.address() : word_of(object),
                .display = Display::packet};
  output.shape.kind = Shape::Kind::packet;
  return output;
}

Output socket_address_output(const Object& object, const Expr& start,
                             const std::optional<Object>& count) {
  const TypePtr type = struct_behind(object);
  if (type && type->name.find("sockaddr") == std::string::npos)
    fail_type(object, "a socket's address", "name a struct sockaddr or a pointer to one");
  const auto for_family = [family = load(start, sizeof(sa_family_t), object.is_user)](
                              int number, std::uint64_t size, Expr otherwise) {
    return select(binary(Operator::eq, family, constant(number)), constant(size),
                  std::move(otherwise));
  };
  Expr size = for_family(AF_UNIX, schema::kSocketAddressSize, constant(sizeof(sa_family_t)));
  size = for_family(AF_INET6, offsetof(sockaddr_in6, sin6_scope_id), std::move(size));
  size = for_family(AF_INET, offsetof(sockaddr_in, sin_zero), std::move(size));
  if (count) {
    const Expr given = bits(byte_count(*count), 0, 63);
    size = select(binary(Operator::lt, given, size), given, size);
  }
  return {.shape = block_shape(schema::kSocketAddressSize),
          .source = start,
          .operands = {std::move(size)},
          .display = Display::sockaddr};
}

Output bytes_output(const Object& object, const Expr& start, const std::optional<Object>& count,
                    const base::Span& type_span) {
  const bool has_own_size =
      object.type && !underlying(object.type)->is_scalar() && size_of(object.type) != 0;
  if (!count && !has_own_size) {
    fail(type_span, fmt::format("the size of '{}' is unknown", object.name),
         "give a number or a value, as in bytes[16] or bytes[count]");
  }
  Output output{.source = start, .display = Display::bytes};
  const Expr size = count ? byte_count(*count) : constant(size_of(object.type));
  if (!size.is_constant()) {
    output.shape = {.kind = Shape::Kind::buffer, .size = 1};
    output.operands = {size};
    return output;
  }
  if (size.number == 0 || size.number > kMaxBytes) {
    fail(type_span,
         fmt::format("this would be {} bytes, and a value has 1 to {}", size.number, kMaxBytes),
         "give another length, as in bytes[64]");
  }
  output.shape = block_shape(size.number);
  return output;
}

}  // namespace probe

#include "trace/format/field_text.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>
#include <cstring>

namespace trace::format {
namespace {

using schema::Display;

void add_number(Buffer& out, const Value& value, Field::Notation notation) {
  if (notation == Field::Notation::hex) {
    out.add("0x");
    out.add_hex(value.bits);
  } else if (notation == Field::Notation::character) {
    const auto letter = static_cast<char>(value.bits);
    out.add('\'');
    out.add_escaped({&letter, 1});
    out.add('\'');
  } else if (value.kind == Value::Kind::signed_integer) {
    out.add_signed(static_cast<std::int64_t>(value.bits));
  } else {
    out.add_decimal(value.bits);
  }
}

bool add_if_error(Buffer& out, const Value& value, const Field& field) {
  const std::optional<int> code = errno_in(value, field);
  if (!code) return false;
  out.add_signed(-*code);
  if (const std::string_view name = errno_name(*code); !name.empty()) {
    out.add(" (");
    out.add(name);
    out.add(')');
  }
  return true;
}

void add_place(Buffer& out, std::uint64_t address, const std::optional<Function>& function,
               bool with_offset) {
  if (function) {
    out.add_escaped(function->name);
    if (!with_offset) return;
    out.add('+');
    address -= function->start;
  }
  out.add("0x");
  out.add_hex(address);
}

/// Of the kernel or of the event's own process.
void add_code_address(Buffer& out, std::uint64_t address, const TracedKernel& kernel) {
  const auto& find =
      static_cast<std::int64_t>(address) < 0 ? kernel.function_at : kernel.user_function_at;
  add_place(out, address, find ? find(address) : std::nullopt, true);
}

/// False if the field's display has nothing to say about this number.
bool add_decoded(Buffer& out, const Value& value, const Field& field, const TracedKernel& kernel) {
  switch (field.display) {
    case Display::error:
      return add_if_error(out, value, field);
    case Display::boolean:
      if (value.bits <= 1) out.add(value.bits == 1 ? "true" : "false");
      return value.bits <= 1;
    case Display::enumeration:
      for (const schema::Enumerator& enumerator : field.enumerators) {
        if (field.number(enumerator.number).bits != value.bits) continue;
        out.add(enumerator.name);
        return true;
      }
      return false;
    case Display::symbol:
      add_code_address(out, value.bits, kernel);
      return true;
    case Display::ipv4:
      for (const int shift : {24, 16, 8, 0}) {
        out.add_decimal(value.bits >> shift & 0xff);
        if (shift != 0) out.add('.');
      }
      return true;
    case Display::octal:
      out.add(fmt::format("{:#o}", value.bits));
      return true;
    default:
      return false;
  }
}

}  // namespace

std::string_view errno_name(int code) {
  // These stay within the kernel, so the C library has no names for them.
  static constexpr int kFirstInternal = 512;
  static constexpr auto kInternal = std::to_array<std::string_view>({"ERESTARTSYS",
                                                                     "ERESTARTNOINTR",
                                                                     "ERESTARTNOHAND",
                                                                     "ENOIOCTLCMD",
                                                                     "ERESTART_RESTARTBLOCK",
                                                                     "EPROBE_DEFER",
                                                                     "EOPENSTALE",
                                                                     "ENOPARAM",
                                                                     "",
                                                                     "EBADHANDLE",
                                                                     "ENOTSYNC",
                                                                     "EBADCOOKIE",
                                                                     "ENOTSUPP",
                                                                     "ETOOSMALL",
                                                                     "ESERVERFAULT",
                                                                     "EBADTYPE",
                                                                     "EJUKEBOX",
                                                                     "EIOCBQUEUED",
                                                                     "ERECALLCONFLICT",
                                                                     "ENOGRACE"});
  if (code >= kFirstInternal && code - kFirstInternal < std::ssize(kInternal)) {
    return kInternal[code - kFirstInternal];
  }
  const char* name = code > 0 ? ::strerrorname_np(code) : nullptr;
  return name != nullptr ? name : "";
}

std::optional<int> errno_in(const Value& value, const Field& field) {
  if (field.display != Display::error || !value.is_number()) return std::nullopt;
  const unsigned spare = 64 - 8U * field.width;
  const std::int64_t number = static_cast<std::int64_t>(value.bits << spare) >> spare;
  if (number >= 0 || number < -kMaxErrno) return std::nullopt;
  return static_cast<int>(-number);
}

std::optional<int> errno_named(std::string_view name) {
  for (int code = 1; code <= kMaxErrno && !name.empty(); ++code) {
    if (errno_name(code) == name) return code;
  }
  return std::nullopt;
}

void add_function(Buffer& out, std::uint64_t address, bool with_offset,
                  const TracedKernel& kernel) {
  add_place(out, address, kernel.function_at ? kernel.function_at(address) : std::nullopt,
            with_offset);
}

void add_value(Buffer& out, const Value& value, const Field& field, const TracedKernel& kernel) {
  if (value.kind == Value::Kind::text) {
    out.add('"');
    out.add_escaped(value.bytes);
    out.add(value.is_cut() ? "\"...(cut)" : "\"");
  } else if (!value.is_number()) {
    out.add("(fault)");
  } else if (field.display == Display::plain || !add_decoded(out, value, field, kernel)) {
    add_number(out, value, field.notation);
  }
}

bool add_if_ipv6(Buffer& out, const Value& list, const Field& field) {
  if (field.display != Display::ipv6 || list.bytes.size() != sizeof(in6_addr)) return false;
  std::array<char, INET6_ADDRSTRLEN> text{};
  out.add(::inet_ntop(AF_INET6, list.bytes.data(), text.data(), text.size()));
  return true;
}

void add_field(Buffer& out, const Field& field, std::string_view payload,
               const TracedKernel& kernel) {
  const Value value = field.read(payload);
  if (value.kind != Value::Kind::list) return add_value(out, value, field, kernel);
  if (add_if_ipv6(out, value, field)) return;
  out.add('{');
  for (std::uint64_t index = 0; index < value.bits; ++index) {
    if (index > 0) out.add(',');
    add_value(out, field.element(payload, value, index), field, kernel);
  }
  out.add('}');
}

}  // namespace trace::format

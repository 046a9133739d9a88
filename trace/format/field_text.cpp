#include "trace/format/field_text.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "trace/format/network.h"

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

/// Bits without a name stay a number.
void add_flags(Buffer& out, const Value& value, const Field& field) {
  const std::uint64_t all = ~std::uint64_t{0} >> (64 - 8U * field.width);
  const std::uint64_t bits = value.bits & all;
  const std::size_t start = out.size();
  std::uint64_t named = 0;
  for (const schema::Enumerator& flag : field.enumerators) {
    const auto number = static_cast<std::uint64_t>(flag.number);
    const std::uint64_t mask = flag.mask != 0 ? flag.mask : number;
    if (mask == 0 || (named & mask) != 0 || (bits & mask) != number) continue;
    named |= mask;
    if (out.size() > start) out.add('|');
    out.add(flag.name);
  }
  if ((bits & ~named) != 0) {
    out.add(out.size() > start ? "|0x" : "0x");
    out.add_hex(bits & ~named);
  }
  if (out.size() == start) out.add('0');
}

void add_device(Buffer& out, std::uint64_t number) {
  constexpr unsigned kMinorBits = 20;
  out.add_decimal(number >> kMinorBits);
  out.add(':');
  out.add_decimal(number & ((1U << kMinorBits) - 1));
}

bool is_zero(const Field& member, std::string_view payload) {
  const Value value = member.read(payload);
  if (value.is_number()) return value.bits == 0;
  if (!member.has_members()) return value.bytes.find_first_not_of('\0') == std::string_view::npos;
  return std::ranges::all_of(member.members,
                             [&](const Field& inner) { return is_zero(inner, payload); });
}

void add_members(Buffer& out, const Field& field, std::string_view payload,
                 const TracedKernel& kernel) {
  const bool is_array = field.display == Display::elements;
  out.add('{');
  const std::size_t start = out.size();
  for (const Field& member : field.members) {
    if (is_zero(member, payload)) continue;
    if (out.size() > start) out.add(", ");
    if (is_array) out.add('[');
    out.add(member.own_name());
    out.add(is_array ? "]=" : "=");
    add_field(out, member, payload, kernel);
  }
  out.add('}');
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
    case Display::flags:
      add_flags(out, value, field);
      return true;
    case Display::device:
      add_device(out, value.bits);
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
    // A path needs quotes only where its end could be mistaken.
    const bool is_bare = field.display == Display::path &&
                         value.bytes.find_first_of(" ,)") == std::string_view::npos;
    const std::string_view quote = is_bare ? "" : "\"";
    out.add(quote);
    out.add_escaped(value.bytes);
    out.add(quote);
    if (value.bits == Value::kLacksEnd) out.add("...(cut)");
  } else if (!value.is_number()) {
    out.add("(fault)");
  } else if (field.display == Display::plain || !add_decoded(out, value, field, kernel)) {
    add_number(out, value, field.notation);
  }
}

bool add_if_spelled(Buffer& out, const Value& list, const Field& field) {
  if (field.display == Display::bytes) {
    for (const char byte : list.bytes) {
      out.add_hex(byte >> 4 & 0xf);
      out.add_hex(byte & 0xf);
    }
    return true;
  }
  if (field.display != Display::ipv6 || list.bytes.size() != sizeof(in6_addr)) return false;
  std::array<char, INET6_ADDRSTRLEN> text{};
  out.add(::inet_ntop(AF_INET6, list.bytes.data(), text.data(), text.size()));
  return true;
}

void add_field(Buffer& out, const Field& field, std::string_view payload,
               const TracedKernel& kernel) {
  const Value value = field.read(payload);
  if (value.kind != Value::Kind::list) return add_value(out, value, field, kernel);
  if (field.display == Display::sockaddr) return add_socket_address(out, value.bytes);
  if (field.display == Display::packet) return add_packet(out, value.bytes);
  if (field.has_members()) return add_members(out, field, payload, kernel);
  if (value.bytes.empty() && field.display == Display::bytes) return out.add("\"\"");
  if (add_if_spelled(out, value, field)) return out.add(field.is_cut(payload) ? "...(cut)" : "");
  out.add('{');
  for (std::uint64_t index = 0; index < value.bits; ++index) {
    if (index > 0) out.add(',');
    add_value(out, field.element(payload, value, index), field, kernel);
  }
  out.add('}');
}

}  // namespace trace::format

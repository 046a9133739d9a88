#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "probe/value/expr.h"
#include "schema/value.h"

namespace probe {

class Target;

/// What a value looks like in a sample.
struct Shape {
  enum class Kind : std::uint8_t {
    number,
    string,
    array,  // If there is an operand, only that many of its bytes need be read.
    string_array,
    buffer,  // As many bytes as the operand says.
    words,   // An array of the operands themselves.
    path,    // Text, from a dentry. The operands are named below.
    packet,  // A schema::Packet, from an sk_buff.
  };
  static constexpr std::size_t kMountOperand = 0;  // A vfsmount, or 0.
  static constexpr std::size_t kPointerOperand =
      1;  // If there is one and it is 0, the text is NULL.
  enum class Style : std::uint8_t {
    unsigned_decimal,
    signed_decimal,
    hex,
    symbol,       // An address that is shown by its name.
    symbol_text,  // The name itself, which only the kernel can give.
  };

  Kind kind = Kind::number;
  Style style = Style::hex;  // Of a number or an element.
  unsigned size = 8;         // The same, in bytes.
  unsigned length = 0;       // Of an array.
  bool has_user_text =
      false;  // The strings lie in a program's memory, and the probe in the kernel.

  [[nodiscard]] bool is_signed() const { return style == Style::signed_decimal; }
  /// As a spec writes it: "u32", "string", "u8[16]". A symbol is "x64".
  [[nodiscard]] std::string spelling() const;
  bool operator==(const Shape&) const = default;
};

/// One value that a site gives, in terms that every engine understands.
struct Output {
  std::string name;  // Of its field.
  Shape shape;
  /// A word whose low bytes are the number, or else where the string or the array starts.
  Expr source;
  std::vector<Expr> operands;  // What else its kind of shape takes.
  bool is_short_text = false;  // A string in a char array, which bounds it.
  unsigned swapped_bytes = 0;  // If it is big-endian, its size.
  schema::Display display = schema::Display::plain;
  std::vector<schema::Enumerator> enumerators;
  std::vector<schema::Value> members;  // Of a struct.
  bool may_be_written = false;         // It lies behind a pointer that is not to const.
  base::Span span;                     // What the user wrote for it.
  std::string title;                   // What messages call it.

  /// Whether both can be the same field of one event.
  [[nodiscard]] bool looks_like(const Output& other) const {
    return name == other.name && shape == other.shape && swapped_bytes == other.swapped_bytes &&
           display == other.display && enumerators == other.enumerators && members == other.members;
  }
  /// Whether a part of the source or of an operand passes `test`.
  [[nodiscard]] bool contains(const std::function<bool(const Expr&)>& test) const;
  /// What a reader must know of it, wherever it is stored.
  [[nodiscard]] schema::Value description() const {
    return {.name = name, .display = display, .enumerators = enumerators, .members = members};
  }
  /// Whether both give the same field the same value.
  bool operator==(const Output& other) const {
    return looks_like(other) && source == other.source && operands == other.operands;
  }
};

/// Where an output is read.
struct Placement {
  const Target& target;
  std::uint64_t address = 0;
  bool is_return = false;  // Of the function at `address`, so the instruction pointer is elsewhere.
};

/// An engine's veto: it throws a base::Error for an output that the engine cannot record truly.
using OutputCheck = std::function<void(const Output&, const Placement&)>;

}  // namespace probe

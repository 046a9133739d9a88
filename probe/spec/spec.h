#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// A probe as its user wrote it. docs/specs.md describes the language.
namespace probe {

constexpr std::size_t kMaxSpecBytes = 16 << 10;
constexpr unsigned kMaxNesting = 64;  // Operators and parentheses in one value.

/// Absent if its text is empty.
struct Word {
  std::string text;
  base::Span span;

  explicit operator bool() const { return !text.empty(); }
};

struct Point {
  enum class Kind { function, file, address, marker, tracepoint };

  Kind kind = Kind::function;
  base::Span span;
  Word module;
  Word provider;   // Of a marker, or the system of a tracepoint.
  Word name;       // Of a function, which may be a glob, of a marker or of a tracepoint.
  Word signature;  // With its parentheses.
  Word file;
  Word pattern;
  std::optional<std::uint64_t> offset;       // Or the address.
  std::optional<std::uint64_t> symbol_size;  // As an oops prints it after the offset.
  std::optional<unsigned> line;              // Counts from the function's first, if there is one.
  unsigned column = 0;
  bool is_return = false;
};

/// Whether the point's name is a glob. The stars of "main.(*T).Put", "operator*" and "put<char *>"
/// make none.
[[nodiscard]] bool names_many(const Point& point);

/// "struct file **"
struct TypeName {
  std::string keyword;  // "struct", "union", "enum" or empty.
  Word name;
  unsigned pointers = 0;
};

struct Term {
  enum class Kind {
    variable,      // name
    special,       // $name
    machine,       // %name, a register
    number,        // \number, or an index
    text,          // \"name"
    symbol,        // @name+number; without a name, an address
    file_offset,   // @+number
    load,          // +number(operand)
    user_load,     // +unumber(operand)
    member,        // operand.name; the name "*" means every member
    arrow,         // operand->name
    index,         // operand[operand]
    dereference,   // *operand
    address_of,    // &operand
    cast,          // (type)operand
    container_of,  // container_of(operand, type, name)
    literal,       // number, which `name` spells
    unary,         // name operand, where the name is one of C's operators
    binary,        // operand name operand
    conditional,   // operand ? operand : operand
    call,          // name(operands)
    size_of,       // sizeof(type), or sizeof(operand)
  };

  Kind kind = Kind::variable;
  base::Span span;
  Word name;
  std::int64_t number = 0;
  TypeName type;
  std::vector<Term> operands;
};

/// What follows the colon: "u32", "u8[16]", "enum(tcp_state)", "bytes[count]".
struct Format {
  Word name;
  Word parameter;
  std::optional<std::uint64_t> length;
  std::optional<Term> count;  // A length that is no plain number.
};

struct Argument {
  base::Span span;
  Word name;
  Term value;
  Format format;
  bool is_user = false;  // "@user": it lies in a program's memory.
  /// "@exit": the parameters as they were at the entry, and memory as it is at the return.
  std::optional<base::Span> at_exit;
};

struct Spec {
  base::Span span;
  Word group;
  Word event;
  Point point;
  std::vector<Argument> arguments;
};

/// Throws an Error that points at the fault. `origin` is "FILE:LINE" or empty.
[[nodiscard]] Spec parse_spec(std::string_view text, std::string origin = {});

/// The values of a spec, without a point. There is at least one.
[[nodiscard]] std::vector<Argument> parse_arguments(std::string_view text);

/// A type as a cast would name it.
[[nodiscard]] TypeName parse_type(std::string_view text);

/// One spec to a line; blank lines and # comments are skipped.
[[nodiscard]] std::vector<Spec> parse_spec_file(std::string_view contents, std::string_view name);

/// Throws an Error about `span`.
[[noreturn]] void fail(const base::Span& span, std::string message, std::string hint = {});

}  // namespace probe

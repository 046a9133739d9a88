#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace schema {

/// How a person reads a value. The number itself stays what it is.
enum class Display : std::uint8_t {
  plain,
  error,        // -4095 to -1, in the value's own width, is an errno or an error pointer.
  boolean,      // 0 and 1 are false and true.
  enumeration,  // By the names in Value::enumerators.
  symbol,       // The address of code.
  ipv4,         // A u32 in host order, whose high byte is written first.
  ipv6,         // An array of 16 bytes.
  octal,
};

struct Enumerator {
  std::string name;
  std::int64_t number = 0;

  bool operator==(const Enumerator&) const = default;
};

/// One value of a probe, as its user asked for it.
struct Value {
  std::string name;
  /// Both are empty if the field `name` holds the value. Otherwise the value is the result of the
  /// Formula, cut to the type, which is u, s or x with 8, 16, 32 or 64.
  std::string type;
  std::string formula;
  Display display = Display::plain;
  std::vector<Enumerator> enumerators;
  /// Fields that hold the pointers through which the value was read. If one of them is_bad_pointer,
  /// the read failed and the kernel left stale bytes.
  std::vector<std::string> guards;

  /// Whether the field says all that there is to say.
  [[nodiscard]] bool is_plain() const {
    return formula.empty() && display == Display::plain && guards.empty();
  }
  bool operator==(const Value&) const = default;
};

constexpr std::uint64_t kFirstGoodPointer = 4096;
constexpr std::uint64_t kFirstErrorPointer = -std::uint64_t{4095};

/// Whether `pointer` is NULL or near it, or an error pointer.
[[nodiscard]] constexpr bool is_bad_pointer(std::uint64_t pointer) {
  return pointer < kFirstGoodPointer || pointer >= kFirstErrorPointer;
}

/// "count", "y s32 $y__1 5 add", or "state @enum=IDLE=0,BUSY=1 @guard=state__1".
[[nodiscard]] std::string to_text(const Value& value);
/// Throws if `text` is malformed.
[[nodiscard]] Value parse_value(std::string_view text);

}  // namespace schema

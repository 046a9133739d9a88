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
  // From here on, they need version 2.
  flags,   // By the names in Value::enumerators, of which the earlier take their bits first.
  device,  // The kernel's dev_t.
  path,    // Text. One whose beginning is unknown starts with kCutPath.
  bytes,
  sockaddr,  // This and the next are as in schema/network.h.
  packet,
  record,    // A struct or a union, by Value::members.
  elements,  // An array of those, or of arrays. Its members are named 0, 1 and so on.
};

constexpr std::string_view kCutPath = "...";

/// Whether the value is a run of bytes, whatever size its field's elements have.
[[nodiscard]] constexpr bool is_block(Display display) {
  return display >= Display::bytes;
}

struct Enumerator {
  std::string name;
  std::int64_t number = 0;
  std::uint64_t mask = 0;  // If not 0, a flag that is this number in these bits, as O_RDONLY is.

  bool operator==(const Enumerator&) const = default;
};

/// Where a member lies in the outermost struct.
struct Position {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;      // In bytes.
  std::uint8_t first_bit = 0;  // Of a bit field, in the little-endian number that those bytes are.
  std::uint8_t bit_count = 0;
  bool is_list = false;  // It is an array of numbers.
  bool is_big_endian = false;
};

/// A struct may nest this deep, and have this many members at all depths together.
constexpr unsigned kMaxMemberDepth = 16;
constexpr std::size_t kMaxMembers = 2048;

/// The type of a member that is an array of char, and of an added value that is a string.
constexpr std::string_view kTextType = "text";

/// One value of a probe, as its user asked for it.
struct Value {
  std::string name;
  /// The formula is empty if a field holds the value. Otherwise the value is the result of the
  /// Formula, cut to the type, which is u, s or x with 8, 16, 32 or 64. Members and the values that
  /// have a `field` have a type too.
  std::string type;
  std::string formula;
  Display display = Display::plain;
  std::vector<Enumerator> enumerators;
  /// Fields that hold the pointers through which the value was read. If one of them is_bad_pointer,
  /// the read failed and the kernel left stale bytes.
  std::vector<std::string> guards;
  /// Of a value that was added to a tracepoint: the field that holds it, in place of `name`.
  std::string field;
  std::string length;  // Of bytes whose number varies: the field that says how many there were.
  Position position;   // Of a member.
  std::vector<Value> members;

  /// Whether the field says all that there is to say.
  [[nodiscard]] bool is_plain() const {
    return formula.empty() && display == Display::plain && guards.empty() && field.empty();
  }
  bool operator==(const Value& other) const;
};

constexpr std::uint64_t kFirstGoodPointer = 4096;
constexpr std::uint64_t kFirstErrorPointer = -std::uint64_t{4095};

/// Whether `pointer` is NULL or near it, or an error pointer.
[[nodiscard]] constexpr bool is_bad_pointer(std::uint64_t pointer) {
  return pointer < kFirstGoodPointer || pointer >= kFirstErrorPointer;
}

/// Files say which version of this text they hold. Each is written with the earliest that will do.
constexpr unsigned kLatestVersion = 2;
[[nodiscard]] unsigned version_for(const std::vector<Value>& values);
/// Whether this release can read the version that a file names.
[[nodiscard]] bool is_known_version(std::string_view version);

/// "count", "y s32 $y__1 5 add", or "state @enum=IDLE=0,BUSY=1 @guard=state__1". Each member
/// follows as "@member=DEPTH,NAME,TYPE,OFFSET,SIZE,FIRST_BIT,BIT_COUNT", and then its attributes.
[[nodiscard]] std::string to_text(const Value& value);
/// Throws if `text` is malformed.
[[nodiscard]] Value parse_value(std::string_view text);

}  // namespace schema

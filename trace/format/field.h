#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "schema/value.h"

namespace trace::format {

/// Holds every signed and every unsigned 64-bit number, so that they compare truly.
using Wide = __int128_t;

/// What a field holds in one sample. Text, JSON, CSV, filters and handlers all start from this.
struct Value {
  enum class Kind : std::uint8_t {
    fault,  // It could not be read or computed.
    signed_integer,
    unsigned_integer,
    pointer,
    text,
    list,  // Field::element reads the elements.
  };

  static constexpr std::uint64_t kLacksEnd = 1;
  static constexpr std::uint64_t kLacksBeginning = 2;  // As a path can.

  Kind kind = Kind::fault;
  /// A number, sign-extended and in our byte order; a list's length; or how text was cut.
  std::uint64_t bits = 0;
  std::string_view bytes;  // Text without its NUL, or a list's storage. Points into the sample.

  [[nodiscard]] static Value of_signed(std::int64_t number) {
    return {Kind::signed_integer, static_cast<std::uint64_t>(number)};
  }
  [[nodiscard]] static Value of_unsigned(std::uint64_t number) {
    return {Kind::unsigned_integer, number};
  }
  [[nodiscard]] static Value of_text(std::string_view text) { return {Kind::text, 0, text}; }

  [[nodiscard]] bool is_number() const { return kind > Kind::fault && kind < Kind::text; }
  /// Whether there is more to the text than was recorded.
  [[nodiscard]] bool is_cut() const { return kind == Kind::text && bits != 0; }
  [[nodiscard]] Wide number() const {
    return kind == Kind::signed_integer ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
  }
};

/// The `width` bytes at `bytes`, zero-extended. Any width but 1, 2, 4 and 8 gives 0.
[[nodiscard]] inline std::uint64_t load_unsigned(const char* bytes, std::size_t width,
                                                 std::endian order) {
  const bool swap = order != std::endian::native;
  if (width == 8) {
    const auto word = base::load<std::uint64_t>(bytes);
    return swap ? __builtin_bswap64(word) : word;
  }
  if (width == 4) {
    const auto word = base::load<std::uint32_t>(bytes);
    return swap ? __builtin_bswap32(word) : word;
  }
  if (width == 2) return base::load<std::uint16_t>(bytes, order);
  return width == 1 ? base::load<std::uint8_t>(bytes) : 0;
}

// The fields that pair a probe with one at its function's entry. They are not shown.

/// Recordings of earlier releases have these two, whose sum told which call a sample belonged to.
constexpr const char* kFrameField = "__frame";
constexpr const char* kFrameBiasField = "__frame_bias";
/// 0 if the entry is unknown.
constexpr const char* kEntryTimeField = "__entry_time";

/// Starts the name of each field that holds what a spec has added to a tracepoint.
constexpr std::string_view kAddedFieldPrefix = "__added_";

/// The most that a probe records of one string, with its NUL.
constexpr std::uint32_t kMaxProbeString = 4096;

struct Computation;

/// One named value of an event: where it lies in a sample's payload, and what it means.
struct Field {
  enum class Storage : std::uint8_t {
    fixed,     // `size` bytes at `offset`; a size of 0 means the rest of the payload.
    located,   // __data_loc: the word at `offset` says where the bytes are.
    relative,  // __rel_loc: the same, counted from the end of that word.
    computed,  // By kprobe's formula, from other fields.
  };
  /// How text shows a number, unless `display` has a better way.
  enum class Notation : std::uint8_t { decimal, hex, character };
  /// A member that exists only while the 16 bits at `offset` are one of these.
  struct Variant {
    std::uint32_t offset = 0;
    std::array<std::uint16_t, 2> tags{};
  };
  /// Gives the text that a field's bytes stand for, or nothing.
  using Speller = std::optional<std::string> (*)(std::string_view bytes);

  std::string name;
  Value::Kind kind = Value::Kind::unsigned_integer;  // Of each element, if this is a list.
  bool is_list = false;
  Notation notation = Notation::decimal;
  schema::Display display = schema::Display::plain;
  Storage storage = Storage::fixed;
  std::endian order = std::endian::native;
  std::uint8_t width = 0;       // Of a number or an element, in bytes.
  bool empty_is_fault = false;  // A probe stores not even a NUL for a string that it cannot read.
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t uprobe_end = 0;  // The offset at which a uprobe would have to cut a string.
  /// If not 0, the text or the list is any bytes, NULs too, and the word at this offset says how
  /// many there were.
  std::uint32_t length_offset = 0;
  std::shared_ptr<const Computation>
      computation;  // Set if it has a formula or guards, and in members.
  std::vector<schema::Enumerator> enumerators;

  /// Of a struct, a socket's address or a packet, which is also a list of its bytes. Each is a
  /// field of the same payload, with a name such as "h.protocol".
  std::vector<Field> members;
  std::uint8_t first_bit = 0;  // As in schema::Position.
  std::uint8_t bit_count = 0;
  std::optional<Variant> variant;
  Speller speller = nullptr;  // The text that read() gives then lasts until the next read().

  [[nodiscard]] bool has_members() const { return display > schema::Display::bytes; }
  /// "protocol" for "h.protocol".
  [[nodiscard]] std::string_view own_name() const {
    return std::string_view(name).substr(name.rfind('.') + 1);
  }
  /// Whether a text or a buffer had more than `payload` holds of it.
  [[nodiscard]] bool is_cut(std::string_view payload) const;

  /// Never reads outside `payload`, whatever that holds: what is not there is a fault.
  [[nodiscard]] Value read(std::string_view payload) const {
    if (storage == Storage::fixed && !computation && !is_list && kind != Value::Kind::text &&
        std::size_t{offset} + width <= payload.size()) {
      return number(load_unsigned(payload.data() + offset, width, order));
    }
    return read_indirect(payload);
  }

  /// An element of the `list` that read() gave for `payload`; a fault past its end.
  [[nodiscard]] Value element(std::string_view payload, const Value& list,
                              std::uint64_t index) const;

  /// The bytes of a field that is not computed, if they lie within `payload`.
  [[nodiscard]] std::optional<std::string_view> bytes(std::string_view payload) const;

  /// The fields that tell whether this one could be read: see schema::Value::guards.
  [[nodiscard]] std::span<const Field> guards() const;

  /// `bits` cut to this field's width and given its sign.
  [[nodiscard]] Value number(std::uint64_t bits) const {
    const unsigned spare = 64 - 8U * width;
    bits <<= spare;
    if (kind != Value::Kind::signed_integer) return {kind, bits >> spare};
    return Value::of_signed(static_cast<std::int64_t>(bits) >> spare);
  }

 private:
  [[nodiscard]] bool is_absent(std::string_view payload) const;
  [[nodiscard]] Value bit_field(std::string_view stored) const;
  [[nodiscard]] Value counted_text(std::string_view payload, std::string_view stored) const;
  [[nodiscard]] Value read_indirect(std::string_view payload) const;
  [[nodiscard]] Value text(std::string_view payload, std::optional<std::string_view> stored) const;
};

/// The field or the member of that name, or null.
[[nodiscard]] const Field* find_field(const std::vector<Field>& fields, std::string_view name);

/// The field that shows one of kprobe's values. Throws if it needs a field that is not `recorded`.
[[nodiscard]] Field field_for(const schema::Value& value, const std::vector<Field>& recorded);

}  // namespace trace::format

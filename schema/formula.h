#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace schema {

/// Operations on two 64-bit words. Comparisons are signed and give 0 or 1.
enum class Operator : std::uint8_t {
  add,
  sub,
  mul,
  sdiv,
  udiv,
  umod,
  bit_and,
  bit_or,
  bit_xor,
  shl,
  shr,
  sar,
  eq,
  lt,
  swap,  // Reverses the order of the left's low bytes, as many as the right says.
};

/// The word that stands for `op` in a formula.
[[nodiscard]] std::string_view spelling(Operator op);

/// Nothing for a division by zero.
[[nodiscard]] std::optional<std::uint64_t> apply(Operator op, std::uint64_t left,
                                                 std::uint64_t right);

/// Computes a value that the kernel could not, from the fields that it recorded.
///
/// The text is in postfix order, such as "$y__1 5 add". A word is a decimal number, an operator,
/// "$FIELD", "$FIELD[]" (which takes an index), or "select" (which takes a condition and the values
/// for true and for false).
class Formula {
 public:
  /// One field of a sample, in the machine's byte order and zero-extended.
  class Fields {
   public:
    /// Element `index` of the field `fields()[field]`, or nothing if it has no such element. A
    /// field that is no array has element 0.
    [[nodiscard]] virtual std::optional<std::uint64_t> read(std::size_t field,
                                                            std::uint64_t index) const = 0;

   protected:
    ~Fields() = default;
  };

  /// Throws if `text` is malformed.
  explicit Formula(std::string_view text);

  /// The names of the fields that it reads.
  [[nodiscard]] const std::vector<std::string>& fields() const { return fields_; }

  /// Nothing if the value is unknown for this sample. Does not allocate.
  [[nodiscard]] std::optional<std::uint64_t> evaluate(const Fields& sample) const;

 private:
  struct Step {
    enum class Kind : std::uint8_t { number, field, element, binary, select };
    Kind kind = Kind::number;
    std::uint64_t operand = 0;  // The number, an index into fields_, or an Operator.
  };

  std::optional<Step> parse_step(std::string_view word);

  std::vector<Step> steps_;
  std::vector<std::string> fields_;
};

}  // namespace schema

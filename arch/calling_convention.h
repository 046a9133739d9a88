#pragma once
#include <array>
#include <cstdint>
#include <vector>

// Where C passes values, for code that has types but no debuginfo.
namespace arch {

/// What the conventions need to know about a type and the scalars in it.
struct ValueShape {
  std::uint64_t size = 0;
  std::uint64_t alignment = 8;        // On the stack.
  std::array<bool, 2> has_integer{};  // In each of its first two words.
  bool is_record = false;
  bool is_packed = false;
  std::vector<std::uint64_t> floats;  // Their sizes.
  bool has_only_floats = true;

  [[nodiscard]] std::uint64_t words() const { return (size + 7) / 8; }
};

/// Where one value travels.
struct Passing {
  enum class Kind : std::uint8_t {
    registers,
    vector_registers,
    stack,
    callers_buffer,  // A result, through a pointer that the callee does not hand back.
  };
  /// Among `registers`, a word that travels in a vector register.
  static constexpr unsigned kInVector = UINT32_MAX;

  Kind kind = Kind::registers;
  std::vector<unsigned> registers;  // One for each word.
  std::uint64_t stack_offset = 0;   // From the caller's stack pointer.
  bool is_indirect = false;         // What travels is the address of the value.
};

/// What the earlier arguments of a call have taken.
struct TakenSlots {
  std::uint64_t general_registers = 0;
  std::uint64_t vector_registers = 0;
  std::uint64_t stack_bytes = 0;

  Passing take_stack(const ValueShape& shape) {
    const std::uint64_t offset =
        (stack_bytes + shape.alignment - 1) / shape.alignment * shape.alignment;
    stack_bytes = offset + 8 * shape.words();
    return {.kind = Passing::Kind::stack, .stack_offset = offset};
  }
};

struct CallingConvention {
  /// What is taken before the first argument of a function with this result.
  TakenSlots (*start_call)(const ValueShape& result);
  Passing (*next_argument)(const ValueShape& shape, TakenSlots& taken);
  Passing (*result)(const ValueShape& shape);
};

}  // namespace arch

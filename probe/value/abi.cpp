#include "probe/value/abi.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "elf/registers.h"
#include "probe/value/location.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using Kind = dwarf::Type::Kind;

constexpr unsigned kRegisters = 8;  // For vectors on both machines, and for words on arm64.

/// What the calling conventions need to know about the scalars in a type.
struct Passing {
  std::uint64_t size = 0;
  std::uint64_t alignment = 8;        // On the stack.
  std::array<bool, 2> has_integer{};  // In each of its first two words.
  bool is_packed = false;
  std::vector<std::uint64_t> floats;  // Their sizes.
  bool has_only_floats = true;
};

void add_scalars(const TypePtr& declared, std::uint64_t offset, bool is_bit_field, Passing& shape,
                 unsigned& budget) {
  if (budget == 0) return;
  --budget;
  const TypePtr type = underlying(declared);
  if (type->is_record()) {
    for (const dwarf::Member& member : type->members()) {
      add_scalars(member.type, offset + member.bit_offset / 8, member.bit_size != 0, shape, budget);
    }
  } else if (type->kind == Kind::array) {
    for (std::uint64_t index = 0; index < std::min<std::uint64_t>(type->length.value_or(0), 16);
         ++index) {
      add_scalars(type->target(), offset + index * size_of(type->target()), false, shape, budget);
    }
  } else if (type->size != 0) {
    shape.alignment = std::max(shape.alignment, std::min<std::uint64_t>(type->size, 16));
    shape.is_packed = shape.is_packed || (!is_bit_field && offset % type->size != 0);
    if (type->kind == Kind::floating) return shape.floats.push_back(type->size);
    shape.has_only_floats = false;
    if (offset < 16) shape.has_integer.at(offset / 8) = true;
    if (type->size == 16) shape.has_integer[1] = true;
  }
}

Passing shape_of(const TypePtr& type) {
  Passing shape{.size = size_of(type)};
  unsigned budget = 4096;
  add_scalars(type, 0, false, shape, budget);
  return shape;
}

bool is_x86_memory(const Passing& shape) {
  return shape.size > 16 || shape.is_packed || std::ranges::count(shape.floats, 16) > 0;
}

/// One to four floats of one size travel in arm64's vector registers.
bool is_arm_vector(const Passing& shape) {
  return shape.has_only_floats && !shape.floats.empty() && shape.floats.size() <= 4 &&
         std::ranges::count(shape.floats, shape.floats[0]) == std::ssize(shape.floats);
}

/// Nothing stands for a vector register.
Piece word_in(std::optional<Expr> word) {
  Piece piece = word ? in_word(std::move(*word)) : missing(in_vector_register().reason);
  piece.bit_size = 64;
  return piece;
}

/// Hands out registers and stack slots to one argument after the other.
class Allocator {
 public:
  explicit Allocator(unsigned machine) : machine_(machine) {}

  std::vector<Piece> next(const Passing& shape) {
    return machine_ == EM_X86_64 ? next_x86(shape) : next_arm(shape);
  }

 private:
  Piece on_stack(std::uint64_t size, std::uint64_t alignment) {
    const std::uint64_t offset = (stack_ + alignment - 1) / alignment * alignment;
    stack_ = offset + (size + 7) / 8 * 8;
    return in_memory(
        plus(reg(elf::stack_pointer(machine_)), offset + elf::entry_stack_depth(machine_)));
  }

  std::vector<Piece> next_x86(const Passing& shape) {
    const std::uint64_t words = (shape.size + 7) / 8;
    const auto integers = static_cast<std::uint64_t>(std::ranges::count(shape.has_integer, true));
    if (is_x86_memory(shape) || words_ + integers > elf::argument_registers(machine_).size() ||
        vectors_ + words - integers > kRegisters) {
      return {on_stack(shape.size, shape.alignment)};
    }
    std::vector<Piece> pieces;
    for (std::uint64_t index = 0; index < words; ++index) {
      pieces.push_back(word_in(shape.has_integer.at(index)
                                   ? std::optional(reg(elf::argument_registers(machine_)[words_++]))
                                   : std::nullopt));
    }
    vectors_ += words - integers;
    return pieces;
  }

  std::vector<Piece> next_arm(const Passing& shape) {
    if (is_arm_vector(shape)) {
      vectors_ += shape.floats.size();
      return {vectors_ <= kRegisters ? missing(in_vector_register().reason)
                                     : on_stack(shape.size, shape.alignment)};
    }
    if (shape.size > 16) return {in_memory(Object{.pieces = next_arm({.size = 8})}.read(8))};
    const std::uint64_t words = (shape.size + 7) / 8;
    if (shape.alignment == 16) words_ += words_ % 2;
    words_ += words;
    if (words_ > kRegisters) return {on_stack(shape.size, shape.alignment)};
    std::vector<Piece> pieces;
    for (std::uint64_t index = words_ - words; index < words_; ++index)
      pieces.push_back(word_in(reg(index)));
    return pieces;
  }

  unsigned machine_;
  std::uint64_t words_ = 0;
  std::uint64_t vectors_ = 0;
  std::uint64_t stack_ = 0;
};

const Passing kWord = {.size = 8, .has_integer = {true, false}};

}  // namespace

std::vector<Object> passed_parameters(const TypePtr& function, unsigned machine) {
  Allocator allocator(machine);
  // The caller says first where a large result goes.
  const TypePtr result = underlying(function->target());
  if (machine == EM_X86_64 && result->is_record() && is_x86_memory(shape_of(result)))
    allocator.next(kWord);
  std::vector<Object> parameters;
  for (const dwarf::Member& parameter : function->members()) {
    parameters.push_back({.type = parameter.type,
                          .pieces = allocator.next(shape_of(parameter.type)),
                          .name = parameter.name});
  }
  return parameters;
}

Piece passed_word(unsigned index, unsigned machine) {
  Allocator allocator(machine);
  for (unsigned before = 0; before < index; ++before) allocator.next(kWord);
  return allocator.next(kWord).front();
}

std::vector<Piece> returned_value(const TypePtr& type, unsigned machine) {
  const Passing shape = shape_of(type);
  if (machine != EM_X86_64) {
    if (is_arm_vector(shape)) return {missing(in_vector_register().reason)};
    if (shape.size > 16)
      return {missing("is returned through a pointer that only the caller keeps")};
    return {word_in(leaf(Expr::Kind::result)), word_in(reg(1))};
  }
  if (underlying(type)->is_record() && is_x86_memory(shape))
    return {in_memory(leaf(Expr::Kind::result))};
  const auto [first, second] = shape.has_integer;
  // Integers take ax and then dx, and the other words go in vector registers.
  constexpr unsigned kDx = 1;
  std::optional<Expr> low;
  std::optional<Expr> high;
  if (first) low = leaf(Expr::Kind::result);
  if (second) high = first ? reg(kDx) : leaf(Expr::Kind::result);
  return {word_in(low), word_in(high)};
}

}  // namespace probe

#include "probe/value/abi.h"

#include <algorithm>

#include "arch/architecture.h"
#include "probe/value/location.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using Kind = dwarf::Type::Kind;

void add_scalars(const TypePtr& declared, std::uint64_t offset, bool is_bit_field,
                 arch::ValueShape& shape, unsigned& budget) {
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

arch::ValueShape shape_of(const TypePtr& type) {
  arch::ValueShape shape{.size = size_of(type), .is_record = underlying(type)->is_record()};
  unsigned budget = 4096;
  add_scalars(type, 0, false, shape, budget);
  return shape;
}

/// `word_in` says how to read a general register.
template <typename WordIn>
std::vector<Piece> pieces_of_passing(const arch::Passing& passing,
                                     const arch::Architecture& architecture,
                                     const WordIn& word_in) {
  std::vector<Piece> pieces;
  switch (passing.kind) {
    case arch::Passing::Kind::vector_registers:
      return {missing(in_vector_register().reason)};
    case arch::Passing::Kind::callers_buffer:
      return {missing("is returned through a pointer that only the caller keeps")};
    case arch::Passing::Kind::stack:
      pieces = {in_memory(plus(reg(architecture.stack_pointer),
                               passing.stack_offset + architecture.entry_stack_depth))};
      break;
    case arch::Passing::Kind::registers:
      for (const unsigned number : passing.registers) {
        pieces.push_back(number == arch::Passing::kInVector ? missing(in_vector_register().reason)
                                                            : in_word(word_in(number)));
        pieces.back().bit_size = 64;
      }
      break;
  }
  if (!passing.is_indirect) return pieces;
  return {in_memory(Object{.pieces = pieces}.read(8))};
}

std::vector<Piece> next_argument(const arch::ValueShape& shape, arch::TakenSlots& taken,
                                 const arch::Architecture& architecture) {
  return pieces_of_passing(architecture.calling_convention.next_argument(shape, taken),
                           architecture, [](unsigned number) { return reg(number); });
}

}  // namespace

std::vector<Object> passed_parameters(const TypePtr& function, unsigned machine) {
  const arch::Architecture& architecture = arch::of(machine);
  arch::TakenSlots taken = architecture.calling_convention.start_call(shape_of(function->target()));
  std::vector<Object> parameters;
  for (const dwarf::Member& parameter : function->members()) {
    parameters.push_back({.type = parameter.type,
                          .pieces = next_argument(shape_of(parameter.type), taken, architecture),
                          .name = parameter.name});
  }
  return parameters;
}

Piece passed_word(unsigned index, unsigned machine) {
  const arch::ValueShape word{.size = 8, .has_integer = {true, false}};
  arch::TakenSlots taken;
  for (unsigned before = 0; before < index; ++before) next_argument(word, taken, arch::of(machine));
  return next_argument(word, taken, arch::of(machine)).front();
}

std::vector<Piece> returned_value(const TypePtr& type, unsigned machine) {
  const arch::Architecture& architecture = arch::of(machine);
  const auto word_in = [&](unsigned number) {
    return number == architecture.result_register ? leaf(Expr::Kind::result) : reg(number);
  };
  return pieces_of_passing(architecture.calling_convention.result(shape_of(type)), architecture,
                           word_in);
}

}  // namespace probe

#include "probe/value/at_exit.h"

#include <algorithm>

#include "arch/architecture.h"

namespace probe {
namespace {

/// This number plus an offset from the stack pointer stands for the word there. Lower ones are
/// registers.
constexpr std::uint64_t kFirstStackWord = 1000;
constexpr std::uint64_t kMostKeptBits = 512;  // Of one parameter.

/// How far `address` lies above the stack pointer, if it is such an address.
std::optional<std::uint64_t> stack_offset(const Expr& address, unsigned machine) {
  const auto [base, offset] = split_offset(address);
  if (!base.is_stack_pointer(machine) || offset < 0) return std::nullopt;
  return offset;
}

Expr as_kept(Expr word, unsigned machine) {
  if (word.kind == Expr::Kind::reg) return leaf(Expr::Kind::at_entry, word.number);
  if (word.kind == Expr::Kind::load) {
    if (const auto offset = stack_offset(word.operands[0], machine))
      return bits(leaf(Expr::Kind::at_entry, kFirstStackWord + *offset), 0, 8 * word.size);
  }
  for (Expr& operand : word.operands) operand = as_kept(std::move(operand), machine);
  return word;
}

}  // namespace

Object kept_from_entry(Object variable, unsigned machine) {
  std::vector<Piece> kept;
  for (Piece& piece : variable.pieces) {
    const auto offset =
        piece.kind == Piece::Kind::memory ? stack_offset(piece.expr, machine) : std::nullopt;
    if (piece.kind == Piece::Kind::reference) {
      kept.push_back(missing("was optimized away, so there is no pointer to keep for the return"));
      kept.back().bit_size = piece.bit_size;
    } else if (!offset) {
      piece.expr = as_kept(std::move(piece.expr), machine);
      kept.push_back(std::move(piece));
    } else {
      const std::uint64_t size =
          std::min(piece.bit_size, variable.type ? 8 * size_of(variable.type) : 64);
      if (size > kMostKeptBits) {
        variable.pieces = {missing("is too large to keep for the return", "leave out @exit")};
        return variable;
      }
      for (std::uint64_t done = 0; done < size; done += 64) {
        kept.push_back(in_word(leaf(Expr::Kind::at_entry, kFirstStackWord + *offset + done / 8)));
        kept.back().bit_size = std::min<std::uint64_t>(size - done, 64);
      }
    }
  }
  variable.pieces = std::move(kept);
  return variable;
}

Expr entry_word(std::uint64_t number, unsigned machine) {
  if (number < kFirstStackWord) return reg(number);
  return load(plus(reg(arch::of(machine).stack_pointer), number - kFirstStackWord), 8);
}

}  // namespace probe

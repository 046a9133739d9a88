#include "probe/value/lower.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

namespace probe {
namespace {

std::string decimal(std::uint64_t number) {
  return std::to_string(static_cast<std::int64_t>(number));
}

bool is_binary(const Expr& word, Operator op) {
  return word.kind == Expr::Kind::binary && word.op == op;
}

/// The index, if `word` is one times `size`.
std::optional<Expr> unscaled(const Expr& word, unsigned size) {
  if (size == 1) return word;
  if (word.kind != Expr::Kind::binary || !word.operands[1].is_constant()) return std::nullopt;
  const std::uint64_t factor = word.operands[1].number;
  const bool fits = word.op == Operator::mul
                        ? factor == size
                        : word.op == Operator::shl && factor < 4 && 1U << factor == size;
  return fits ? std::optional(word.operands[0]) : std::nullopt;
}

}  // namespace

std::optional<std::string> Lowering::word_fetch(const Expr& word) {
  if (word.kind == Expr::Kind::constant) return '\\' + decimal(word.number);
  if (word.kind == Expr::Kind::fetch) return word.text;
  if (word.kind == Expr::Kind::load && word.size == 8)
    return memory_fetch(word.operands[0], word.is_user);
  return std::nullopt;
}

std::optional<std::string> Lowering::memory_fetch(const Expr& address, bool is_user) {
  if (address.kind == Expr::Kind::address)
    return frame_.target().fetch_from(address, frame_.site().address);
  if (address.kind == Expr::Kind::constant) {
    if (address.number < 4096)
      fail(object_.span,
           fmt::format("'{}' lies behind a pointer that is always NULL here", object_.name));
    return fmt::format("@{:#x}", address.number);
  }
  const auto [base, offset] = split_offset(address);
  const auto pointer = word_fetch(base);
  if (!pointer || offset != static_cast<std::int32_t>(offset)) return std::nullopt;
  if (*pointer != "%sp" && *pointer != "$stack" &&
      std::ranges::count(recipe_.pointers, *pointer) == 0)
    recipe_.pointers.push_back(*pointer);
  return fmt::format("{}{}{}({})", offset < 0 ? '-' : '+', is_user ? "u" : "", std::abs(offset),
                     *pointer);
}

void Lowering::add(const Operand& operand) {
  if (operand.fetch.size() + 1 + operand.type.size() > tracefs::kMaxFetchText) {
    fail(object_.span,
         fmt::format("'{}' is too deep for the kernel, which takes {} characters for one fetch",
                     object_.name, tracefs::kMaxFetchText),
         "probe a place where a variable lies further along the chain");
  }
  recipe_.operands.push_back(operand);
}

std::string Lowering::operand_word(const Operand& operand) {
  const auto index = std::ranges::find(recipe_.operands, operand) - recipe_.operands.begin();
  if (index == std::ssize(recipe_.operands)) add(operand);
  return fmt::format("${}", index);
}

void Lowering::fail_address(const Expr& address) const {
  if (address.needs_entry()) {
    fail(object_.span,
         fmt::format("'{}' lies behind a pointer that is known here only as an entry value",
                     object_.name),
         "probe the function's entry, or an earlier line");
  }
  fail(object_.span,
       fmt::format("the address of '{}' must be computed, and the kernel can only add a constant",
                   object_.name),
       "'kprobe vars' shows what other lines offer");
}

/// The kernel cannot index, but it can record an array, from which the formula picks.
std::string Lowering::window(const Expr& loaded) {
  const auto [sum, offset] = split_offset(loaded.operands[0]);
  for (std::size_t side = 0; side < 2 && is_binary(sum, Operator::add); ++side) {
    const auto index = unscaled(sum.operands[1 - side], loaded.size);
    const auto start =
        index ? memory_fetch(plus(sum.operands[side], offset), loaded.is_user) : std::nullopt;
    if (!start) continue;
    recipe_.has_window = true;
    const std::string picked = formula(*index);
    return fmt::format(
        "{} {}[]", picked,
        operand_word({*start, fmt::format("x{}[{}]", 8 * loaded.size, tracefs::kMaxArrayLength)}));
  }
  fail_address(loaded.operands[0]);
}

std::optional<Expr> Lowering::locate(const Expr& address) const {
  const Target& target = frame_.target();
  const bool is_x86 = target.machine() == EM_X86_64;
  // An x86 kprobe sees the address after its breakpoint.
  const bool is_past = is_x86 && !target.is_program() && frame_.site().kind != Site::Kind::return_;
  return target.locate(address, frame_.site().address,
                       plus(fetch(is_x86 ? "%ip" : "%pc"), is_past ? -1 : 0));
}

std::string Lowering::formula(const Expr& word) {
  std::string text;
  switch (word.kind) {
    case Expr::Kind::constant:
      return decimal(word.number);
    case Expr::Kind::fetch:
      return operand_word({word.text, "x64"});
    case Expr::Kind::at_entry:
      recipe_.entry_registers.push_back(word.text);
      return '$' + entry_field(word.text);
    case Expr::Kind::address: {
      const auto located = locate(word);
      if (!located) {
        fail(object_.span, fmt::format("'{}' is an address that depends on where {} is loaded",
                                       object_.name, frame_.target().title()));
      }
      // After a return, the instruction pointer is the caller's.
      if (located->is_constant() || frame_.site().kind != Site::Kind::return_)
        return formula(*located);
      return fmt::format("$__probe_func {} add", split_offset(*located).second);
    }
    case Expr::Kind::load: {
      const unsigned size = std::bit_ceil(word.size);
      if (size != word.size)
        return formula(bits(load(word.operands[0], size, word.is_user), 0, 8 * word.size));
      const auto source = memory_fetch(word.operands[0], word.is_user);
      return source ? operand_word({*source, fmt::format("x{}", 8 * size)}) : window(word);
    }
    case Expr::Kind::bits:
      text = formula(word.operands[0]);
      if (word.number != 0) text += fmt::format(" {} shr", word.number);
      return word.number + word.size >= 64
                 ? text
                 : fmt::format("{} {} and", text, (std::uint64_t{1} << word.size) - 1);
    case Expr::Kind::binary:
    case Expr::Kind::select:
      break;
  }
  for (const Expr& operand : word.operands) text += formula(operand) + ' ';
  return text + std::string(word.kind == Expr::Kind::select ? "select" : spelling(word.op));
}

std::optional<Operand> Lowering::direct(const Expr& word, unsigned size) {
  std::optional<std::string> source;
  if (word.kind == Expr::Kind::bits && recipe_.type.starts_with('u')) {
    const Expr& whole = word.operands[0];
    const unsigned unit = whole.kind == Expr::Kind::load ? whole.size : 8;
    source = whole.kind == Expr::Kind::load ? memory_fetch(whole.operands[0], whole.is_user)
                                            : word_fetch(whole);
    const unsigned width = std::min(word.size, 8 * size);
    if (!source || !std::has_single_bit(unit) || word.number + width > 8 * unit)
      return std::nullopt;
    return Operand{*source, fmt::format("b{}@{}/{}", width, word.number, 8 * unit)};
  }
  if (word.kind == Expr::Kind::load && word.size >= size) {
    source = memory_fetch(word.operands[0], word.is_user);
  } else if (word.kind == Expr::Kind::address) {
    const auto located = locate(word);
    if (located && located->is_constant()) source = word_fetch(*located);
  } else {
    source = word_fetch(word.is_constant() ? extend(word, 8 * size, recipe_.type.starts_with('s'))
                                           : word);
  }
  return source ? std::optional(Operand{*source, recipe_.type}) : std::nullopt;
}

void Lowering::number(const Expr& word, unsigned size) {
  const Expr simplest = low_bits(word, 8 * size);
  if (const auto operand = direct(simplest, size)) return add(*operand);
  recipe_.formula = formula(simplest);
}

void Lowering::block(const Expr& address, bool is_user) {
  const auto source = memory_fetch(address, is_user);
  if (!source) fail_address(address);
  add({*source, recipe_.type});
}

}  // namespace probe

#include "tracefs/probes/recipe.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "arch/architecture.h"
#include "probe/spec/spec.h"
#include "probe/target/target.h"
#include "tracefs/definition.h"

namespace tracefs {
namespace {

using probe::Expr;
using schema::Operator;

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
  const std::uint64_t right = word.operands[1].number;
  const bool multiplies = word.op == Operator::mul && right == size;
  const bool shifts =
      word.op == Operator::shl && right == static_cast<unsigned>(std::countr_zero(size));
  return multiplies || shifts ? std::optional(word.operands[0]) : std::nullopt;
}

/// Writes one output in the kernel's syntax.
class RecipeWriter {
 public:
  RecipeWriter(const probe::Output& output, const probe::Placement& placement)
      : output_(output), placement_(placement), target_(placement.target) {}

  Recipe write();

 private:
  [[nodiscard]] std::optional<std::string> kept_argument(const Expr& at_entry) const;
  void require_fetchable() const;
  [[nodiscard]] std::optional<std::string> leaf_fetch(const Expr& word) const;
  [[nodiscard]] std::optional<std::string> word_fetch(const Expr& word);
  [[nodiscard]] std::optional<std::string> memory_fetch(const Expr& address, bool is_user);
  /// The kernel refuses +u() for an array. It tells a program's memory by the address all the same.
  [[nodiscard]] std::optional<std::string> block_fetch(const Expr& address) {
    return memory_fetch(address, false);
  }
  [[nodiscard]] std::string static_fetch(const Expr& address) const;
  [[nodiscard]] std::optional<Expr> locate(const Expr& address) const;
  [[nodiscard]] std::optional<Operand> bit_field(const Expr& word);
  [[nodiscard]] std::optional<Operand> direct(const Expr& word);
  void add(const Operand& operand);
  void push(std::string word) { recipe_.formula.push_back({.text = std::move(word)}); }
  void push_operand(const Operand& operand, std::string suffix = {});
  void push_formula(const Expr& word);
  void push_address(const Expr& address);
  void push_load(const Expr& loaded);
  void push_window(const Expr& loaded);
  [[noreturn]] void refuse(std::string_view problem, std::string hint = {}) const {
    probe::fail(output_.span, fmt::format("'{}' {}", output_.title, problem), std::move(hint));
  }
  [[noreturn]] void refuse_address(const Expr& address) const;

  const probe::Output& output_;
  const probe::Placement& placement_;
  const probe::Target& target_;
  Recipe recipe_;
};

/// Since Linux 6.9, a kretprobe keeps the arguments of its call.
std::optional<std::string> RecipeWriter::kept_argument(const Expr& at_entry) const {
  if (!placement_.is_return || target_.is_program()) return std::nullopt;
  const probe::Target& kernel = target_.is_module() ? target_.kernel() : target_;
  const auto registers = target_.architecture().argument_registers;
  const auto found = std::ranges::find(registers, at_entry.number);
  if (found == registers.end() || kernel.symbols().named("store_trace_entry_data").empty())
    return std::nullopt;
  return fmt::format("$arg{}", found - registers.begin() + 1);
}

/// Refuses what no fetch and no formula can give.
void RecipeWriter::require_fetchable() const {
  using Kind = probe::Shape::Kind;
  const probe::Shape& shape = output_.shape;
  const char* cure = "'ktrace watch' reads it with BPF";
  if (shape.kind == Kind::path) refuse("has a path, which tracefs cannot walk", cure);
  if (shape.kind == Kind::packet) refuse("has headers that tracefs cannot find", cure);
  if (shape.kind == Kind::words)
    refuse("is not in memory here, so tracefs cannot record it whole", "name its members");
  if (shape.kind == Kind::buffer)
    refuse("has a length that varies, and tracefs records only a fixed one",
           "give a number, as in bytes[64]");
  if (shape.length > kMaxArrayLength) {
    refuse(fmt::format("has {} bytes, and tracefs records at most {} numbers of 1, 2, 4 or 8",
                       shape.size * shape.length, kMaxArrayLength),
           "take a part of it");
  }
  (void)output_.source.contains([&](const Expr& word) {
    if (word.kind == Expr::Kind::task)
      refuse("needs the running task, which tracefs cannot fetch", cure);
    if (word.kind == Expr::Kind::cpu)
      refuse("needs this CPU's base, which tracefs cannot add to a per-CPU address", cure);
    if (word.kind == Expr::Kind::at_entry && placement_.is_return && !kept_argument(word))
      refuse("needs a parameter that tracefs does not keep until the return", cure);
    return false;
  });
}

std::optional<std::string> RecipeWriter::leaf_fetch(const Expr& word) const {
  const auto number = static_cast<unsigned>(word.number);
  switch (word.kind) {
    case Expr::Kind::constant:
      return '\\' + decimal(word.number);
    case Expr::Kind::reg:
      return fmt::format("%{}", target_.architecture().register_name(number));
    case Expr::Kind::pc:
      return fmt::format("%{}", target_.architecture().program_counter_name());
    case Expr::Kind::status:
      return '%' + word.text;
    case Expr::Kind::argument:
      return fmt::format("$arg{}", number + 1);
    case Expr::Kind::at_entry:
      return kept_argument(word);
    case Expr::Kind::result:
      return "$retval";
    case Expr::Kind::stack:
      return "$stack";
    case Expr::Kind::stack_slot:
      return fmt::format("$stack{}", number);
    case Expr::Kind::task_name:
      return "$comm";
    case Expr::Kind::text:
      return fmt::format("\\\"{}\"", word.text);
    default:
      return std::nullopt;
  }
}

std::optional<std::string> RecipeWriter::word_fetch(const Expr& word) {
  if (word.kind == Expr::Kind::load && word.size == 8)
    return memory_fetch(word.operands[0], word.is_user);
  return leaf_fetch(word);
}

std::string RecipeWriter::static_fetch(const Expr& address) const {
  const auto distance = static_cast<std::int64_t>(address.number);
  if (!address.text.empty())
    return distance == 0 ? '@' + address.text : fmt::format("@{}{:+}", address.text, distance);
  const std::uint64_t site = placement_.address;
  // Many kernels misread "@+OFFSET", so it is kept for where the program counter is the caller's.
  const auto from_site = static_cast<std::int64_t>(address.number - site);
  if (!placement_.is_return && from_site == static_cast<std::int32_t>(from_site))
    return fmt::format("{:+}(%{})", from_site, target_.architecture().program_counter_name());
  // The kernel adds this to the probe's address less the probe's offset in the file.
  const std::uint64_t offset = address.number - site + target_.code()->offset_of(site).value_or(0);
  return fmt::format("@+{:#x}", static_cast<std::int64_t>(offset));
}

std::optional<std::string> RecipeWriter::memory_fetch(const Expr& address, bool is_user) {
  if (address.kind == Expr::Kind::address) return static_fetch(address);
  if (address.is_constant()) return fmt::format("@{:#x}", address.number);
  const auto [base, offset] = split_offset(address);
  const auto pointer = word_fetch(base);
  if (!pointer || offset != static_cast<std::int32_t>(offset)) return std::nullopt;
  if (!base.is_stack_pointer(target_.machine()) &&
      std::ranges::count(recipe_.pointers, *pointer) == 0) {
    recipe_.pointers.push_back(*pointer);
  }
  return fmt::format("{}{}{}({})", offset < 0 ? '-' : '+', is_user ? "u" : "", std::abs(offset),
                     *pointer);
}

void RecipeWriter::add(const Operand& operand) {
  if (operand.fetch.size() + 1 + operand.type.size() > kMaxFetchText) {
    refuse(fmt::format("is too deep for the kernel, which takes {} characters for one fetch",
                       kMaxFetchText),
           "probe a place where a variable lies further along the chain");
  }
  recipe_.operands.push_back(operand);
}

void RecipeWriter::push_operand(const Operand& operand, std::string suffix) {
  const std::size_t index = std::ranges::find(recipe_.operands, operand) - recipe_.operands.begin();
  if (index == recipe_.operands.size()) add(operand);
  recipe_.formula.push_back({std::move(suffix), index});
}

void RecipeWriter::refuse_address(const Expr& address) const {
  if (address.needs_entry()) {
    refuse("lies behind a pointer that is known here only as an entry value",
           "probe the function's entry, or an earlier line");
  }
  probe::fail(output_.span,
              fmt::format("the address of '{}' must be computed, and the kernel can only add a "
                          "constant",
                          output_.title),
              "'kprobe vars' shows what other lines offer");
}

/// The kernel cannot index, but it can record an array, from which the formula picks.
void RecipeWriter::push_window(const Expr& loaded) {
  const auto [sum, offset] = split_offset(loaded.operands[0]);
  for (std::size_t side = 0; side < 2 && is_binary(sum, Operator::add); ++side) {
    const auto index = unscaled(sum.operands[1 - side], loaded.size);
    if (!index) continue;
    const auto start = block_fetch(plus(sum.operands[side], offset));
    if (!start) continue;
    recipe_.has_window = true;
    push_formula(*index);
    return push_operand({*start, fmt::format("x{}[{}]", 8 * loaded.size, kMaxArrayLength)}, "[]");
  }
  refuse_address(loaded.operands[0]);
}

std::optional<Expr> RecipeWriter::locate(const Expr& address) const {
  const bool is_at_breakpoint = !target_.is_program() && !placement_.is_return;
  const int past = is_at_breakpoint ? target_.architecture().kprobe_pc_offset : 0;
  return target_.locate(address, placement_.address, plus(probe::leaf(Expr::Kind::pc), -past));
}

void RecipeWriter::push_address(const Expr& address) {
  const auto located = locate(address);
  if (!located)
    refuse(fmt::format("is an address that depends on where {} is loaded", target_.title()));
  if (located->is_constant() || !placement_.is_return) return push_formula(*located);
  // After a return, the instruction pointer is the caller's.
  push("$__probe_func");
  push(std::to_string(split_offset(*located).second));
  push("add");
}

void RecipeWriter::push_load(const Expr& loaded) {
  const Expr& address = loaded.operands[0];
  const unsigned size = std::bit_ceil(loaded.size);
  if (size != loaded.size)
    return push_formula(bits(load(address, size, loaded.is_user), 0, 8 * loaded.size));
  const auto source = memory_fetch(address, loaded.is_user);
  if (!source) return push_window(loaded);
  push_operand({*source, fmt::format("x{}", 8 * size)});
}

void RecipeWriter::push_formula(const Expr& word) {
  switch (word.kind) {
    case Expr::Kind::constant:
      return push(decimal(word.number));
    case Expr::Kind::at_entry:
      if (placement_.is_return) return push_operand({kept_argument(word).value(), "x64"});
      return push('$' + entry_field(target_.machine(), word.number));
    case Expr::Kind::address:
      return push_address(word);
    case Expr::Kind::load:
      return push_load(word);
    case Expr::Kind::bits:
      push_formula(word.operands[0]);
      if (word.number != 0) {
        push(std::to_string(word.number));
        push("shr");
      }
      if (word.number + word.size < 64) {
        push(std::to_string((std::uint64_t{1} << word.size) - 1));
        push("and");
      }
      return;
    case Expr::Kind::binary:
    case Expr::Kind::select:
      for (const Expr& operand : word.operands) push_formula(operand);
      return push(std::string(word.kind == Expr::Kind::select ? "select" : spelling(word.op)));
    default:
      return push_operand({leaf_fetch(word).value(), "x64"});
  }
}

/// The kernel's bit fields are never extended by their sign.
std::optional<Operand> RecipeWriter::bit_field(const Expr& word) {
  const Expr& whole = word.operands[0];
  const bool is_load = whole.kind == Expr::Kind::load;
  const unsigned unit = is_load ? whole.size : 8;
  const auto source = is_load ? memory_fetch(whole.operands[0], whole.is_user) : word_fetch(whole);
  const unsigned width = std::min(word.size, 8 * output_.shape.size);
  if (!source || !std::has_single_bit(unit) || word.number + width > 8 * unit) return std::nullopt;
  return Operand{*source, fmt::format("b{}@{}/{}", width, word.number, 8 * unit)};
}

/// The one operand that is the number, if there is one.
std::optional<Operand> RecipeWriter::direct(const Expr& word) {
  const probe::Shape& shape = output_.shape;
  if (word.kind == Expr::Kind::bits && shape.style == probe::Shape::Style::unsigned_decimal)
    return bit_field(word);
  std::optional<std::string> source;
  if (word.kind == Expr::Kind::load && word.size >= shape.size) {
    source = memory_fetch(word.operands[0], word.is_user);
  } else if (word.kind == Expr::Kind::address) {
    const auto located = locate(word);
    if (located && located->is_constant()) source = word_fetch(*located);
  } else {
    source =
        word_fetch(word.is_constant() ? extend(word, 8 * shape.size, shape.is_signed()) : word);
  }
  return source ? std::optional(Operand{*source, shape.spelling()}) : std::nullopt;
}

Recipe RecipeWriter::write() {
  require_fetchable();
  const Expr& source = output_.source;
  if (output_.shape.kind == probe::Shape::Kind::number) {
    if (const auto operand = direct(source)) {
      add(*operand);
    } else {
      push_formula(source);
    }
    return recipe_;
  }
  const auto block = source.is_text() ? leaf_fetch(source) : block_fetch(source);
  if (!block) refuse_address(source);
  add({*block, output_.shape.spelling()});
  return recipe_;
}

}  // namespace

Recipe make_recipe(const probe::Output& output, const probe::Placement& placement) {
  return RecipeWriter(output, placement).write();
}

void check_output(const probe::Output& output, const probe::Placement& placement) {
  (void)make_recipe(output, placement);
}

std::string entry_field(unsigned machine, std::uint64_t reg) {
  return fmt::format("entry__{}", arch::of(machine).register_name(reg));
}

}  // namespace tracefs

#include "probe/value/per_cpu.h"

#include <fmt/core.h>
#include <unistd.h>

#include "probe/value/evaluate.h"
#include "probe/value/globals.h"

namespace probe {
namespace {

Expr kernel_variable(const char* name, Target& target, const base::Span& span) {
  const std::optional<Piece> storage =
      symbol_storage({name, span}, target.is_module() ? target.kernel() : target);
  if (!storage || storage->kind != Piece::Kind::memory) {
    fail(span, fmt::format("this needs the address of {}, which the kernel does not give", name),
         "install its debuginfo, or run as root on a kernel with CONFIG_KALLSYMS_ALL=y");
  }
  return storage->expr;
}

/// The table has entries for CPUs that cannot exist, which lead to no copy.
Expr possible_cpu(const Object& cpu, Target& target, const base::Span& span) {
  Expr number = word_of(cpu);
  if (number.is_constant() && target.is_running()) {
    const auto count = static_cast<std::uint64_t>(::sysconf(_SC_NPROCESSORS_CONF));
    if (number.number >= count)
      fail(cpu.span, "this machine has no such CPU", fmt::format("the last is {}", count - 1));
  }
  if (number.is_constant()) return number;
  // Dividing by 0 makes the value a fault.
  const Expr index = bits(number, 0, 32);
  const Expr count = load(kernel_variable("nr_cpu_ids", target, span), 4);
  return binary(Operator::udiv, index, binary(Operator::lt, index, count));
}

}  // namespace

Expr per_cpu_base(const std::optional<Object>& cpu, Target& target, const base::Span& span) {
  const Expr index = cpu ? possible_cpu(*cpu, target, span) : leaf(Expr::Kind::cpu);
  const Expr table = kernel_variable("__per_cpu_offset", target, span);
  return load(binary(Operator::add, table, binary(Operator::mul, index, constant(8))), 8);
}

bool is_per_cpu_pointer(const dwarf::TypePtr& pointer) {
  const dwarf::TypePtr type = underlying(pointer);
  return type->kind == dwarf::Type::Kind::pointer && type->target()->name == "__percpu";
}

Object behind_per_cpu_pointer(const Object& pointer) {
  Piece piece = missing("lies behind a per-CPU pointer",
                        fmt::format("take one CPU's copy, through this_cpu_ptr({0}) or "
                                    "per_cpu_ptr({0}, CPU)",
                                    pointer.name));
  piece.expr = word_of(pointer);
  piece.is_per_cpu = true;
  return {.type = underlying(pointer.type)->target()->target(),
          .pieces = {std::move(piece)},
          .span = pointer.span,
          .name = pointer.name};
}

/// NULL stays NULL. With the base added, it would lead to some other variable.
Expr per_cpu_address(const Expr& pointer, const Expr& base) {
  const auto [start, offset] = split_offset(pointer);
  return plus(select(start, binary(Operator::add, start, base), constant(0)),
              static_cast<std::uint64_t>(offset));
}

Object copy_on_cpu(Object object, const Expr& base) {
  const Piece whole = object.pieces.size() == 1 ? object.pieces[0] : Piece();
  if (whole.is_per_cpu) {
    const bool is_static = whole.expr.is_constant() || whole.expr.kind == Expr::Kind::address;
    object.pieces = {in_memory(is_static ? binary(Operator::add, whole.expr, base)
                                         : per_cpu_address(whole.expr, base))};
    return object;
  }
  (void)object.address();  // It says why, if the object is missing.
  if (whole.kind != Piece::Kind::memory || whole.expr.kind == Expr::Kind::address)
    fail(object.span, fmt::format("'{}' is not a per-CPU variable", object.name),
         "name it as it is");
  object.pieces = {in_memory(per_cpu_address(whole.expr, base))};
  return object;
}

}  // namespace probe

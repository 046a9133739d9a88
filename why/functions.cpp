#include "why/functions.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/format/field_text.h"

namespace why {

std::optional<Failure> FollowedFunction::failure(std::uint64_t result) const {
  const std::int64_t value =
      result_size == 4 ? static_cast<std::int32_t>(result) : static_cast<std::int64_t>(result);
  const bool fails =
      (value < 0 && value >= -trace::format::kMaxErrno) || (value == 0 && returns_pointer);
  if (!fails) return std::nullopt;
  // In a program, -1 mostly says that the reason lies elsewhere.
  if (is_in_program && value == -1) return Failure{value, result_size};
  return Failure{value, result_size,
                 value == 0 ? "NULL" : trace::format::errno_name(static_cast<int>(-value))};
}

Functions::Functions(probe::Target& target) : target_(target) {
  const elf::File& file = *target.code();
  edges_ = x86::hidden_edges(file, target.symbols());
  if (target.is_program())
    linked_ = trace::model::Symbols::of_file(elf::read_symbols(file), file, file);
  names_.reserve(target.symbols().all().size());
  for (const elf::Symbol& symbol : target.symbols().all()) {
    if (symbol.kind == elf::Symbol::Kind::object) continue;
    std::string_view& name = names_[symbol.address];
    // The linker's marks share addresses with the kernel's thunks, which are plain labels too.
    if (name.empty() || symbol.name.starts_with("__x86_") ||
        (symbol.is_function() && !name.starts_with("__x86_")))
      name = symbol.name;
  }
}

Callee Functions::callee_at(std::uint64_t address) {
  Callee callee;
  if (const auto named = names_.find(address); named != names_.end()) callee.name = named->second;
  // The kernel's calls all keep to the ABI, which spares it a look at each callee's unit.
  if (!target_.is_program()) return callee;
  if (const elf::Symbol* symbol = linked_.find(address))
    callee.name = symbol->name.substr(0, symbol->name.find('@'));
  dwarf::DebugInfo& info = *target_.debug_info();
  if (const dwarf::Die die = info.function_at(address)) {
    callee.returns = !die.flag(DW_AT_noreturn);
    callee.has_result = bool(die.reference(DW_AT_type));
  }
  return callee;
}

/// 0 if the function's type can hold no error.
unsigned Functions::result_size_of(const dwarf::Die& die) const {
  using enum dwarf::Type::Kind;
  const dwarf::TypePtr type = underlying(target_.debug_info()->type_of(die));
  const auto size = static_cast<unsigned>(size_of(type));
  // An unsigned long often holds an address or an errno, as mmap's does.
  const bool is_integer = type->kind == integer || type->kind == enumeration;
  const bool can_fail =
      type->kind == pointer || (is_integer && (size == 8 || (size == 4 && type->is_signed)));
  return can_fail ? size : 0;
}

FollowedFunction& Functions::add(std::uint64_t address, const dwarf::Die& die, unsigned depth) {
  Code code(*target_.code(), address, die.ranges(), edges_,
            [this](std::uint64_t at) { return callee_at(at); });
  probes_ += 1 + std::ranges::count_if(code.nodes, &Node::wants_probe);
  const dwarf::TypePtr type = underlying(target_.debug_info()->type_of(die));
  return functions_.emplace_back(
      FollowedFunction{.name = std::string(die.name()),
                       .address = address,
                       .die = die,
                       .code = std::move(code),
                       .result_size = result_size_of(die),
                       .returns_pointer = type->kind == dwarf::Type::Kind::pointer,
                       .is_in_program = target_.is_program(),
                       .depth = depth});
}

void Functions::add_root(std::uint64_t address) {
  const dwarf::Die die = target_.debug_info()->function_at(address);
  if (!die)
    throw base::Error({.message = fmt::format("{} has no debuginfo", target_.describe(address))});
  FollowedFunction& function = add(address, die, 0);
  function.is_root = true;
  ++probes_;
  if (function.result_size != 0) return;
  throw base::Error(
      {.message = fmt::format("'{}' returns {}, which is no errno and no pointer", function.name,
                              spell(target_.debug_info()->type_of(die))),
       .hint = "ask about the caller that turns this into an error"});
}

void Functions::add_callee(std::uint64_t address, unsigned depth) {
  if (std::ranges::count(functions_, address, &FollowedFunction::address) > 0) return;
  const dwarf::Die die = target_.debug_info()->function_at(address);
  if (!die || die.entry() != address) return;
  try {
    if (result_size_of(die) != 0) add(address, die, depth);
  } catch (const base::Error&) {
    // It is named as the callee that returned the error, and not looked into.
  }
}

void Functions::descend(unsigned depth, std::size_t max_probes) {
  constexpr std::int64_t kAnyErrno = -4000;
  const bool wants_null = functions_.front().returns_pointer;
  for (std::size_t index = 0; index < functions_.size() && probes_ <= max_probes; ++index) {
    const FollowedFunction& caller = functions_[index];
    for (Place place = 0; place < caller.code.nodes.size(); ++place) {
      const Node& node = caller.code.nodes[place];
      if (!node.calls() || !node.target) continue;
      // The body of a system call belongs to its entry point.
      const bool is_own_part =
          elf::is_continuation(node.callee_name) || node.callee_name.starts_with("__do_sys_");
      const unsigned level = caller.depth + (is_own_part ? 0 : 1);
      if (level > depth) continue;
      if (may_pass_on(caller.code, place, {kAnyErrno}) ||
          (wants_null && caller.returns_pointer && may_pass_on(caller.code, place, {0}))) {
        add_callee(*node.target, level);
      }
    }
  }
}

}  // namespace why

#include "probe/value/evaluate.h"

#include <elf.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "arch/architecture.h"
#include "base/suggest.h"
#include "base/text.h"
#include "probe/value/abi.h"
#include "probe/value/arithmetic.h"
#include "probe/value/at_exit.h"
#include "probe/value/globals.h"
#include "probe/value/members.h"
#include "probe/value/per_cpu.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using TypeKind = dwarf::Type::Kind;

bool selects_all(const Term& term) {
  return (term.kind == Term::Kind::member || term.kind == Term::Kind::arrow) &&
         term.name.text == "*";
}

bool is_list(const Term& term) {
  const std::string& name = term.name.text;
  return term.kind == Term::Kind::special &&
         (name == "params" || name == "vars" || name == "locals");
}

/// What a value is named after: its last member, or all of its steps. `*p` is not named "p", which
/// it does not hold.
std::string name_of(const Term& term, bool is_long) {
  std::string inner = term.operands.empty() ? "" : name_of(term.operands[0], is_long);
  const auto after = [&](const std::string& last) {
    return is_long && !inner.empty() ? inner + '_' + last : last;
  };
  switch (term.kind) {
    case Term::Kind::variable:
      return std::string(dwarf::last_component(term.name.text));
    case Term::Kind::special:
      return term.name.text.starts_with("stack") ? "" : term.name.text;
    case Term::Kind::member:
    case Term::Kind::arrow:
      return after(term.name.text);
    case Term::Kind::index:
      if (!is_long) return inner;
      return after(term.operands[1].kind == Term::Kind::number
                       ? std::to_string(term.operands[1].number)
                       : name_of(term.operands[1], false));
    case Term::Kind::dereference:
      return inner.empty() || is_long ? inner : "deref_" + inner;
    case Term::Kind::address_of:
      return inner.empty() ? inner : "addr_" + inner;
    case Term::Kind::cast:
      return inner;
    case Term::Kind::container_of:
      return term.type.name.text;
    case Term::Kind::call: {
      const Term& first = term.operands[0];
      return first.kind == Term::Kind::address_of ? name_of(first.operands[0], is_long) : inner;
    }
    default:
      return {};
  }
}

bool is_one_value(const TypePtr& member) {
  const TypePtr type = underlying(member);
  if (type->kind == TypeKind::array)
    return underlying(type->target())->name == "char" && type->length;
  return !type->is_record() || is_wrapper(type);
}

}  // namespace

void fail_type(const Object& object, std::string_view expected, std::string hint) {
  if (!object.type) {
    const bool is_symbol = base::is_identifier(object.name);
    fail(object.span, fmt::format("{} has no type, so it is not {}", object.name, expected),
         fmt::format("give it one, as in ((struct file *){}{})->f_mode", is_symbol ? "&" : "",
                     object.name));
  }
  fail(object.span,
       fmt::format("{} is not {}: its type is '{}'", object.name, expected, spell(object.type)),
       std::move(hint));
}

Expr word_of(const Object& object) {
  if (!object.type) return object.read(8);
  const TypePtr type = underlying(object.type);
  if (type->kind == TypeKind::array) return object.address();
  if (!type->is_scalar() || type->size == 0 || type->size > 8)
    fail_type(object, "an integer or a pointer");
  const auto size = static_cast<unsigned>(type->size);
  return object.bit_size != 0 ? object.read(size)
                              : extend(object.read(size), 8 * size, type->is_signed);
}

Evaluator::Evaluator(Target& target, const Site& site)
    : target_(target),
      site_(site),
      variables_(target, site),
      entry_(site),
      entry_variables_(target, entry_),
      types_(target, site.scopes.empty() ? dwarf::Die() : site.owner().origin().unit()) {
  entry_.kind = Site::Kind::start;
}

Object Evaluator::carried(Object variable) const {
  return is_at_exit_ ? kept_from_entry(std::move(variable), target_.machine())
                     : std::move(variable);
}

std::optional<Object> Evaluator::enumerator(const Word& name) const {
  if (target_.types() == nullptr || std::ranges::none_of(name.text, ::isupper)) return std::nullopt;
  const TypePtr type = target_.types()->find_enum_with(name.text);
  if (!type) return std::nullopt;
  const std::vector<dwarf::Enumerator> all = type->enumerators();
  const auto found = std::ranges::find(all, name.text, &dwarf::Enumerator::name);
  if (found == all.end()) return std::nullopt;
  return value_of(type, constant(static_cast<std::uint64_t>(found->number)));
}

Object Evaluator::variable(const Word& name) {
  if (auto found = visible().find(name)) {
    if (found->is_out_of_scope) out_of_scope_.push_back(name.text);
    return carried(std::move(*found));
  }
  // In a method, a member needs no "this->".
  const auto self = target_.is_program() && site_.function.find("::") != std::string::npos
                        ? visible().find({"this", name.span})
                        : std::nullopt;
  if (self && self->type && underlying(self->type)->kind == TypeKind::pointer) {
    const TypePtr record = types_.complete(underlying(self->type)->target(), name.span);
    if (std::ranges::count(visible_members(record), name.text, &dwarf::Member::name) > 0)
      return member_named(carried(*self).target(record), name);
  }
  if (auto found = enumerator(name)) return std::move(*found);
  variables_.fail_unknown(name);
}

Object Evaluator::special(const Term& term) {
  const std::string& name = term.name.text;
  if (name == "retval") return variables_.return_value(term.span);
  if (name == "comm" || name == "COMM") return value_of(nullptr, leaf(Expr::Kind::task_name));
  if (name == "stack") return value_of(nullptr, leaf(Expr::Kind::stack));
  if (name.starts_with("stack")) {
    if (const auto slot = base::parse_integer<std::uint16_t>(name.substr(5)))
      return value_of(nullptr, leaf(Expr::Kind::stack_slot, *slot));
  }
  const unsigned index =
      name.starts_with("arg") ? base::parse_integer<std::uint8_t>(name.substr(3)).value_or(0) : 0;
  if (is_list(term))
    fail(term.span, fmt::format("${} stands for many values, so it must stand alone", name));
  if (index == 0) {
    const std::vector<std::string_view> known = {"$retval", "$params", "$vars",
                                                 "$comm",   "$stack",  "$arg1"};
    const std::string hint = base::did_you_mean('$' + name, known);
    fail(term.span, fmt::format("there is no ${}", name),
         hint.empty() ? fmt::format("there are {}; a variable needs no $", fmt::join(known, ", "))
                      : hint);
  }
  if (site_.marker) return variable({name, term.span});
  if (site_.tracepoint_arguments && index <= site_.tracepoint_arguments->size())
    return (*site_.tracepoint_arguments)[index - 1];
  if (is_at_exit_)
    return carried(
        {.pieces = {in_word(word_of({.pieces = {passed_word(index - 1, target_.machine())}}))}});
  if (!site_.is_entry || site_.kind == Site::Kind::return_) {
    fail(term.span,
         fmt::format("${} is known only at the entry of a call that is not inlined", name),
         "name the parameter");
  }
  // The kernel knows $argN only in kprobes, and at the very start.
  const auto symbol = target_.symbols().function_at(site_.address);
  const bool is_native = !target_.is_program() && symbol && symbol->address == site_.address &&
                         index <= target_.architecture().kprobe_arguments;
  if (is_native) return value_of(nullptr, leaf(Expr::Kind::argument, index - 1));
  return value_of(nullptr, Object{.pieces = {passed_word(index - 1, target_.machine())}}.read(8));
}

Object Evaluator::raw(const Term& term) {
  const std::string& name = term.name.text;
  const arch::Architecture& architecture = target_.architecture();
  if (term.kind == Term::Kind::machine) {
    if (architecture.is_program_counter(name)) return value_of(nullptr, leaf(Expr::Kind::pc));
    if (architecture.is_status_register(name))
      return value_of(nullptr, {.kind = Expr::Kind::status, .text = name});
    const auto found = architecture.find_register(name);
    const std::string_view whole = found ? architecture.register_name(found->number) : "";
    if (whole.empty()) {
      fail(term.span, found ? "a probe cannot read a vector register"
                            : fmt::format("{} has no register %{}", architecture.name, name));
    }
    if (whole == name || found->size == 8) return value_of(nullptr, reg(found->number));
    return value_of(dwarf::integer_type(fmt::format("u{}", 8 * found->size), found->size, false),
                    bits(reg(found->number), found->shift, 8 * found->size));
  }
  if (term.kind == Term::Kind::number) return value_of(nullptr, constant(term.number));
  if (term.kind == Term::Kind::text) {
    const auto is_odd = [](unsigned char c) {
      return c <= ' ' || c >= 0x7f ||
             std::string_view("#:=()").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (std::ranges::any_of(name, is_odd))
      fail(term.span, "the kernel takes only ASCII text without spaces and # : = ( )");
    // The name is the literal as it was typed: a backslash, and the text in quotes.
    return value_of(nullptr, {.kind = Expr::Kind::text, .text = name.substr(2, name.size() - 3)});
  }
  if (term.kind == Term::Kind::file_offset) {
    if (!target_.is_program()) fail(term.span, "@+OFFSET is for programs", "write @SYMBOL");
    return {.pieces = {
                in_memory(address("", term.number + site_.address -
                                          target_.code()->offset_of(site_.address).value_or(0)))}};
  }
  if (!term.name) return {.pieces = {in_memory(constant(term.number))}};
  const auto storage =
      target_.has_addresses() ? symbol_storage(term.name, target_) : in_memory(address(name, 0));
  if (!storage) fail(term.name.span, fmt::format("{} has no symbol '{}'", target_.title(), name));
  return {.pieces = {*storage}, .bit_offset = 8 * static_cast<std::uint64_t>(term.number)};
}

Object Evaluator::pointee(const Object& pointer) const {
  const TypePtr type = pointer.type ? underlying(pointer.type) : nullptr;
  if (type && type->kind == TypeKind::array) return pointer.part(type->target(), 0);
  if (!type || type->kind != TypeKind::pointer) fail_type(pointer, "a pointer");
  if (underlying(type->target())->kind == TypeKind::nothing) {
    fail(pointer.span, fmt::format("{} points to void", pointer.name),
         fmt::format("cast it, as in ((struct file *){})->f_mode", pointer.name));
  }
  if (is_per_cpu_pointer(type)) return behind_per_cpu_pointer(pointer);
  Object object = pointer.target(type->target());
  object.is_user = false;
  return object;
}

Object Evaluator::record_of(const Term& term) {
  Object object = evaluate(term.operands[0]);
  if (!object.type) fail_type(object, "a struct or union");
  const TypePtr type = underlying(object.type);
  const bool is_indirect = type->kind == TypeKind::pointer || type->kind == TypeKind::array;
  const TypePtr inner = is_indirect ? underlying(type->target()) : type;
  if (!inner->is_record() && inner->kind != TypeKind::nothing)
    fail_type(object, "a struct or union");
  // Rust and Go have no arrow.
  const int language = site_.scopes.empty() ? 0 : dwarf_srclang(site_.scopes[0].unit().raw());
  const bool is_dot_enough = language == DW_LANG_Rust || language == DW_LANG_Go;
  if (is_indirect != (term.kind == Term::Kind::arrow) && !is_dot_enough && inner->is_record()) {
    const char* right = is_indirect ? "->" : ".";
    fail(term.span,
         fmt::format("{} is {}", object.name, is_indirect ? "a pointer" : "not a pointer"),
         fmt::format("use {}, as in {}{}{}", right, object.name, right, term.name.text));
  }
  if (is_indirect) object = pointee(object);
  object.type = types_.complete(object.type, object.span);
  return object;
}

Object Evaluator::element(const Term& term) {
  const Object base = evaluate(term.operands[0]);
  const TypePtr type = base.type ? underlying(base.type) : nullptr;
  if (!type || (type->kind != TypeKind::array && type->kind != TypeKind::pointer)) {
    const bool is_flattened =
        target_.debug_info() == nullptr && term.operands[0].kind == Term::Kind::index;
    fail_type(
        base, "an array or a pointer",
        is_flattened
            ? "BTF gives an array of arrays one dimension: count through its rows with one index"
            : "");
  }
  const Expr index = word_of(evaluate(term.operands[1]));
  // Old code ends a struct with an array of no or one element that stands for more.
  if (index.is_constant() && type->length.value_or(0) > 1 && index.number >= *type->length) {
    fail(term.operands[1].span, fmt::format("{} has only {} elements", base.name, *type->length));
  }
  Object first = pointee(base);
  const std::uint64_t size = size_of(types_.complete(first.type, base.span));
  if (size == 0) fail(term.span, fmt::format("the elements of {} have no fixed size", base.name));
  if (index.is_constant()) return first.part(first.type, 8 * size * index.number);
  return {.type = first.type,
          .pieces = {in_memory(binary(Operator::add, first.address(),
                                      binary(Operator::mul, index, constant(size))))}};
}

Object Evaluator::cast(const Term& term) {
  const Object operand = evaluate(term.operands[0]);
  const TypePtr type = types_.find(term.type);
  const TypePtr plain = underlying(type);
  if (!plain->is_scalar()) {
    fail(term.type.name.span, fmt::format("nothing can be cast to '{}'", spell(type)),
         "cast to a pointer, with a *");
  }
  // A symbol without a type is read at the size of the cast.
  if (!operand.type && operand.is_in_memory()) return operand.part(type, 0);
  const Expr word = word_of(operand);
  return value_of(type,
                  plain->kind == TypeKind::boolean ? select(word, constant(1), constant(0)) : word);
}

Object Evaluator::container(const Term& term) {
  const Expr pointer = word_of(evaluate(term.operands[0]));
  const TypePtr type = types_.find(term.type);
  Object part{.type = type, .span = term.type.name.span, .name = term.type.name.text};
  for (const std::string_view name : base::split(term.name.text, '.')) {
    if (!underlying(part.type)->is_record()) fail_type(part, "a struct or union");
    part.type = types_.complete(part.type, part.span);
    part = member_named(part, {std::string(name), term.name.span});
    part.name = name;
  }
  return value_of(dwarf::pointer_to(type), plus(pointer, -(part.bit_offset / 8)));
}

Object Evaluator::size(const Term& term) {
  const TypeName& name = term.type;
  std::optional<Object> object;
  if (!term.operands.empty()) {
    object = evaluate(term.operands[0]);
  } else if (name.keyword.empty() && name.pointers == 0) {
    object = visible().find(name.name);
  }
  const TypePtr type = object ? object->type : types_.find(name);
  const std::uint64_t bytes = type ? size_of(types_.complete(type, term.span)) : 0;
  if (bytes == 0) fail(term.span, "the size of this is unknown");
  return value_of(dwarf::integer_type("size_t", 8, false), constant(bytes));
}

Object Evaluator::call(const Term& term) {
  static const std::vector<std::string_view> kKnown = {
      "container_of", "this_cpu_ptr", "this_cpu_read", "per_cpu_ptr", "per_cpu", "ntohs", "ntohl"};
  const std::string& name = term.name.text;
  if (std::ranges::count(kKnown, name) == 0) {
    const std::string hint = base::did_you_mean(name, kKnown);
    fail(term.name.span, fmt::format("a probe cannot call {}", name),
         hint.empty()
             ? fmt::format("write out what it does, as with a cast or ->; a probe knows only {}",
                           fmt::join(kKnown, ", "))
             : hint);
  }
  const bool takes_cpu = name.starts_with("per_cpu");
  if (term.operands.size() != (takes_cpu ? 2 : 1))
    fail(term.span, fmt::format("{} takes {}", name, base::counted(takes_cpu ? 2 : 1, "argument")));
  const Term& first = term.operands[0];
  if (name.starts_with("ntoh")) return in_host_order(evaluate(first), name == "ntohs" ? 2 : 4);

  if (target_.is_program()) fail(term.name.span, "only the kernel has per-CPU variables");
  const std::optional<Object> cpu =
      takes_cpu ? std::optional(evaluate(term.operands[1])) : std::nullopt;
  const Expr base = per_cpu_base(cpu, target_, term.name.span);
  if (!name.ends_with("_ptr")) return copy_on_cpu(evaluate(first), base);
  if (first.kind == Term::Kind::address_of) {
    const Object copy = copy_on_cpu(evaluate(first.operands[0]), base);
    return value_of(dwarf::pointer_to(copy.type ? copy.type : dwarf::void_type()), copy.address());
  }
  const Object pointer = evaluate(first);
  if (pointer.type && underlying(pointer.type)->kind != TypeKind::pointer)
    fail_type(pointer, "a pointer", fmt::format("write {}(&{})", name, pointer.name));
  const bool is_marked = pointer.type && is_per_cpu_pointer(pointer.type);
  return value_of(is_marked ? dwarf::pointer_to(pointee(pointer).type) : pointer.type,
                  per_cpu_address(word_of(pointer), base));
}

Object Evaluator::step(const Term& term) {
  switch (term.kind) {
    case Term::Kind::variable:
      return variable(term.name);
    case Term::Kind::special:
      return special(term);
    case Term::Kind::load:
    case Term::Kind::user_load:
      return {.pieces = {in_memory(plus(word_of(evaluate(term.operands[0])), term.number))},
              .is_user = term.kind == Term::Kind::user_load && !target_.is_program()};
    case Term::Kind::member:
    case Term::Kind::arrow:
      if (selects_all(term))
        fail(term.name.span, "* stands for many members, so it must come last");
      // Go's globals have their package in their name.
      if (const Term& first = term.operands[0]; first.kind == Term::Kind::variable &&
                                                target_.is_program() &&
                                                !variables_.find(first.name)) {
        if (auto global = variables_.find({first.name.text + '.' + term.name.text, term.span}))
          return std::move(*global);
      }
      return member_named(record_of(term), term.name);
    case Term::Kind::index:
      return element(term);
    case Term::Kind::dereference:
      return pointee(evaluate(term.operands[0]));
    case Term::Kind::address_of: {
      const Object operand = evaluate(term.operands[0]);
      return value_of(dwarf::pointer_to(operand.type ? operand.type : dwarf::void_type()),
                      operand.address());
    }
    case Term::Kind::cast:
      return cast(term);
    case Term::Kind::container_of:
      return container(term);
    case Term::Kind::literal:
      return literal_value(term);
    case Term::Kind::unary:
      return calculate(term.name, evaluate(term.operands[0]));
    case Term::Kind::binary: {
      const Object left = evaluate(term.operands[0]);
      return calculate(term.name, left, evaluate(term.operands[1]), types_);
    }
    case Term::Kind::conditional:
      return choose_between(evaluate(term.operands[0]), evaluate(term.operands[1]),
                            evaluate(term.operands[2]));
    case Term::Kind::call:
      return call(term);
    case Term::Kind::size_of:
      return size(term);
    default:
      return raw(term);
  }
}

Object Evaluator::evaluate(const Term& term) {
  Object object = step(term);
  object.span = term.span;
  object.name = term.span.text();
  if (object.type && underlying(object.type)->kind == TypeKind::reference)
    return object.target(underlying(object.type)->target());
  return object;
}

std::vector<Wanted> Evaluator::all_members(const Term& term) {
  Object record = record_of(term);
  record.span = term.span;
  const std::string prefix = name_of(term.operands[0], true) + '_';
  std::vector<Wanted> all;
  std::vector<std::string> others;
  for (const dwarf::Member& each : visible_members(record.type)) {
    Object object = member_object(record, each);
    object.name = each.name;
    if (is_one_value(each.type)) {
      all.push_back({object, each.name, prefix + each.name, true});
    } else if (size_of(each.type) != 0) {
      others.push_back(each.name);
    }
  }
  if (all.empty()) fail(term.span, fmt::format("'{}' has no scalar members", spell(record.type)));
  if (!others.empty()) {
    notes_.push_back({.message = fmt::format("'{}' leaves out the structs and arrays: {}",
                                             term.span.text(), fmt::join(others, ", ")),
                      .hint = fmt::format("name one of them, or take the whole as {}{}",
                                          term.kind == Term::Kind::arrow ? "*" : "",
                                          term.operands[0].span.text())});
  }
  return all;
}

std::vector<Wanted> Evaluator::all_variables(const Term& term) {
  std::vector<Object> objects =
      term.name.text == "locals" ? std::vector<Object>() : visible().parameters(term.span);
  if (term.name.text != "params") {
    for (Object& local : variables_.locals()) {
      std::erase_if(objects, [&](const Object& hidden) { return hidden.name == local.name; });
      objects.push_back(std::move(local));
    }
  }
  std::vector<Wanted> all;
  for (Object& object : objects) {
    object.span = term.span;
    if (!object.name.empty()) all.push_back({carried(object), object.name, object.name, true});
  }
  return all;
}

/// Nothing ends a socket's path but its length, which functions take as the next parameter.
std::optional<Object> Evaluator::count_of(const Argument& argument) {
  if (argument.format.count) return evaluate(*argument.format.count);
  const Term& value = argument.value;
  if (argument.format.name.text != "sockaddr" || value.kind != Term::Kind::variable) return {};
  try {
    const std::vector<Object> parameters = visible().parameters(value.span);
    const auto own = std::ranges::find(parameters, value.name.text, &Object::name);
    if (parameters.end() - own < 2 || !own[1].name.ends_with("len") || !own[1].type ||
        underlying(own[1].type)->kind != TypeKind::integer) {
      return std::nullopt;
    }
    if (word_of(own[1]).needs_entry()) return std::nullopt;
    return carried(own[1]);
  } catch (const base::Error&) {
    return std::nullopt;  // It is not live here.
  }
}

std::vector<Wanted> Evaluator::expand(const Argument& argument) {
  is_at_exit_ = argument.at_exit.has_value();
  if (is_at_exit_ && site_.kind != Site::Kind::return_) {
    const bool has_return = !site_.marker && !site_.tracepoint_arguments;
    fail(*argument.at_exit, "@exit is for a function's return",
         has_return ? fmt::format("probe {}%return, or leave it out", site_.function)
                    : "leave it out");
  }
  const Term& term = argument.value;
  std::vector<Wanted> all;
  if (selects_all(term)) {
    all = all_members(term);
  } else if (is_list(term)) {
    all = all_variables(term);
  } else {
    all.push_back({evaluate(term), name_of(term, false), name_of(term, true)});
  }
  const std::optional<Object> count = count_of(argument);
  for (Wanted& wanted : all) {
    wanted.object.is_user = wanted.object.is_user || (argument.is_user && !target_.is_program());
    wanted.count = count;
    if (!argument.name) continue;
    wanted.name = wanted.long_name =
        wanted.is_optional ? argument.name.text + '_' + wanted.name : argument.name.text;
  }
  return all;
}

}  // namespace probe

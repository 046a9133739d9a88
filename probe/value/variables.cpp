#include "probe/value/variables.h"

#include <elf.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "arch/callers.h"
#include "base/suggest.h"
#include "probe/site/markers.h"
#include "probe/site/tracepoints.h"
#include "probe/target/types.h"
#include "probe/value/abi.h"
#include "probe/value/globals.h"
#include "probe/value/liveness.h"
#include "probe/value/location.h"

namespace probe {
namespace {

bool is_parameter(const dwarf::Die& variable) {
  return variable.tag() == DW_TAG_formal_parameter && !variable.flag(DW_AT_variable_parameter);
}

Piece after_return(std::string_view name) {
  return missing("is gone when the function returns",
                 name == "retval" ? "did you mean '$retval'?"
                                  : "probe the entry for it, add @exit, or let 'ktrace watch' pair "
                                    "each return with its entry");
}

/// "openat" for the wrapper that takes the saved registers of that system call.
std::string_view system_call_of(std::string_view function, const Target& target) {
  const std::string_view prefix = target.architecture().system_call_prefix;
  return function.starts_with(prefix) ? function.substr(prefix.size()) : "";
}

/// Whether a compiler's clone of a function still computes its result.
bool keeps_result(const elf::Symbol& clone, const dwarf::Die& function, const Target& target) {
  if (function && function.number(DW_AT_calling_convention) == DW_CC_nocall) return false;
  if (!function && target.may_have_changed_signature(clone)) return false;
  if (clone.name.find(".isra") == std::string_view::npos &&
      clone.name.find(".constprop") == std::string_view::npos)
    return true;
  if (!function) return false;
  std::vector<elf::Range> callers;
  for (const dwarf::Instance& instance : dwarf::instances_in(function.unit())) {
    if (!instance.is_inlined())
      std::ranges::copy(instance.die.ranges(), std::back_inserter(callers));
  }
  return arch::is_result_read(*target.code(), clone.address, callers);
}

}  // namespace

std::vector<dwarf::Die> Variables::in_scope(bool with_callers) const {
  const Site& site = frame_.site();
  std::vector<dwarf::Die> all;
  for (auto scope = site.scopes.rbegin(); scope != site.scopes.rend(); ++scope) {
    for (const dwarf::Die& variable : dwarf::variables_in(*scope)) {
      const bool is_ahead = site.kind == Site::Kind::line && !is_parameter(variable) &&
                            variable.declared_line() > site.line;
      if (!is_ahead && !variable.name().empty()) all.push_back(variable);
    }
    if (dwarf::is_function(*scope) && !with_callers) break;
  }
  return all;
}

std::optional<std::vector<Piece>> Variables::pieces_of(const dwarf::Die& variable) {
  const Site& site = frame_.site();
  auto pieces = locate(variable, frame_);
  if (!pieces || is_parameter(variable) || has_location_list(variable) || pieces->empty())
    return pieces;
  // One place for all of its scope says nothing about when the variable gets its first value.
  const Piece& first = pieces->front();
  const bool is_timeless = first.expr.kind == Expr::Kind::address ||
                           (first.kind == Piece::Kind::word && first.expr.is_constant());
  const bool is_early = site.kind == Site::Kind::start || site.is_entry ||
                        (site.kind == Site::Kind::line && site.line <= variable.declared_line());
  const bool is_static = first.kind == Piece::Kind::missing && !site.is_entry;
  return is_early && !is_timeless && !is_static ? std::nullopt : pieces;
}

bool Variables::has_value(const dwarf::Die& variable) {
  const std::vector<dwarf::Die> visible = in_scope(false);
  const auto own = std::ranges::find(visible, variable.name(), &dwarf::Die::name);
  if (own == visible.end() || own->origin() != variable.origin()) return false;
  return std::ranges::any_of(
      pieces_of(*own).value_or(std::vector<Piece>()), [](const Piece& piece) {
        return piece.kind != Piece::Kind::missing && !piece.expr.needs_entry();
      });
}

Object Variables::local(const dwarf::Die& variable) {
  if (variable.flag(DW_AT_external)) return global_of(variable, frame_);
  Target& target = frame_.target();
  const Site& site = frame_.site();
  Object object{.type = target.debug_info()->type_of(variable),
                .name = std::string(variable.name())};
  const Piece absent{
      .explain = [variable, &site, &target] { return explain_absence(variable, site, target); },
      .is_dead = true};
  object.pieces = pieces_of(variable).value_or(std::vector{absent});
  const bool is_static = !object.pieces.empty() && object.pieces[0].kind == Piece::Kind::memory &&
                         object.pieces[0].expr.kind == Expr::Kind::address &&
                         !has_location_list(variable);
  if (site.kind == Site::Kind::return_ && !is_static) object.pieces = {after_return(object.name)};
  return object;
}

std::optional<Object> Variables::out_of_scope(const Word& name) {
  const Site& site = frame_.site();
  if (site.scopes.empty()) return std::nullopt;
  std::vector<dwarf::Die> scopes = dwarf::blocks_in(site.owner());
  scopes.push_back(site.owner());
  std::optional<Object> found;
  for (const dwarf::Die& scope : scopes) {
    for (const dwarf::Die& variable : dwarf::variables_in(scope)) {
      if (variable.name() != name.text) continue;
      // A statement without code of its own can lie outside the ranges of its block.
      const bool is_declared =
          site.kind == Site::Kind::line && variable.declared_line() <= site.line;
      if (is_declared && has_location_list(variable) && locate(variable, frame_))
        return local(variable);
      const auto explain = [variable, &site, &target = frame_.target()] {
        return explain_absence(variable, site, target);
      };
      if (!found)
        found = Object{.type = frame_.target().debug_info()->type_of(variable),
                       .pieces = {{.explain = explain}},
                       .name = name.text};
    }
  }
  return found;
}

dwarf::TypePtr Variables::prototype() const {
  const Target& target = frame_.target();
  const Site& site = frame_.site();
  if (!site.scopes.empty()) return target.debug_info()->as_type(site.scopes.front());
  if (target.btf() == nullptr || site.function.empty()) return nullptr;
  const std::vector<dwarf::TypePtr> found = target.btf()->find_functions(site.function);
  return found.empty() ? nullptr : found[0];
}

std::vector<Object> Variables::system_call_arguments() {
  const Site& site = frame_.site();
  Target& target = frame_.target();
  const std::string_view call = system_call_of(site.function, target);
  if (call.empty() || site.scopes.size() != 1 || !site.is_entry) return {};
  const arch::Architecture& architecture = target.architecture();
  const auto bodies = target.debug_info()->index().instances(fmt::format("__do_sys_{}", call));
  std::vector<Object> arguments;
  for (const dwarf::Member& parameter :
       bodies.empty() ? std::vector<dwarf::Member>()
                      : target.debug_info()->as_type(bodies[0].die)->members()) {
    const std::size_t index = arguments.size();
    if (parameter.name == "__unused" || index == architecture.system_call_registers.size()) break;
    const Expr slot =
        plus(passed_word(0, target.machine()).expr,
             architecture.saved_register_offset(architecture.system_call_registers[index]));
    arguments.push_back(
        {.type = parameter.type, .pieces = {in_memory(slot)}, .name = parameter.name});
  }
  return arguments;
}

std::vector<Object> Variables::other_parameters() {
  const Site& site = frame_.site();
  const Target& target = frame_.target();
  if (site.marker) return marker_arguments(*site.marker, target);
  if (site.tracepoint_arguments) return *site.tracepoint_arguments;
  std::vector<Object> all = system_call_arguments();
  if (const dwarf::TypePtr function = site.scopes.empty() ? prototype() : nullptr) {
    all = passed_parameters(function, target.machine());
    const auto symbol = target.symbols().function_at(site.address);
    std::string doubt;
    if (!site.is_entry) doubt = "is known to BTF only at the function's entry";
    if (symbol && symbol->name != site.function) {
      doubt = fmt::format("may have been moved or dropped in the clone {}, and BTF does not say",
                          symbol->name);
    } else if (symbol && target.may_have_changed_signature(*symbol)) {
      doubt =
          "may have been moved or dropped, as clang does in static functions, and BTF does not say";
    } else if (target.symbols().named(site.function).size() > 1) {
      doubt = fmt::format(
          "is unsure: several functions are called {}, and BTF does not tell them apart",
          site.function);
    }
    for (Object& parameter : all) {
      if (!doubt.empty()) parameter.pieces = {missing(doubt, target.no_debuginfo_hint())};
    }
  }
  for (Object& parameter : all) {
    if (site.kind == Site::Kind::return_) parameter.pieces = {after_return(parameter.name)};
  }
  return all;
}

std::optional<Object> Variables::find(const Word& name) {
  const Site& site = frame_.site();
  std::vector<Object> others = site.marker ? other_parameters() : std::vector<Object>();
  if (const auto found = std::ranges::find(others, name.text, &Object::name); found != others.end())
    return *found;
  for (const dwarf::Die& variable : in_scope(site.kind == Site::Kind::address)) {
    if (variable.name() == name.text) return local(variable);
    // Go names a variable that has moved to the heap by its address.
    if (variable.name() != '&' + name.text) continue;
    Object pointer = local(variable);
    pointer.span = name.span;
    return pointer.target(underlying(pointer.type)->target());
  }
  others = other_parameters();
  if (const auto found = std::ranges::find(others, name.text, &Object::name); found != others.end())
    return *found;
  if (name.text == "current" && !frame_.target().is_program()) return running_task(name.span);
  if (auto found = out_of_scope(name)) return found;
  return find_global(name, frame_);
}

Object Variables::running_task(const base::Span& span) {
  const dwarf::Die unit =
      frame_.site().scopes.empty() ? dwarf::Die() : frame_.site().scopes[0].unit();
  const std::vector<dwarf::TypePtr> types =
      Types(frame_.target(), unit).find_all({"struct", {"task_struct", span}});
  // Some files of a kernel see another struct of that name. The first task has the true one.
  const std::optional<Object> first =
      types.size() > 1 ? find_global({"init_task", span}, frame_) : std::nullopt;
  if (types.size() > 1 && (!first || !first->type))
    fail(span, "several different types are called 'task_struct'", "'kprobe type' shows them");
  Object task = value_of(dwarf::pointer_to(first ? first->type : types[0]), leaf(Expr::Kind::task));
  task.name = "current";
  return task;
}

void Variables::fail_unknown(const Word& name) {
  const Site& site = frame_.site();
  const Target& target = frame_.target();
  if (site.address == 0 && site.label.empty()) fail_unknown_global(name, target);
  if (name.text == "current") {
    fail(name.span, fmt::format("{} has no variable 'current' here", target.title()),
         "only the kernel's probes know the running task by that name; every event has pid and "
         "comm, and --where and --by take uid, gid and cgroup");
  }
  if (site.tracepoint_arguments) fail_unknown_argument(name, site);
  const std::string_view call = system_call_of(site.function, target);
  if (site.scopes.empty() && !call.empty()) {
    fail(name.span, fmt::format("without debuginfo, {} has only 'regs'", site.function),
         fmt::format("the event syscalls:sys_enter_{} has the arguments by name", call));
  }
  if (site.scopes.empty() && !site.marker && !prototype()) {
    target.require_debug_info(name.span, fmt::format("the variable '{}'", name.text));
    fail(name.span, fmt::format("the debuginfo describes no variables at {}", site.label),
         "raw forms such as $arg1 need none");
  }
  std::vector<std::string> names;
  for (const Object& parameter : other_parameters()) names.push_back(parameter.name);
  for (const dwarf::Die& variable : in_scope(false)) {
    if (std::ranges::count(names, variable.name()) == 0) names.emplace_back(variable.name());
  }
  std::string hint = base::did_you_mean(name.text, names);
  if (hint.empty() && !site.scopes.empty()) {
    std::vector<std::string_view> further;
    for (const dwarf::Die& variable : globals_in_view(site)) further.push_back(variable.name());
    for (const dwarf::Die& block : dwarf::blocks_in(site.owner())) {
      for (const dwarf::Die& variable : dwarf::variables_in(block))
        further.push_back(variable.name());
    }
    hint = base::did_you_mean(name.text, further);
  }
  if (name.text == "retval" && site.kind == Site::Kind::return_) {
    hint = "did you mean '$retval'?";
  } else if (hint.empty() && target.debug_info() == nullptr && !site.marker) {
    hint = "BTF knows only parameters; for other variables " + target.no_debuginfo_hint();
  } else if (hint.empty() && !names.empty()) {
    names.resize(std::min<std::size_t>(names.size(), 12));
    hint = fmt::format("it has {}", fmt::join(names, ", "));
  }
  const dwarf::Die owner = site.owner();
  fail(name.span,
       fmt::format("'{}' has no variable '{}'",
                   site.marker ? site.label
                   : owner     ? std::string(owner.name())
                               : site.function,
                   name.text),
       hint);
}

std::vector<Object> Variables::parameters(const base::Span& span) {
  const Site& site = frame_.site();
  std::vector<Object> all = other_parameters();
  if (!all.empty() || site.marker || site.tracepoint_arguments) return all;
  if (site.scopes.empty()) {
    if (prototype()) return all;
    frame_.target().require_debug_info(span, "a list of variables");
    fail(span, fmt::format("the debuginfo describes no variables at {}", site.label));
  }
  for (const dwarf::Die& variable : dwarf::variables_in(site.owner())) {
    if (is_parameter(variable) && !variable.name().empty()) all.push_back(local(variable));
  }
  return all;
}

std::vector<Object> Variables::locals() {
  std::vector<Object> all;
  std::set<std::string_view> seen;
  for (const dwarf::Die& variable : in_scope(false)) {
    if (seen.insert(variable.name()).second && !is_parameter(variable) &&
        !variable.flag(DW_AT_artificial))
      all.push_back(local(variable));
  }
  return all;
}

bool Variables::has_result() const {
  const dwarf::TypePtr type = prototype();
  return !type || underlying(type->target())->kind != dwarf::Type::Kind::nothing;
}

Object Variables::return_value(const base::Span& span) {
  const Site& site = frame_.site();
  const Target& target = frame_.target();
  if (site.kind != Site::Kind::return_)
    fail(span, "$retval exists only in a return probe",
         fmt::format("write {}%return", site.function));
  Object object{.pieces = {in_word(leaf(Expr::Kind::result))}, .name = "$retval"};
  const dwarf::Die function = site.scopes.empty() ? dwarf::Die() : site.scopes.front();
  const dwarf::TypePtr type = prototype();
  const bool is_assembly =
      function && dwarf_srclang(function.unit().raw()) == DW_LANG_Mips_Assembler;
  if (!type || is_assembly || (!function && target.symbols().named(site.function).size() > 1))
    return object;
  object.type = type->target();
  if (!has_result()) fail(span, fmt::format("'{}' returns nothing", site.function));
  object.pieces = returned_value(object.type, target.machine());
  const int language = function ? dwarf_srclang(function.unit().raw()) : int{DW_LANG_C11};
  const bool is_c = language == DW_LANG_C11 || language == DW_LANG_C99 || language == DW_LANG_C89;
  if (!is_c && underlying(object.type)->is_record() &&
      !(language != DW_LANG_Rust && size_of(object.type) > 16)) {
    object.pieces = {missing("is returned in a way that depends on more than the debuginfo says",
                             "probe the line that returns it")};
  }
  const auto symbol = target.symbols().function_at(site.address);
  if (symbol && !keeps_result(*symbol, function, target)) {
    object.pieces = {missing(fmt::format(
        "may have been optimized away: no caller of {} is known to use it", symbol->name))};
  }
  return object;
}

}  // namespace probe

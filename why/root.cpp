#include "why/root.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "probe/site/system_calls.h"
#include "trace/format/field_text.h"

namespace why {
namespace {

bool mentions_result(const probe::Term& term) {
  return term.kind == probe::Term::Kind::special && term.name.text == "retval";
}

std::optional<std::int64_t> parse_result(std::string_view text, const dwarf::TypePtr& type) {
  if (text == "false" || text == "NULL") return 0;
  if (text == "true") return 1;
  const bool is_negative = text.starts_with('-');
  const std::string_view rest = text.substr(is_negative ? 1 : 0);
  const auto number = rest.starts_with("0x")
                          ? base::parse_integer<std::uint64_t>(rest.substr(2), 16)
                          : base::parse_integer<std::uint64_t>(rest);
  if (number) return static_cast<std::int64_t>(is_negative ? -*number : *number);
  if (const std::optional<int> code = trace::format::errno_named(rest))
    return is_negative ? -*code : *code;
  for (const dwarf::Enumerator& each :
       type ? underlying(type)->enumerators() : std::vector<dwarf::Enumerator>()) {
    if (each.name == text) return each.number;
  }
  return std::nullopt;
}

}  // namespace

Root::Root(const std::string& text, probe::Targets& targets, probe::Warnings& warnings)
    : spec(probe::parse_spec(text)) {
  probe::Point& point = spec.point;
  if (point.kind != probe::Point::Kind::function || point.line || point.pattern || point.offset ||
      base::is_glob(point.name.text)) {
    probe::fail(point.span, "this takes just the name of a function, and any values");
  }
  const std::string typed = point.name.text;
  if (take_as_system_call(point, targets, warnings))
    system_call = typed.substr(typed.starts_with("sys_") ? 4 : 0);
  point.is_return = true;
  target = &targets.of(point);
  std::ranges::move(targets.take_warnings(), std::back_inserter(warnings));
}

void Root::resolve(probe::Targets& targets, const probe::OutputCheck& check,
                   probe::Warnings& warnings, bool is_for_people) {
  // A condition can always name the result, if there is one.
  probe::Spec usual = spec;
  usual.arguments.clear();
  add_default_values(usual, targets, check);
  probe::Spec full = spec;
  const auto result =
      std::ranges::find_if(usual.arguments, mentions_result, &probe::Argument::value);
  if (result != usual.arguments.end() &&
      std::ranges::none_of(spec.arguments, mentions_result, &probe::Argument::value)) {
    full.arguments.push_back(*result);
  }
  probe::Taps found = resolve_taps(full, targets, check, is_for_people);
  std::ranges::move(found.warnings, std::back_inserter(warnings));
  taps = std::move(found.all);
  const auto may_jump = [](const probe::Tap& tap) {
    return tap.is_at_exits() && tap.may_miss_returns;
  };
  if (std::ranges::none_of(taps, may_jump)) return;
  warnings.push_back({.message = fmt::format(
                          "'{}' may leave by a jump, and the calls that do are not seen", name()),
                      .hint = "if that is a tail call, ask about its function"});
}

std::vector<std::uint64_t> Root::entries() const {
  std::vector<std::uint64_t> addresses;
  for (const probe::Tap& tap : taps) {
    for (const probe::PlanSite& site : tap.entry->sites) addresses.push_back(site.address);
  }
  return addresses;
}

dwarf::TypePtr Root::result() const {
  if (const dwarf::Die die = probe::function_described_at(entries().front(), *target))
    return target->debug_info()->type_of(die);
  if (target->btf() == nullptr) return nullptr;
  const std::vector<dwarf::TypePtr> types = target->btf()->find_functions(name());
  return types.empty() ? nullptr : types.front()->target();
}

bool names_system_call(const std::string& text, probe::Targets& targets) {
  probe::Spec spec = probe::parse_spec(text);
  probe::Warnings said_later;
  return take_as_system_call(spec.point, targets, said_later);
}

Criterion::Criterion(const std::string& text, const Root& root)
    : value_(parse_result(base::trim(text), root.result())), is_any_value_(true) {
  if (!value_) {
    throw base::Error(
        {.message = fmt::format("'{}' is not a value that {} can return", text, root.name()),
         .hint = "give a number, true, false, NULL or an enumerator of its result"});
  }
  if (base::is_identifier(base::trim(text))) name_ = base::trim(text);
}

void Criterion::check(const Root& root) const {
  const dwarf::TypePtr type = root.result();
  if (!type) return;
  const ResultType result = ResultType::of(type, *root.target);
  if (is_any_value_ ? result.size > 0 : result.can_hold_errno()) return;
  if (underlying(type)->kind == dwarf::Type::Kind::nothing) {
    probe::fail(root.spec.point.span, fmt::format("'{}' returns nothing", root.name()),
                "ask about a caller or a callee that has a result");
  }
  throw base::Error(
      {.message = fmt::format("'{}' returns {}, which is {}", root.name(), spell(type),
                              is_any_value_ ? "not a number" : "neither an errno nor a pointer"),
       .hint = result.size > 0 ? "name the result that is a failure, as in --returns false"
                               : "ask about the caller that turns this into an error"});
}

std::optional<Failure> Criterion::failure(const ResultType& type, std::uint64_t result) const {
  if (!is_any_value_) {
    const std::optional<Failure> found = type.failure(result);
    return found && found->value == value_.value_or(found->value) ? found : std::nullopt;
  }
  if (type.size == 0 || !Failure{*value_, type.size}.is_in(result)) return std::nullopt;
  Failure found = type.read(result);
  if (!name_.empty()) found.name = name_;
  return found;
}

}  // namespace why

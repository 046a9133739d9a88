#include "trace/model/test.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include "trace/format/field_text.h"

namespace trace::model {
namespace {

using format::Expression;
using format::Field;
using format::Wide;

[[noreturn]] void refuse(const Expression& node, std::string_view problem, std::string hint = {}) {
  throw base::Error({.message = fmt::format("{} {}", node.span.text(), problem),
                     .span = node.span,
                     .hint = std::move(hint)});
}

Test constant(Wide value) {
  return {.numbers = {value}};
}

/// Constants are folded, so that an engine sees "-EINVAL" and "1 << 12" as numbers.
Test operation(Test::Kind kind, Test left, Test right) {
  if (left.kind == Test::Kind::number && right.kind == Test::Kind::number) {
    Test folded;
    const std::size_t count = std::max(left.numbers.size(), right.numbers.size());
    for (std::size_t index = 0; index < count; ++index) {
      const EventType type{.index = index};
      if (const auto result = calculate(kind, left.number(type), right.number(type)))
        folded.numbers.push_back(*result);
    }
    if (folded.numbers.size() == count) return folded;
  }
  Test node{.kind = kind};
  node.operands.push_back(std::move(left));
  node.operands.push_back(std::move(right));
  return node;
}

bool compare(Test::Kind kind, Wide a, Wide b) {
  switch (kind) {
    case Test::Kind::equal:
      return a == b;
    case Test::Kind::not_equal:
      return a != b;
    case Test::Kind::less:
      return a < b;
    case Test::Kind::less_equal:
      return a <= b;
    case Test::Kind::greater:
      return a > b;
    default:
      return a >= b;
  }
}

std::optional<Wide> enumerator_of(const Field* field, const std::string& name) {
  if (field == nullptr) return std::nullopt;
  const auto found = std::ranges::find(field->enumerators, name, &schema::Enumerator::name);
  if (found == field->enumerators.end()) return std::nullopt;
  return field->number(found->number).number();
}

void gather_enumerators(const std::vector<Field>& fields, const std::string& name,
                        std::set<Wide>& values) {
  for (const Field& field : fields) {
    if (const auto value = enumerator_of(&field, name)) values.insert(*value);
    gather_enumerators(field.members, name, values);
  }
}

std::optional<Wide> well_known_number(const std::string& name) {
  if (name == "true" || name == "false" || name == "NULL") return name == "true";
  for (int signal = 1; signal < NSIG && name.starts_with("SIG"); ++signal) {
    const char* rest = ::sigabbrev_np(signal);
    if (rest != nullptr && name.substr(3) == rest) return signal;
  }
  return format::errno_named(name);
}

/// A constant can mean different numbers beside different fields, so binding passes down the
/// `partner`: the column that the enclosing operation is about.
class Binder {
 public:
  explicit Binder(Session& session) : session_(session) {}

  Test number(const Expression& node, const Column* partner = nullptr) {
    if (!can_be(node, false))
      refuse(node, "is text, where a number is needed", "compare text with ==, != or ~");
    switch (node.kind) {
      case Test::Kind::number:
        return constant(node.number);
      case Test::Kind::name:
        return is_constant(node) ? named_number(node, partner) : value_of(node, false);
      case Test::Kind::element:
        return value_of(node, false);
      case Test::Kind::negate:
        return operation(Test::Kind::subtract, constant(0), number(node.operands[0], partner));
      case Test::Kind::complement:
        return operation(Test::Kind::bit_xor, constant(-1), number(node.operands[0], partner));
      case Test::Kind::logical_not:
        return {.kind = node.kind, .operands = {number(node.operands[0])}};
      case Test::Kind::logical_and:
      case Test::Kind::logical_or:
        return {.kind = node.kind,
                .operands = {number(node.operands[0]), number(node.operands[1])}};
      case Test::Kind::matches:
      case Test::Kind::not_matches:
        return glob(node);
      default:
        return Test{.kind = node.kind}.is_comparison() ? comparison(node) : numbers(node, partner);
    }
  }

 private:
  /// The values that the fields of all events give this name.
  [[nodiscard]] std::set<Wide> enumerators_named(const std::string& name) const {
    std::set<Wide> values;
    for (const EventType& type : session_.types()) {
      if (type.format != nullptr) gather_enumerators(type.format->fields(), name, values);
    }
    return values;
  }

  /// An errno, a signal, a truth value, or an event's name for a number. Fields come first.
  [[nodiscard]] bool is_constant(const Expression& node) const {
    return node.kind == Test::Kind::name && !Column::exists(session_, node.text) &&
           (!enumerators_named(node.text).empty() || well_known_number(node.text));
  }

  [[nodiscard]] Test named_number(const Expression& node, const Column* partner) const {
    const std::set<Wide> values = enumerators_named(node.text);
    if (values.empty()) return constant(*well_known_number(node.text));
    if (values.size() == 1) return constant(*values.begin());
    Test test;
    for (const EventType& type : session_.types()) {
      const Field* field = partner == nullptr ? nullptr : partner->field(type);
      const std::optional<Wide> own = enumerator_of(field, node.text);
      // An event without the partner makes the whole operation unknown, whatever this is.
      if (!own && (partner == nullptr || field != nullptr)) {
        refuse(node, "is in several enums, with different values",
               "compare it with a field of the enum that you mean, or write its number");
      }
      test.numbers.push_back(own.value_or(0));
    }
    return test;
  }

  [[nodiscard]] Column column(const Expression& node) const {
    const Expression& name = node.kind == Test::Kind::element ? node.operands[0] : node;
    if (name.kind != Test::Kind::name) refuse(name, "is not an array");
    return {session_, name.text, name.span};
  }

  [[nodiscard]] std::optional<Column> first_column(const Expression& node) const {
    if (node.kind == Test::Kind::name && Column::exists(session_, node.text)) return column(node);
    for (const Expression& operand : node.operands) {
      if (auto found = first_column(operand)) return found;
    }
    return std::nullopt;
  }

  /// The same name can be a number in one event and text in another.
  [[nodiscard]] bool can_be(const Expression& node, bool text) const {
    const bool is_column =
        node.kind == Test::Kind::element || (node.kind == Test::Kind::name && !is_constant(node));
    if (!is_column) return text == (node.kind == Test::Kind::text);
    const Column named = column(node);
    for (const Field* field : named.fields()) {
      if (node.kind != Test::Kind::name || field->members.empty()) continue;
      refuse(node, "has several parts",
             fmt::format("pick one, as in {}", field->members.back().name));
    }
    if (named.builtin() && text == Column::is_text(*named.builtin())) return true;
    return std::ranges::any_of(named.fields(), [&](const Field* field) {
      return text == (field->kind == format::Value::Kind::text);
    });
  }

  Test value_of(const Expression& node, bool is_text) {
    Test test{.kind = node.kind, .is_text = is_text, .column = column(node)};
    const std::vector<const Field*> fields = test.column->fields();
    const std::size_t lists = std::ranges::count(fields, true, &Field::is_list);
    if (node.kind == Test::Kind::element) {
      if (lists == 0) refuse(node.operands[0], "is not an array");
      test.operands.push_back(number(node.operands[1]));
    } else if (lists == fields.size() && !test.column->builtin()) {
      refuse(node, "is an array", fmt::format("pick an element, as in {}[0]", node.text));
    }
    return test;
  }

  Test text(const Expression& node) {
    if (!can_be(node, true)) {
      refuse(node, "is a number, where text is needed",
             "a number goes without quotes; a pointer to text is probed as 'NAME:string'");
    }
    if (node.kind != Test::Kind::text) return value_of(node, true);
    return {.kind = Test::Kind::text, .is_text = true, .text = node.text};
  }

  Test glob(const Expression& node) {
    const Expression& pattern = node.operands[1];
    if (pattern.kind != Test::Kind::text)
      refuse(pattern, "is not a pattern", "write it in quotes, as in \"*.conf\"");
    return {.kind = node.kind, .operands = {text(node.operands[0]), text(pattern)}};
  }

  /// A few of the kernel's functions do return a positive errno, so this is no error.
  void doubt_sign(const Expression& result, const Expression& code) {
    if (!is_constant(code) || !format::errno_named(code.text) || result.kind != Test::Kind::name ||
        is_constant(result)) {
      return;
    }
    const auto is_result = [](const Field* field) {
      return field->display == schema::Display::error || field->name == "ret";
    };
    if (std::ranges::none_of(column(result).fields(), is_result)) return;
    session_.note_doubt(
        {.message = fmt::format("{} is positive, but the kernel's errors are negative", code.text),
         .span = code.span,
         .hint = fmt::format("did you mean '-{}'?", code.text)});
  }

  /// Beside an error pointer, 0xfffffffffffffffe is one too.
  void read_as_partner(Test& number, const Test& partner) const {
    if (number.kind != Test::Kind::number || partner.kind != Test::Kind::name) return;
    std::vector<Wide> numbers;
    for (const EventType& type : session_.types()) {
      Wide value = number.number(type);
      if (const Field* field = partner.column->field(type);
          field != nullptr && field->display == schema::Display::error) {
        const format::Value stored = field->number(static_cast<std::uint64_t>(value));
        if (stored.number() == value) value = true_number(stored, *field);
      }
      numbers.push_back(value);
    }
    number.numbers = std::move(numbers);
  }

  Test numbers(const Expression& node, const Column* partner) {
    const std::optional<Column> own = first_column(node);
    if (own) partner = &*own;
    Test left = number(node.operands[0], partner);
    return operation(node.kind, std::move(left), number(node.operands[1], partner));
  }

  /// A dotted address in quotes stands for its number.
  [[nodiscard]] std::optional<Test> address_beside(const Expression& literal,
                                                   const Expression& other) const {
    in_addr address{};
    if (literal.kind != Test::Kind::text || can_be(other, true) ||
        ::inet_pton(AF_INET, literal.text.c_str(), &address) != 1) {
      return std::nullopt;
    }
    return constant(ntohl(address.s_addr));
  }

  Test comparison(const Expression& node) {
    const Expression& left = node.operands[0];
    const Expression& right = node.operands[1];
    if (can_be(left, false) && can_be(right, false)) {
      doubt_sign(left, right);
      doubt_sign(right, left);
      Test test = numbers(node, nullptr);
      if (test.kind == Test::Kind::number) return test;
      read_as_partner(test.operands[0], test.operands[1]);
      read_as_partner(test.operands[1], test.operands[0]);
      return test;
    }
    if (auto address = address_beside(right, left))
      return operation(node.kind, number(left), std::move(*address));
    if (auto address = address_beside(left, right))
      return operation(node.kind, std::move(*address), number(right));
    return {.kind = node.kind, .operands = {text(left), text(right)}};
  }

  Session& session_;
};

}  // namespace

Test bind_test(const Expression& expression, Session& session) {
  return Binder(session).number(expression);
}

Test::Kind opposite(Test::Kind comparison) {
  using enum Expression::Kind;
  switch (comparison) {
    case equal:
      return not_equal;
    case not_equal:
      return equal;
    case less:
      return greater_equal;
    case less_equal:
      return greater;
    case greater:
      return less_equal;
    default:
      return less;
  }
}

Wide true_number(const format::Value& value, const Field& field) {
  const std::optional<int> code = format::errno_in(value, field);
  return code ? -*code : value.number();
}

std::optional<Wide> calculate(Test::Kind kind, Wide a, Wide b) {
  Wide result = 0;
  const auto unless = [&](bool overflows) { return overflows ? std::optional<Wide>() : result; };
  switch (kind) {
    case Test::Kind::bit_or:
      return a | b;
    case Test::Kind::bit_xor:
      return a ^ b;
    case Test::Kind::bit_and:
      return a & b;
    case Test::Kind::shift_left:
      return unless(b < 0 || b > 64 || __builtin_mul_overflow(a, Wide{1} << b, &result));
    case Test::Kind::shift_right:
      return b < 0 || b > 64 ? std::optional<Wide>() : a >> b;
    case Test::Kind::add:
      return unless(__builtin_add_overflow(a, b, &result));
    case Test::Kind::subtract:
      return unless(__builtin_sub_overflow(a, b, &result));
    case Test::Kind::multiply:
      return unless(__builtin_mul_overflow(a, b, &result));
    case Test::Kind::divide:
      if (b == -1) return unless(__builtin_sub_overflow(0, a, &result));
      return b == 0 ? std::optional<Wide>() : a / b;
    case Test::Kind::remainder:
      return b == 0 ? std::optional<Wide>() : b == -1 ? 0 : a % b;
    default:
      return compare(kind, a, b);
  }
}

}  // namespace trace::model

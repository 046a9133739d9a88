#include "trace/model/condition.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "trace/format/field_text.h"
#include "trace/model/column.h"

namespace trace::model {
namespace {

using format::Expression;
using format::Field;
using format::Value;
using format::Wide;
using Kind = Expression::Kind;
using MaybeNumber = std::optional<Wide>;
using Number = std::function<MaybeNumber(const Event&)>;
using Text = std::function<std::optional<std::string_view>(const Event&)>;

[[noreturn]] void refuse(const Expression& node, std::string_view problem, std::string hint = {}) {
  throw base::Error({.message = fmt::format("{} {}", node.span.text(), problem),
                     .span = node.span,
                     .hint = std::move(hint)});
}

Number constant(Wide value) {
  return [value](const Event&) { return value; };
}

template <typename Type>
bool compare(Kind kind, const Type& a, const Type& b) {
  switch (kind) {
    case Kind::equal:
      return a == b;
    case Kind::not_equal:
      return a != b;
    case Kind::less:
      return a < b;
    case Kind::less_equal:
      return a <= b;
    case Kind::greater:
      return a > b;
    default:
      return a >= b;
  }
}

/// Unknown where the result would not fit, and for a division by zero.
MaybeNumber calculate(Kind kind, Wide a, Wide b) {
  Wide result = 0;
  const auto unless = [&](bool overflows) { return overflows ? MaybeNumber() : result; };
  switch (kind) {
    case Kind::bit_or:
      return a | b;
    case Kind::bit_xor:
      return a ^ b;
    case Kind::bit_and:
      return a & b;
    case Kind::shift_left:
      return unless(b < 0 || b > 64 || __builtin_mul_overflow(a, Wide{1} << b, &result));
    case Kind::shift_right:
      return b < 0 || b > 64 ? MaybeNumber() : a >> b;
    case Kind::add:
      return unless(__builtin_add_overflow(a, b, &result));
    case Kind::subtract:
      return unless(__builtin_sub_overflow(a, b, &result));
    case Kind::multiply:
      return unless(__builtin_mul_overflow(a, b, &result));
    case Kind::divide:
      if (b == -1) return unless(__builtin_sub_overflow(0, a, &result));
      return b == 0 ? MaybeNumber() : a / b;
    case Kind::remainder:
      return b == 0 ? MaybeNumber() : b == -1 ? 0 : a % b;
    default:
      return compare(kind, a, b);
  }
}

class Binder {
 public:
  explicit Binder(Session& session) : session_(session) {}

  Number number(const Expression& node) {
    if (!can_be(node, false))
      refuse(node, "is text, where a number is needed", "compare text with ==, != or ~");
    switch (node.kind) {
      case Kind::number:
        return constant(node.number);
      case Kind::name:
        if (const MaybeNumber value = named_constant(node.text)) return constant(*value);
        [[fallthrough]];
      case Kind::element:
        return [read = value_of(node)](const Event& event) {
          const Value value = read(event);
          return value.is_number() ? value.number() : MaybeNumber();
        };
      case Kind::logical_not:
        return binary(Kind::equal, number(node.operands[0]), constant(0));
      case Kind::negate:
        return binary(Kind::subtract, constant(0), number(node.operands[0]));
      case Kind::complement:
        return binary(Kind::bit_xor, constant(-1), number(node.operands[0]));
      case Kind::logical_and:
      case Kind::logical_or:
        return logical(node);
      case Kind::matches:
      case Kind::not_matches:
        return glob(node);
      default:
        if (node.kind >= Kind::equal && node.kind <= Kind::greater_equal) return comparison(node);
        Number left = number(node.operands[0]);
        return binary(node.kind, std::move(left), number(node.operands[1]));
    }
  }

 private:
  static Number binary(Kind kind, Number left, Number right) {
    return [kind, left = std::move(left), right = std::move(right)](const Event& event) {
      const MaybeNumber a = left(event);
      const MaybeNumber b = right(event);
      return a && b ? calculate(kind, *a, *b) : MaybeNumber();
    };
  }

  /// An errno, a signal, a truth value, or an event's name for a number. Fields come first.
  [[nodiscard]] MaybeNumber named_constant(const std::string& name) const {
    if (Column::exists(session_, name)) return std::nullopt;
    if (name == "true" || name == "false" || name == "NULL") return name == "true";
    for (const EventType& type : session_.types()) {
      if (type.format == nullptr) continue;
      for (const Field& field : type.format->fields()) {
        const auto found = std::ranges::find(field.enumerators, name, &schema::Enumerator::name);
        if (found != field.enumerators.end()) return field.number(found->number).number();
      }
    }
    for (int signal = 1; signal < NSIG && name.starts_with("SIG"); ++signal) {
      const char* rest = ::sigabbrev_np(signal);
      if (rest != nullptr && name.substr(3) == rest) return signal;
    }
    return format::errno_named(name);
  }

  [[nodiscard]] Column column(const Expression& node) const {
    const Expression& name = node.kind == Kind::element ? node.operands[0] : node;
    if (name.kind != Kind::name) refuse(name, "is not an array");
    return {session_, name.text, name.span};
  }

  /// The same name can be a number in one event and text in another.
  [[nodiscard]] bool can_be(const Expression& node, bool text) const {
    const bool is_column =
        node.kind == Kind::element || (node.kind == Kind::name && !named_constant(node.text));
    if (!is_column) return text == (node.kind == Kind::text);
    const Column named = column(node);
    if (const auto builtin = named.builtin()) {
      using enum Column::Builtin;
      if (text == (builtin == comm || builtin == event || builtin == sym || builtin == dso))
        return true;
    }
    return std::ranges::any_of(named.fields(), [&](const Field* field) {
      return text == (field->kind == Value::Kind::text);
    });
  }

  std::function<Value(const Event&)> value_of(const Expression& node) {
    Column named = column(node);
    const std::vector<const Field*> fields = named.fields();
    const std::size_t lists = std::ranges::count(fields, true, &Field::is_list);
    if (node.kind == Kind::name) {
      if (lists == fields.size() && !named.builtin())
        refuse(node, "is an array", fmt::format("pick an element, as in {}[0]", node.text));
      return [named = std::move(named)](const Event& event) { return named.read(event); };
    }
    if (lists == 0) refuse(node.operands[0], "is not an array");
    return [named = std::move(named), index = number(node.operands[1])](const Event& event) {
      const Value list = named.read(event);
      const Wide at = index(event).value_or(-1);
      if (list.kind != Value::Kind::list || at < 0 || at >= list.bits) return Value();
      return named.field(*event.type)->element(event.raw, list, static_cast<std::uint64_t>(at));
    };
  }

  Text text(const Expression& node) {
    if (!can_be(node, true))
      refuse(node, "is a number, where text is needed",
             "a number goes without quotes; a pointer to text is probed as 'NAME:string'");
    if (node.kind == Kind::text)
      return [text = node.text](const Event&) { return std::string_view(text); };
    return [read = value_of(node)](const Event& event) {
      const Value value = read(event);
      return value.kind == Value::Kind::text ? std::optional(value.bytes) : std::nullopt;
    };
  }

  Number logical(const Expression& node) {
    Number left = number(node.operands[0]);
    return [decisive = node.kind == Kind::logical_or, left = std::move(left),
            right = number(node.operands[1])](const Event& event) -> MaybeNumber {
      const MaybeNumber a = left(event);
      if (a && (*a != 0) == decisive) return decisive;
      const MaybeNumber b = right(event);
      if (b && (*b != 0) == decisive) return decisive;
      return a && b ? MaybeNumber(!decisive) : std::nullopt;
    };
  }

  Number glob(const Expression& node) {
    const Expression& pattern = node.operands[1];
    if (pattern.kind != Kind::text)
      refuse(pattern, "is not a pattern", "write it in quotes, as in \"*.conf\"");
    return [subject = text(node.operands[0]), pattern = pattern.text,
            wanted = node.kind == Kind::matches](const Event& event) {
      const std::optional<std::string_view> value = subject(event);
      return value ? MaybeNumber(base::glob_match(pattern, *value) == wanted) : std::nullopt;
    };
  }

  /// An error pointer is shown as -22, so it compares as that with what is negative.
  Number signed_if_error(const Expression& node) {
    if (node.kind != Kind::name || named_constant(node.text) || !can_be(node, false))
      return number(node);
    return [named = column(node), plain = number(node)](const Event& event) {
      const MaybeNumber value = plain(event);
      const Field* field = named.field(*event.type);
      if (!value || field == nullptr) return value;
      const std::optional<int> code = format::errno_in(named.read(event), *field);
      return code ? MaybeNumber(-*code) : value;
    };
  }

  /// A few of the kernel's functions do return a positive errno, so this is no error.
  void doubt_sign(const Expression& result, const Expression& code) {
    if (code.kind != Kind::name || !named_constant(code.text) || !format::errno_named(code.text) ||
        result.kind != Kind::name || named_constant(result.text))
      return;
    const auto is_result = [](const Field* field) {
      return field->display == schema::Display::error || field->name == "ret";
    };
    if (std::ranges::none_of(column(result).fields(), is_result)) return;
    session_.note_doubt(
        {.message = fmt::format("{} is positive, but the kernel's errors are negative", code.text),
         .span = code.span,
         .hint = fmt::format("did you mean '-{}'?", code.text)});
  }

  Number comparison(const Expression& node) {
    const Expression& left = node.operands[0];
    const Expression& right = node.operands[1];
    if (can_be(left, false) && can_be(right, false)) {
      doubt_sign(left, right);
      doubt_sign(right, left);
      const bool about_errors =
          right.kind == Kind::negate || (right.kind == Kind::number && right.number == 0);
      Number first = about_errors ? signed_if_error(left) : number(left);
      return binary(node.kind, std::move(first), number(right));
    }
    in_addr address{};
    if (!can_be(left, true) && right.kind == Kind::text &&
        ::inet_pton(AF_INET, right.text.c_str(), &address) == 1) {
      return binary(node.kind, number(left), constant(ntohl(address.s_addr)));
    }
    Text first = text(left);
    return [kind = node.kind, first = std::move(first), second = text(right)](const Event& event) {
      const auto a = first(event);
      const auto b = second(event);
      return a && b ? MaybeNumber(compare(kind, *a, *b)) : std::nullopt;
    };
  }

  Session& session_;
};

}  // namespace

Condition::Condition(const Expression& expression, Session& session)
    : test_(Binder(session).number(expression)) {}

}  // namespace trace::model

#include "trace/model/condition.h"

#include "base/text.h"

namespace trace::model {
namespace {

std::optional<format::Wide> evaluate(const Test& test, const Event& event);

/// Of a literal, a column or an element.
format::Value value_in(const Test& test, const Event& event) {
  if (test.kind == Test::Kind::text) return format::Value::of_text(test.text);
  const format::Value value = test.column->read(event);
  if (test.kind == Test::Kind::name) return value;
  const format::Wide index = evaluate(test.operands[0], event).value_or(-1);
  if (value.kind != format::Value::Kind::list || index < 0 || index >= value.bits) return {};
  return test.column->field(*event.type)
      ->element(event.raw, value, static_cast<std::uint64_t>(index));
}

std::optional<format::Wide> number_in(const Test& test, const Event& event) {
  const format::Value value = value_in(test, event);
  if (!value.is_number()) return std::nullopt;
  const format::Field* field = test.column->field(*event.type);
  return field == nullptr ? value.number() : true_number(value, *field);
}

/// Of a path that lacks its beginning, only a pattern that starts with a star can be known to
/// match.
std::optional<format::Wide> compare_end(const Test& test, std::string_view path) {
  const std::string& pattern = test.operands[1].text;
  path.remove_prefix(std::min(path.size(), schema::kCutPath.size()));
  if (test.is_comparison() || !pattern.starts_with('*') || !base::glob_match(pattern, path))
    return std::nullopt;
  return test.kind == Test::Kind::matches;
}

/// A text that was cut can be judged only where its beginning decides.
std::optional<format::Wide> compare_texts(const Test& test, const Event& event) {
  const format::Value left = value_in(test.operands[0], event);
  const format::Value right = value_in(test.operands[1], event);
  if (left.kind != format::Value::Kind::text || right.kind != format::Value::Kind::text)
    return std::nullopt;
  if (left.bits == format::Value::kLacksBeginning || right.bits == format::Value::kLacksBeginning)
    return compare_end(test, left.bytes);
  if (test.is_comparison()) {
    if ((left.is_cut() && right.bytes.starts_with(left.bytes)) ||
        (right.is_cut() && left.bytes.starts_with(right.bytes))) {
      return std::nullopt;
    }
    return calculate(test.kind, left.bytes.compare(right.bytes), 0);
  }
  const std::string& pattern = test.operands[1].text;
  const bool matches = base::glob_match(pattern, left.bytes);
  if (left.is_cut()) {
    const bool stays_true = matches && pattern.ends_with('*') && !pattern.ends_with("\\*");
    const std::string prefix = pattern.substr(0, pattern.find_first_of("*?[\\"));
    const bool stays_false = !left.bytes.starts_with(prefix) && !prefix.starts_with(left.bytes);
    if (!stays_true && !stays_false) return std::nullopt;
  }
  return matches == (test.kind == Test::Kind::matches);
}

/// One side can decide, though the other is unknown.
std::optional<format::Wide> connect(const Test& test, const Event& event) {
  const bool decisive = test.kind == Test::Kind::logical_or;
  const std::optional<bool> left = judge(test.operands[0], event);
  if (left == decisive) return decisive;
  const std::optional<bool> right = judge(test.operands[1], event);
  if (right == decisive) return decisive;
  if (!left || !right) return std::nullopt;
  return !decisive;
}

std::optional<format::Wide> evaluate(const Test& test, const Event& event) {
  switch (test.kind) {
    case Test::Kind::number:
      return test.number(*event.type);
    case Test::Kind::name:
    case Test::Kind::element:
      return number_in(test, event);
    case Test::Kind::logical_not:
      if (const std::optional<bool> holds = judge(test.operands[0], event)) return !*holds;
      return std::nullopt;
    case Test::Kind::logical_and:
    case Test::Kind::logical_or:
      return connect(test, event);
    default:
      break;
  }
  if (test.operands[0].is_text) return compare_texts(test, event);
  const std::optional<format::Wide> left = evaluate(test.operands[0], event);
  const std::optional<format::Wide> right = evaluate(test.operands[1], event);
  return left && right ? calculate(test.kind, *left, *right) : std::nullopt;
}

}  // namespace

std::optional<bool> judge(const Test& test, const Event& event) {
  const std::optional<format::Wide> value = evaluate(test, event);
  return value ? std::optional(*value != 0) : std::nullopt;
}

}  // namespace trace::model

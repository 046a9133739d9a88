#include "schema/formula.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace schema {
namespace {

constexpr std::size_t kMaxDepth = 64;
constexpr std::size_t kMaxFields = 128;
constexpr std::array<std::string_view, 15> kSpellings = {"add",  "sub", "mul", "sdiv", "udiv",
                                                         "umod", "and", "or",  "xor",  "shl",
                                                         "shr",  "sar", "eq",  "lt",   "swap"};

}  // namespace

std::string_view spelling(Operator op) {
  return kSpellings.at(static_cast<std::size_t>(op));
}

std::optional<std::uint64_t> apply(Operator op, std::uint64_t left, std::uint64_t right) {
  const auto signed_left = static_cast<std::int64_t>(left);
  const auto signed_right = static_cast<std::int64_t>(right);
  switch (op) {
    case Operator::add:
      return left + right;
    case Operator::sub:
      return left - right;
    case Operator::mul:
      return left * right;
    case Operator::sdiv:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? -left : signed_left / signed_right;  // INT64_MIN / -1 traps.
    case Operator::udiv:
      return right == 0 ? std::nullopt : std::optional(left / right);
    case Operator::umod:
      return right == 0 ? std::nullopt : std::optional(left % right);
    case Operator::bit_and:
      return left & right;
    case Operator::bit_or:
      return left | right;
    case Operator::bit_xor:
      return left ^ right;
    case Operator::shl:
      return right < 64 ? left << right : 0;
    case Operator::shr:
      return right < 64 ? left >> right : 0;
    case Operator::sar:
      return signed_left >> std::min<std::uint64_t>(right, 63);
    case Operator::eq:
      return left == right ? 1 : 0;
    case Operator::lt:
      return signed_left < signed_right ? 1 : 0;
    case Operator::swap:
      if (right == 0 || right > 8) return std::nullopt;
      return __builtin_bswap64(left) >> (64 - 8 * right);
  }
  return std::nullopt;
}

std::optional<Formula::Step> Formula::parse_step(std::string_view word) {
  if (word == "select") return Step{Step::Kind::select};
  if (const auto* op = std::ranges::find(kSpellings, word); op != kSpellings.end()) {
    return Step{Step::Kind::binary, static_cast<std::uint64_t>(op - kSpellings.begin())};
  }
  if (const auto number = base::parse_integer<std::int64_t>(word)) {
    return Step{Step::Kind::number, static_cast<std::uint64_t>(*number)};
  }
  const bool indexed = word.ends_with("[]");
  const std::string_view name = word.substr(1, word.size() - (indexed ? 3 : 1));
  if (!word.starts_with('$') || !base::is_identifier(name)) return std::nullopt;
  const auto index = static_cast<std::size_t>(std::ranges::find(fields_, name) - fields_.begin());
  if (index > kMaxFields) return std::nullopt;
  if (index == fields_.size()) fields_.emplace_back(name);
  return Step{indexed ? Step::Kind::element : Step::Kind::field, index};
}

Formula::Formula(std::string_view text) {
  static constexpr std::array<std::size_t, 5> kTaken = {0, 0, 1, 2, 3};  // By Step::Kind.
  const auto malformed = [text] {
    return base::Error({.message = fmt::format("the formula '{:.200}' is malformed", text)});
  };
  std::size_t depth = 0;
  for (const std::string_view word : base::words(text)) {
    const std::optional<Step> step = parse_step(word);
    if (!step) throw malformed();
    const std::size_t taken = kTaken.at(static_cast<std::size_t>(step->kind));
    if (depth < taken || depth - taken == kMaxDepth) throw malformed();
    depth = depth - taken + 1;
    steps_.push_back(*step);
  }
  if (depth != 1) throw malformed();
}

std::optional<std::uint64_t> Formula::evaluate(const Fields& sample) const {
  std::array<std::optional<std::uint64_t>, kMaxDepth> stack;
  std::size_t depth = 0;
  for (const Step& step : steps_) {
    std::optional<std::uint64_t> result;
    switch (step.kind) {
      case Step::Kind::number:
        result = step.operand;
        break;
      case Step::Kind::field:
        result = sample.read(step.operand, 0);
        break;
      case Step::Kind::element:
        if (const auto& index = stack[--depth]) result = sample.read(step.operand, *index);
        break;
      case Step::Kind::binary:
        depth -= 2;
        if (stack[depth] && stack[depth + 1]) {
          result = apply(static_cast<Operator>(step.operand), *stack[depth], *stack[depth + 1]);
        }
        break;
      case Step::Kind::select:
        depth -= 3;
        if (stack[depth]) result = stack[depth + (*stack[depth] != 0 ? 1 : 2)];
        break;
    }
    stack[depth++] = result;
  }
  return stack[0];
}

}  // namespace schema

#include "tests/kernel/random_conditions.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace tests {
namespace {

using Big = __int128_t;
using Known = std::optional<Big>;

constexpr auto kEdges =
    std::to_array<std::int64_t>({0, 1, -1, 2, 3, -2, 7, 64, -EINVAL, 255, -4095, -4096, INT32_MAX,
                                 INT32_MIN, INT64_MAX, INT64_MIN, 0x1'0000'0001});
constexpr auto kNames = std::to_array<const char*>({"", "a", "ab", "abc", "b.c", "ba", "/etc/x"});
constexpr auto kGlobs =
    std::to_array<const char*>({"a*", "*c", "*b*", "?", "[ab]*", "[!a]?", "*", "/etc/*", "a?c"});

auto pick(std::mt19937_64& random, const auto& choices) {
  return choices[random() % choices.size()];
}

RandomTerm random_column(std::mt19937_64& random) {
  const std::vector<RandomTerm> columns = {
      {"big", [](const card& c) { return c.big; }},
      {"wide", [](const card& c) { return c.wide; }},
      {"small", [](const card& c) { return c.small; }},
      {"byte", [](const card& c) { return c.byte; }},
      {"suit", [](const card& c) { return c.suit; }},
      {"list[1]", [](const card& c) { return c.list[1]; }},
      {"list[byte]", [](const card& c) { return c.byte < 3 ? Known(c.list[c.byte]) : Known(); }},
      {"later", [](const card& c) { return c.next != nullptr ? Known(c.small) : Known(); }},
      // A number that is asked for as an errno has a sign. Of a pointer, only an error has one.
      {"code", [](const card& c) { return static_cast<long>(c.wide); }},
      {"error", [](const card& c) {
         const auto address = reinterpret_cast<std::uintptr_t>(c.error);
         return address >= -4095UL ? Big{static_cast<long>(address)} : Big{address};
       }}};
  return pick(random, columns);
}

RandomTerm random_constant(std::mt19937_64& random) {
  const auto named = std::to_array<std::pair<const char*, int>>(
      {{"kHearts", kHearts}, {"kSpades", kSpades}, {"-EINVAL", -EINVAL}, {"NULL", 0}});
  const auto [name, meaning] = pick(random, named);
  const bool is_named = random() % 4 == 0;
  const std::int64_t number = is_named ? meaning : pick(random, kEdges);
  return {is_named ? name : std::to_string(number), [number](const card&) { return number; }};
}

Known operate(std::string_view op, Big a, Big b) {
  Big result = 0;
  if (op == "+") return __builtin_add_overflow(a, b, &result) ? Known() : result;
  if (op == "-") return __builtin_sub_overflow(a, b, &result) ? Known() : result;
  if (op == "*") return __builtin_mul_overflow(a, b, &result) ? Known() : result;
  if (op == "/") return b == 0 ? Known() : a / b;
  if (op == "%") return b == 0 ? Known() : a % b;
  if (op == "<<") return b < 0 || b > 64 ? Known() : operate("*", a, Big{1} << b);
  if (op == ">>") return b < 0 || b > 64 ? Known() : a >> b;
  if (op == "&") return a & b;
  if (op == "|") return a | b;
  if (op == "^") return a ^ b;
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == "<=") return a <= b;
  return op == ">" ? a > b : a >= b;
}

RandomTerm operation(const RandomTerm& left, std::string_view op, const RandomTerm& right) {
  return {fmt::format("({} {} {})", left.text, op, right.text), [=](const card& c) {
            const Known a = left.value(c);
            const Known b = right.value(c);
            return a && b ? operate(op, *a, *b) : Known();
          }};
}

RandomTerm random_number(std::mt19937_64& random, int depth) {
  if (depth == 0 || random() % 3 == 0) return random_column(random);
  constexpr std::array kOperators = {"+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"};
  const RandomTerm left = random_number(random, depth - 1);
  const char* op = pick(random, kOperators);
  return operation(left, op,
                   random() % 2 == 0 ? random_constant(random) : random_number(random, depth - 1));
}

RandomTerm random_text_test(std::mt19937_64& random) {
  const bool is_tag = random() % 2 == 0;
  const bool is_glob = random() % 2 == 0;
  const bool wanted = random() % 2 == 0;
  const char* literal = is_glob ? pick(random, kGlobs) : pick(random, kNames);
  const char* op = is_glob ? (wanted ? "~" : "!~") : (wanted ? "==" : "!=");
  return {fmt::format("({} {} \"{}\")", is_tag ? "tag" : "name", op, literal),
          [=](const card& c) -> Known {
            if (!is_tag && c.name == nullptr) return {};
            const char* text = is_tag ? c.tag : c.text;
            return ((is_glob ? ::fnmatch(literal, text, 0) : std::strcmp(literal, text)) == 0) ==
                   wanted;
          }};
}

RandomTerm random_comparison(std::mt19937_64& random, bool with_arithmetic) {
  constexpr std::array kComparisons = {"==", "!=", "<", "<=", ">", ">=", "&"};
  if (random() % 4 == 0) return random_text_test(random);
  const RandomTerm subject = random_number(random, with_arithmetic ? 2 : 0);
  const RandomTerm other =
      with_arithmetic && random() % 3 == 0 ? random_number(random, 1) : random_constant(random);
  const char* op = pick(random, kComparisons);
  return random() % 3 == 0 ? operation(other, op, subject) : operation(subject, op, other);
}

RandomTerm random_logic(std::mt19937_64& random, bool with_arithmetic, int depth) {
  if (depth == 0 || random() % 3 == 0) return random_comparison(random, with_arithmetic);
  const RandomTerm left = random_logic(random, with_arithmetic, depth - 1);
  if (random() % 4 == 0) {
    return {"!" + left.text, [=](const card& c) {
              const Known value = left.value(c);
              return value ? Known(*value == 0) : Known();
            }};
  }
  const RandomTerm right = random_logic(random, with_arithmetic, depth - 1);
  const bool is_or = random() % 2 == 0;
  return {fmt::format("({} {} {})", left.text, is_or ? "||" : "&&", right.text),
          [=](const card& c) -> Known {
            const Known a = left.value(c);
            const Known b = right.value(c);
            if ((a && (*a != 0) == is_or) || (b && (*b != 0) == is_or)) return is_or;
            return a && b ? Known(!is_or) : Known();
          }};
}

}  // namespace

std::vector<card> random_cards(std::mt19937_64& random, std::size_t count) {
  static card somewhere;
  std::vector<card> cards(count);
  long index = 0;
  for (card& each : cards) {
    each = {.index = index++,
            .big = pick(random, kEdges),
            .wide = static_cast<unsigned long>(pick(random, kEdges)),
            .error = reinterpret_cast<const void*>(pick(random, kEdges)),
            .small = static_cast<int>(pick(random, kEdges)),
            .suit = pick(random, std::array{kClubs, kHearts, kSpades}),
            .byte = static_cast<unsigned char>(pick(random, kEdges)),
            .name = random() % 5 == 0 ? nullptr : "",
            .next = random() % 5 == 0 ? nullptr : &somewhere};
    for (short& element : each.list) element = static_cast<short>(pick(random, kEdges));
    std::memset(each.tag, 'c', sizeof each.tag);  // What follows the NUL must not count.
    fmt::format_to(each.tag, "{}{}", pick(random, kNames), '\0');
    fmt::format_to(each.text, "{}{}", pick(random, kNames), '\0');
  }
  return cards;
}

RandomTerm random_condition(std::mt19937_64& random, bool with_arithmetic) {
  return random_logic(random, with_arithmetic, 2);
}

}  // namespace tests

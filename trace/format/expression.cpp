#include "trace/format/expression.h"

#include <fmt/core.h>

#include <map>
#include <tao/pegtl.hpp>

#include "base/text.h"

namespace trace::format {
namespace {

namespace peg = tao::pegtl;
using Kind = Expression::Kind;

struct Blanks : peg::star<peg::space> {};
template <typename Rule>
struct Token : peg::seq<Rule, Blanks> {};

struct Number : peg::seq<peg::digit, peg::star<peg::identifier_other>> {};
struct Member : peg::seq<peg::one<'.'>, peg::plus<peg::identifier_other>> {};
struct Name : peg::seq<peg::opt<peg::one<'$'>>, peg::identifier, peg::star<Member>> {};
template <char Quote>
struct Closing : peg::one<Quote> {};
template <char Quote>
struct Quoted
    : peg::if_must<peg::one<Quote>,
                   peg::star<peg::sor<peg::seq<peg::one<'\\'>, peg::any>, peg::not_one<Quote>>>,
                   Closing<Quote>> {};
struct Text : peg::sor<Quoted<'"'>, Quoted<'\''>> {};

struct Condition;
struct Open : peg::one<'('> {};
struct Close : peg::one<')'> {};
struct OpenIndex : peg::one<'['> {};
struct CloseIndex : peg::one<']'> {};
struct Group : peg::if_must<Token<Open>, Condition, Close> {};
struct Index : peg::if_must<Token<OpenIndex>, Condition, CloseIndex> {};
struct Operand : peg::seq<Token<peg::sor<Number, Text, Name, Group>>, peg::star<Token<Index>>> {};

/// Waits on a stack for the action of its Prefixed or Infixed.
template <Kind Which, typename Spelling>
struct Operator : Spelling {};
template <Kind Which, char... Letters>
using Sign = Operator<Which, peg::string<Letters...>>;
/// A one-letter operator that is not the start of a longer one.
template <Kind Which, char Letter>
using Single = Operator<Which, peg::seq<peg::one<Letter>, peg::not_at<peg::one<Letter>>>>;

template <typename Operators, typename Next>
struct Prefixed : peg::if_must<Token<Operators>, Next> {};
template <typename Operators, typename Next>
struct Infixed : peg::if_must<Token<Operators>, Next> {};
template <typename Next, typename... Operators>
using Level = peg::seq<Next, peg::star<Infixed<peg::sor<Operators...>, Next>>>;

// Unlike C's, the bit operators bind tighter than comparisons: flags & 3 == 1 means what it seems
// to.
struct Unary;
struct Signs : peg::sor<Sign<Kind::negate, '-'>, Sign<Kind::complement, '~'>> {};
struct Unary : peg::sor<Prefixed<Signs, Unary>, Operand> {};
struct Product
    : Level<Unary, Sign<Kind::multiply, '*'>, Sign<Kind::divide, '/'>, Sign<Kind::remainder, '%'>> {
};
struct Sum : Level<Product, Sign<Kind::add, '+'>, Sign<Kind::subtract, '-'>> {};
struct Shift : Level<Sum, Sign<Kind::shift_left, '<', '<'>, Sign<Kind::shift_right, '>', '>'>> {};
struct BitAnd : Level<Shift, Single<Kind::bit_and, '&'>> {};
struct BitXor : Level<BitAnd, Sign<Kind::bit_xor, '^'>> {};
struct BitOr : Level<BitXor, Single<Kind::bit_or, '|'>> {};
struct Relation
    : peg::sor<Sign<Kind::equal, '=', '='>, Sign<Kind::equal, '='>, Sign<Kind::not_equal, '!', '='>,
               Sign<Kind::less_equal, '<', '='>, Sign<Kind::greater_equal, '>', '='>,
               Sign<Kind::less, '<'>, Sign<Kind::greater, '>'>, Sign<Kind::matches, '~'>,
               Sign<Kind::not_matches, '!', '~'>> {};
struct Comparison : peg::seq<BitOr, peg::opt<Infixed<Relation, BitOr>>> {};
struct Negation;
struct Not : peg::sor<Sign<Kind::logical_not, '!'>,
                      Operator<Kind::logical_not, peg::keyword<'n', 'o', 't'>>> {};
struct Negation : peg::sor<Prefixed<Not, Negation>, Comparison> {};
struct Conjunction : Level<Negation, Sign<Kind::logical_and, '&', '&'>,
                           Operator<Kind::logical_and, peg::keyword<'a', 'n', 'd'>>> {};
struct Condition : Level<Conjunction, Sign<Kind::logical_or, '|', '|'>,
                         Operator<Kind::logical_or, peg::keyword<'o', 'r'>>> {};
struct Grammar : peg::seq<Blanks, peg::must<Condition, peg::eof>> {};

/// Puts the tree together as the parser goes. The grammar never backtracks over an action.
struct Builder {
  std::shared_ptr<const base::Source> source;
  std::vector<Expression> operands;
  std::vector<Expression> operators;
  std::size_t depth = 0;

  [[nodiscard]] base::Span span(const char* begin, std::size_t size) const {
    const std::size_t offset = begin - source->text.data();
    return {source, offset, offset + size};
  }

  void descend(const base::Span& where) {
    if (++depth <= kMaxExpressionNesting) return;
    throw base::Error(
        {.message = fmt::format("the condition nests over {} deep", kMaxExpressionNesting),
         .span = where});
  }

  void reduce(Expression node, std::size_t count) {
    const auto first = operands.end() - static_cast<std::ptrdiff_t>(count);
    node.span.begin = std::min(node.span.begin, first->span.begin);
    node.span.end = std::max(node.span.end, operands.back().span.end);
    node.operands.assign(std::make_move_iterator(first), std::make_move_iterator(operands.end()));
    operands.erase(first, operands.end());
    operands.push_back(std::move(node));
  }

  void reduce_operator(std::size_t count) {
    reduce(std::move(operators.back()), count);
    operators.pop_back();
  }
};

std::uint64_t read_number(const base::Span& span) {
  static const std::map<std::string_view, std::uint64_t> kUnits = {
      {"", 1}, {"ns", 1}, {"us", 1'000}, {"ms", 1'000'000}, {"s", 1'000'000'000}};
  std::string_view digits = span.text();
  const std::size_t prefix = std::string_view("xXob").find(digits.size() > 2 ? digits[1] : '0');
  const int radix =
      digits[0] != '0' || prefix == std::string_view::npos ? 10 : "\20\20\10\2"[prefix];
  if (radix == 10 && digits.size() > 1 && digits[0] == '0' && digits[1] <= '9') {
    throw base::Error({.message = "a leading zero could mean octal or decimal",
                       .span = span,
                       .hint = "write 0o644 for octal, or leave the zero out"});
  }
  if (radix != 10) digits.remove_prefix(2);
  const std::size_t end = radix == 10 ? digits.find_last_of("0123456789") + 1 : digits.size();
  const auto unit = kUnits.find(digits.substr(end));
  auto number = base::parse_integer<std::uint64_t>(digits.substr(0, end), radix);
  if (!number || unit == kUnits.end() || __builtin_mul_overflow(*number, unit->second, &*number)) {
    throw base::Error({.message = fmt::format("'{}' is not a 64-bit number", span.text()),
                       .span = span,
                       .hint = "numbers look like 42, 0x2a, 0o52 or 10ms"});
  }
  return *number;
}

/// Backslashes that start no escape stay, for a glob to see.
std::string unquote(std::string_view quoted) {
  std::string text;
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    const std::size_t known = quoted[at] == '\\' ? std::string_view("ntr\\\"'").find(quoted[at + 1])
                                                 : std::string_view::npos;
    const auto byte = quoted.substr(at).starts_with("\\x")
                          ? base::parse_integer<unsigned char>(quoted.substr(at + 2, 2), 16)
                          : std::nullopt;
    if (known != std::string_view::npos) {
      text += "\n\t\r\\\"'"[known];
      at += 1;
    } else if (byte) {
      text += static_cast<char>(*byte);
      at += 3;
    } else {
      text += quoted[at];
    }
  }
  return text;
}

template <typename Rule>
struct Action {
  template <typename Input>
  static void apply(const Input& in, Builder& builder) {
    if constexpr (std::is_same_v<Rule, Number>) {
      const base::Span span = builder.span(in.begin(), in.size());
      builder.operands.push_back({.number = read_number(span), .span = span});
    } else if constexpr (std::is_same_v<Rule, Name>) {
      builder.operands.push_back(
          {.kind = Kind::name, .text = in.string(), .span = builder.span(in.begin(), in.size())});
    } else if constexpr (std::is_same_v<Rule, Text>) {
      builder.operands.push_back({.kind = Kind::text,
                                  .text = unquote(in.string_view()),
                                  .span = builder.span(in.begin(), in.size())});
    } else if constexpr (std::is_same_v<Rule, Open> || std::is_same_v<Rule, OpenIndex> ||
                         std::is_same_v<Rule, Signs> || std::is_same_v<Rule, Not>) {
      builder.descend(builder.span(in.begin(), in.size()));
    } else if constexpr (std::is_same_v<Rule, Group>) {
      --builder.depth;
      builder.operands.back().span = builder.span(in.begin(), in.size());
    } else if constexpr (std::is_same_v<Rule, Index>) {
      --builder.depth;
      builder.reduce({.kind = Kind::element, .span = builder.span(in.begin(), in.size())}, 2);
    }
  }
};

template <Kind Which, typename Spelling>
struct Action<Operator<Which, Spelling>> {
  template <typename Input>
  static void apply(const Input& in, Builder& builder) {
    builder.operators.push_back({.kind = Which, .span = builder.span(in.begin(), in.size())});
  }
};

template <typename Operators, typename Next>
struct Action<Prefixed<Operators, Next>> {
  static void apply0(Builder& builder) {
    --builder.depth;
    builder.reduce_operator(1);
  }
};

template <typename Operators, typename Next>
struct Action<Infixed<Operators, Next>> {
  static void apply0(Builder& builder) { builder.reduce_operator(2); }
};

template <typename Rule>
constexpr std::string_view kExpected = "a field, a number or quoted text";
template <>
constexpr std::string_view kExpected<Close> = "')'";
template <>
constexpr std::string_view kExpected<CloseIndex> = "']'";
template <char Quote>
constexpr std::string_view kExpected<Closing<Quote>> = "a closing quote";
template <>
constexpr std::string_view kExpected<peg::eof> = "'&&', '||' or the end of the condition";

template <typename Rule>
struct Control : peg::normal<Rule> {
  template <typename Input>
  [[noreturn]] static void raise(const Input& in, Builder& builder) {
    throw base::Error({.message = fmt::format("expected {}", kExpected<Rule>),
                       .span = builder.span(in.current(), in.empty() ? 0 : 1),
                       .hint = "a condition looks like: retval < 0 && name ~ \"*.conf\""});
  }
};

}  // namespace

Expression parse_expression(std::string text) {
  if (text.size() > kMaxExpressionSize) {
    throw base::Error({.message = fmt::format("the condition has {} bytes; the limit is {}",
                                              text.size(), kMaxExpressionSize)});
  }
  Builder builder{std::make_shared<base::Source>(base::Source{std::move(text)})};
  peg::memory_input<peg::tracking_mode::lazy> input(builder.source->text, "");
  peg::parse<Grammar, Action, Control>(input, builder);
  return std::move(builder.operands.back());
}

}  // namespace trace::format

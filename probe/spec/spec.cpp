#include "probe/spec/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tao/pegtl/contrib/parse_tree.hpp>

#include "base/text.h"
#include "probe/spec/grammar.h"

namespace probe {
namespace {

namespace g = grammar;
using Node = g::p::parse_tree::node;

template <typename Rule>
struct Selector : std::is_base_of<g::kept, Rule> {};

/// Higher ones bind more tightly.
int precedence_of(std::string_view infix) {
  static constexpr auto kLevels = std::to_array<std::string_view>(
      {"||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"});
  const auto has_it = [&](std::string_view level) {
    return std::ranges::count(base::words(level), infix) > 0;
  };
  return static_cast<int>(std::ranges::find_if(kLevels, has_it) - kLevels.begin());
}

/// Turns the parse tree into a Spec.
class Builder {
 public:
  explicit Builder(std::shared_ptr<const base::Source> source) : source_(std::move(source)) {}

  [[nodiscard]] Spec spec(const Node& root) const;
  [[nodiscard]] TypeName type(const Node& node) const;

 private:
  [[nodiscard]] base::Span span(const Node& node) const {
    return {source_, node.m_begin.byte, node.m_end.byte};
  }

  [[nodiscard]] Word word(const Node& node) const {
    std::string_view text = base::trim(node.string_view());
    if (text.size() >= 2 && text.front() == '"') text = text.substr(1, text.size() - 2);
    if (text.empty()) fail(span(node), "there is nothing between these quotes");
    return {std::string(text), span(node)};
  }

  /// Decimal even with a leading zero.
  template <typename Integer = std::uint64_t>
  [[nodiscard]] Integer number(const Node& node, int radix = 10) const {
    std::string_view text = node.string_view();
    const bool is_negative = text.starts_with('-');
    if (is_negative || text.starts_with('+')) text.remove_prefix(1);
    const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
    const auto value =
        base::parse_integer<Integer>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : radix);
    if (!value) fail(span(node), "this number is too large");
    return is_negative ? -*value : *value;
  }

  [[nodiscard]] Point point(const Node& node) const;
  void modify(Point& point, const Node& part) const;
  [[nodiscard]] Argument argument(const Node& node) const;
  [[nodiscard]] Term term(const Node& node, unsigned depth) const;
  [[nodiscard]] Term primary(const Node& node, unsigned depth) const;
  [[nodiscard]] unsigned deeper(const Node& node, unsigned depth, std::size_t steps) const;
  [[nodiscard]] Term literal(const Node& node) const;
  [[nodiscard]] Term factor(const Node& node, unsigned depth) const;
  /// Takes the factor at `next` of an expression, and all operators after it down to `least`.
  [[nodiscard]] Term operations(const Node& node, std::size_t& next, int least,
                                unsigned depth) const;
  [[nodiscard]] Term expression(const Node& node, unsigned depth) const;

  std::shared_ptr<const base::Source> source_;
};

void Builder::modify(Point& point, const Node& part) const {
  if (part.is_type<g::file>()) {
    if (point.kind != Point::Kind::function || point.file)
      fail(span(part), "only a function takes one @FILE");
    point.file = word(part);
    return;
  }
  if (point.offset || point.line || point.pattern || point.is_return ||
      point.kind == Point::Kind::marker || point.kind == Point::Kind::tracepoint) {
    fail(span(part), "this does not go with what stands before it",
         "a function takes one of +OFFSET, :LINE, ;PATTERN and %return");
  }
  if (part.is_type<g::offset>()) point.offset = number(part);
  if (part.is_type<g::line>()) point.line = number<unsigned>(part);
  if (part.is_type<g::pattern>()) point.pattern = word(part);
  point.is_return = part.is_type<g::at_return>();
}

Point Builder::point(const Node& node) const {
  Point point{.span = span(node)};
  for (const auto& child : node.children) {
    const Node& part = *child;
    if (part.is_type<g::module>()) {
      point.module = word(part);
    } else if (part.is_type<g::function>()) {
      point.name = word(part);
    } else if (part.is_type<g::signature>()) {
      point.signature = word(part);
    } else if (part.is_type<g::source_file>()) {
      point.kind = Point::Kind::file;
      point.file = word(part);
    } else if (part.is_type<g::address>()) {
      point.kind = Point::Kind::address;
      point.offset = number(part, 16);
    } else if (part.is_type<g::provider>() || part.is_type<g::system>()) {
      point.provider = word(part);
    } else if (part.is_type<g::tracepoint>()) {
      point.kind = Point::Kind::tracepoint;
      point.name = word(part);
    } else if (part.is_type<g::marker>()) {
      point.kind = Point::Kind::marker;
      point.name = word(part);
    } else if (part.is_type<g::column>()) {
      point.column = number<unsigned>(part);
    } else if (part.is_type<g::symbol_size>()) {
      point.symbol_size = number(part);
    } else if (part.is_type<g::at_return>() && point.kind == Point::Kind::address) {
      point.is_return = true;
    } else {
      modify(point, part);
    }
  }
  return point;
}

TypeName Builder::type(const Node& node) const {
  TypeName result{.name = {.span = span(node)}};
  for (const auto& child : node.children) {
    const std::string_view text = child->string_view();
    if (child->is_type<g::type_star>()) {
      ++result.pointers;
    } else if (text == "struct" || text == "union" || text == "enum" || text == "class") {
      result.keyword = text == "class" ? "struct" : text;
    } else if (text != "const" && text != "volatile" && text != "__user" && text != "__rcu" &&
               text != "__percpu") {
      result.name.span = result.name ? result.name.span.through(span(*child)) : span(*child);
      result.name.text += fmt::format("{}{}", result.name ? " " : "", text);
    }
  }
  if (!result.name) fail(span(node), "this type has no name");
  if (result.pointers > kMaxNesting) fail(span(node), "this type has too many stars");
  return result;
}

Term Builder::primary(const Node& node, unsigned depth) const {
  using Kind = Term::Kind;
  const auto& parts = node.children;
  Term made{.span = span(node)};
  if (node.is_type<g::brackets>()) {
    made = expression(*parts[0], depth);
    made.span = span(node);
  } else if (node.is_type<g::size_of>()) {
    made.kind = Kind::size_of;
    if (parts[0]->is_type<g::type>()) {
      made.type = type(*parts[0]);
    } else {
      made.operands.push_back(expression(*parts[0], depth));
    }
  } else if (node.is_type<g::call>()) {
    made.kind = Kind::call;
    made.name = word(*parts[0]);
    for (std::size_t at = 1; at < parts.size(); ++at)
      made.operands.push_back(expression(*parts[at], depth));
  } else if (node.is_type<g::name>()) {
    made.name = word(node);
  } else if (node.is_type<g::special>() || node.is_type<g::machine>()) {
    made.kind = node.is_type<g::special>() ? Kind::special : Kind::machine;
    made.name = word(*parts[0]);
  } else if (node.is_type<g::text>()) {
    made.kind = Kind::text;
    made.name = {node.string(), span(node)};
  } else if (node.is_type<g::immediate>() || node.is_type<g::file_offset>()) {
    made.kind = node.is_type<g::immediate>() ? Kind::number : Kind::file_offset;
    made.number = static_cast<std::int64_t>(number(*parts[0]));
  } else if (node.is_type<g::symbol>()) {
    made.kind = Kind::symbol;
    if (parts[0]->is_type<g::symbol_name>()) made.name = word(*parts[0]);
    if (!parts.back()->is_type<g::symbol_name>())
      made.number = static_cast<std::int64_t>(number(*parts.back()));
  } else if (node.is_type<g::load>()) {
    made.kind = parts[0]->is_type<g::user>() ? Kind::user_load : Kind::load;
    made.number = number<std::int32_t>(*parts[parts.size() - 2]);
    if (node.string_view().starts_with('-')) made.number = -made.number;
    made.operands.push_back(term(*parts.back(), depth));
  } else if (node.is_type<g::container_of>()) {
    made = {Kind::container_of,      span(node), word(*parts[2]), 0, type(*parts[1]),
            {term(*parts[0], depth)}};
  } else {
    made.kind = node.is_type<g::cast>()          ? Kind::cast
                : node.is_type<g::dereference>() ? Kind::dereference
                                                 : Kind::address_of;
    if (made.kind == Kind::cast) made.type = type(*parts[0]);
    made.operands.push_back(term(*parts.back(), depth));
  }
  return made;
}

unsigned Builder::deeper(const Node& node, unsigned depth, std::size_t steps) const {
  if (depth + steps > kMaxNesting)
    fail(span(node), fmt::format("a value may have at most {} steps", kMaxNesting));
  return depth + static_cast<unsigned>(steps);
}

/// As in C, a leading zero makes it octal.
Term Builder::literal(const Node& node) const {
  std::string_view digits = node.string_view();
  digits = digits.substr(0, digits.find_first_of("uUlL"));
  int radix = digits.starts_with('0') ? 8 : 10;
  if (digits.find_first_of("xX") != std::string_view::npos) {
    digits.remove_prefix(2);
    radix = 16;
  }
  const auto value = base::parse_integer<std::uint64_t>(digits, radix);
  if (!value && radix == 8 && digits.find_first_of("89") != std::string_view::npos)
    fail(span(node), "a number that starts with 0 is octal, as in C", "leave out the 0");
  if (!value) fail(span(node), "this number is too large");
  return {Term::Kind::literal, span(node), word(node), static_cast<std::int64_t>(*value)};
}

Term Builder::factor(const Node& node, unsigned depth) const {
  const auto& parts = node.children;
  depth = deeper(node, depth, parts.size() - 1);
  const Node& last = *parts.back();
  Term made{.kind = Term::Kind::cast, .span = span(last)};
  if (last.is_type<g::literal_cast>()) {
    made.type = type(*last.children[0]);
    made.operands.push_back(literal(*last.children[1]));
  } else {
    made = last.is_type<g::literal>() ? literal(last) : term(last, depth);
  }
  for (std::size_t at = parts.size() - 1; at-- > 0;) {
    Term outer{Term::Kind::unary, span(*parts[at]).through(made.span), word(*parts[at])};
    outer.operands.push_back(std::move(made));
    made = std::move(outer);
  }
  return made;
}

Term Builder::operations(const Node& node, std::size_t& next, int least, unsigned depth) const {
  const auto& parts = node.children;
  Term made = factor(*parts[next++], depth);
  while (next < parts.size() && parts[next]->is_type<g::infix>()) {
    const int precedence = precedence_of(parts[next]->string_view());
    if (precedence < least) break;
    Term outer{.kind = Term::Kind::binary, .name = word(*parts[next++])};
    outer.operands.push_back(std::move(made));
    outer.operands.push_back(operations(node, next, precedence + 1, depth));
    outer.span = outer.operands[0].span.through(outer.operands[1].span);
    made = std::move(outer);
  }
  return made;
}

Term Builder::expression(const Node& node, unsigned depth) const {
  depth = deeper(node, depth, node.children.size() / 2);
  std::size_t next = 0;
  Term condition = operations(node, next, 0, depth);
  if (next == node.children.size()) return condition;
  Term made{.kind = Term::Kind::conditional, .span = span(node)};
  made.operands.push_back(std::move(condition));
  for (const auto& branch : node.children[next]->children)
    made.operands.push_back(expression(*branch, depth));
  return made;
}

Term Builder::term(const Node& node, unsigned depth) const {
  if (node.is_type<g::signed_number>()) {
    return {.kind = Term::Kind::number,
            .span = span(node),
            .number = static_cast<std::int64_t>(number(node))};
  }
  if (node.is_type<g::expression>()) return expression(node, depth);
  depth = deeper(node, depth, node.children.size());
  Term made = primary(*node.children[0], depth);
  for (std::size_t at = 1; at < node.children.size(); ++at) {
    const Node& step = *node.children[at];
    Term outer{.kind = Term::Kind::index, .span = made.span.through(span(step))};
    outer.operands.push_back(std::move(made));
    if (step.is_type<g::index>()) {
      outer.operands.push_back(term(*step.children[0], depth));
    } else {
      outer.kind = step.is_type<g::arrow>() ? Term::Kind::arrow : Term::Kind::member;
      outer.name = word(*step.children[0]);
    }
    made = std::move(outer);
  }
  return made;
}

Argument Builder::argument(const Node& node) const {
  Argument made{.span = span(node)};
  for (const auto& child : node.children) {
    if (child->is_type<g::label>()) made.name = word(*child);
    if (child->is_type<g::term>()) made.value = term(*child, 0);
    if (child->is_type<g::format_name>()) made.format.name = word(*child);
    if (child->is_type<g::name>()) made.format.parameter = word(*child);
    if (child->is_type<g::number>()) made.format.length = number(*child);
    if (child->is_type<g::at_user>()) made.is_user = true;
    if (child->is_type<g::at_exit>()) made.at_exit = span(*child);
    if (child->is_type<g::expression>()) made.format.count = expression(*child, 0);
  }
  return made;
}

Spec Builder::spec(const Node& root) const {
  Spec made{.span = {source_, 0, source_->text.size()}};
  for (const auto& child : root.children) {
    if (child->is_type<g::group>()) made.group = word(*child);
    if (child->is_type<g::event>()) made.event = word(*child);
    if (child->is_type<g::point>()) made.point = point(*child);
    if (!child->is_type<g::argument>()) continue;
    const std::string_view text = child->string_view();
    const std::string_view before =
        base::trim(std::string_view(source_->text).substr(0, child->m_begin.byte));
    if ((text.starts_with("* ") || text.starts_with("& ")) && !made.arguments.empty() &&
        !before.ends_with(',')) {
      fail(span(*child), "values cannot be multiplied or masked outside parentheses",
           fmt::format("write (a {0} b), or for a value of its own leave out the space after '{0}'",
                       text[0]));
    }
    made.arguments.push_back(argument(*child));
  }
  return made;
}

/// Without what editors, mail and web pages put in and around a line.
std::string tidy(std::string_view typed) {
  std::string text(typed);
  for (const std::string_view blank : {"\xef\xbb\xbf", "\xc2\xa0", "\t", "\r", "\n"}) {
    for (std::size_t at = 0; (at = text.find(blank, at)) != std::string::npos;)
      text.replace(at, blank.size(), " ");
  }
  return std::string(base::trim(text));
}

/// Refuses what would make the parser recurse too deeply.
void check_nesting(const std::shared_ptr<const base::Source>& source) {
  constexpr unsigned kMaxOperators = 16 * kMaxNesting;
  unsigned depth = 0;
  unsigned operators = 0;
  for (std::size_t at = 0; at < source->text.size(); ++at) {
    const char c = source->text[at];
    if (c == '(' || c == '[' || c == '<' || c == '{') ++depth;
    const bool is_arrow = c == '>' && at > 0 && source->text[at - 1] == '-';
    if ((c == ')' || c == ']' || c == '>' || c == '}') && !is_arrow && depth > 0) --depth;
    if (c == '*' || c == '&' || c == '(' || c == '[' || c == '<' || c == '{' || c == '?')
      ++operators;
    if (depth > kMaxNesting || operators > kMaxOperators) {
      fail({}, fmt::format("a spec may nest {} deep, with {} operators in all", kMaxNesting,
                           kMaxOperators));
    }
  }
}

std::shared_ptr<const base::Source> to_source(std::string_view text, std::string origin) {
  if (text.size() > kMaxSpecBytes) {
    fail({}, fmt::format("{}{}a spec may have at most {} bytes", origin, origin.empty() ? "" : ": ",
                         kMaxSpecBytes));
  }
  auto source = std::make_shared<const base::Source>(base::Source{tidy(text), std::move(origin)});
  check_nesting(source);
  return source;
}

template <typename Rule>
std::unique_ptr<Node> parse(const std::shared_ptr<const base::Source>& source, const char* hint) {
  g::p::memory_input input(source->text, "");
  try {
    return g::p::parse_tree::parse<Rule, Selector>(input);
  } catch (const g::SyntaxError& error) {
    const auto at = static_cast<std::size_t>(error.at - source->text.data());
    if (source->text.find(';') < at)
      hint = "a pattern ends at the first space; leave its spaces out, or put it in \"quotes\"";
    const bool is_at_operator = std::string_view("+-*/%&|^<>").find(*error.at) != std::string::npos;
    if (is_at_operator && source->text.find(' ') < at && source->text.find('(') > at)
      hint = "arithmetic goes in parentheses, as in (count + 1)";
    fail({source, at, at + 1}, fmt::format("expected {}", error.expected), hint);
  }
}

}  // namespace

void fail(const base::Span& span, std::string message, std::string hint) {
  throw base::Error({.message = std::move(message), .span = span, .hint = std::move(hint)});
}

bool names_many(const Point& point) {
  const std::string& name = point.name.text;
  int depth = 0;
  for (const char c : std::string_view(name).substr(0, name.find("operator"))) {
    depth += c == '(' || c == '<' ? 1 : c == ')' || c == '>' ? -1 : 0;
    if (depth == 0 && (c == '*' || c == '?' || c == '[')) return true;
  }
  return base::is_glob(point.provider.text);
}

Spec parse_spec(std::string_view text, std::string origin) {
  const auto source = to_source(text, std::move(origin));
  return Builder(source).spec(
      *parse<g::spec>(source, "a spec is [EVENT=]POINT [[NAME=]VALUE[:TYPE]]..."));
}

std::vector<Argument> parse_arguments(std::string_view text) {
  const auto source = to_source(text, "");
  return Builder(source)
      .spec(*parse<g::arguments_alone>(source, "write [NAME=]VALUE[:TYPE]"))
      .arguments;
}

TypeName parse_type(std::string_view text) {
  const auto source = to_source(text, "");
  return Builder(source).type(
      *parse<g::type_alone>(source, "for example 'struct file'")->children.at(0));
}

std::vector<Spec> parse_spec_file(std::string_view contents, std::string_view name) {
  if (contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff")) {
    fail({}, fmt::format("{} is in UTF-16", name), "save it as UTF-8");
  }
  std::string text(contents);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::vector<Spec> specs;
  std::size_t number = 0;
  for (std::string_view line : base::lines(text)) {
    ++number;
    for (const std::string_view comment : {" #", "\t#"}) line = line.substr(0, line.find(comment));
    const std::string start = tidy(line.substr(0, kMaxSpecBytes));
    if (start.empty() || start[0] == '#') continue;
    specs.push_back(parse_spec(line, fmt::format("{}:{}", name, number)));
  }
  return specs;
}

}  // namespace probe

#include "why/statements.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"

namespace why {
namespace {

using Kind = Statement::Kind;
using Indexes = std::vector<std::size_t>;

constexpr unsigned kMaxStatementNesting = 200;

struct Token {
  std::string_view text;
  Position position;
};

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

std::size_t token_size(std::string_view text) {
  std::size_t size = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (size < text.size() && text[size] != text[0]) size += text[size] == '\\' ? 2 : 1;
    return std::min(size + 1, text.size());
  }
  if (is_word_letter(text[0])) return std::ranges::find_if_not(text, is_word_letter) - text.begin();
  for (const std::string_view pair : {"==", "::", "||", "&&", "->"}) {
    if (text.starts_with(pair)) return 2;
  }
  return 1;
}

/// From the brace that opens the function to the one that closes it.
std::vector<Token> body_tokens(const std::vector<std::string>& source, unsigned line) {
  std::vector<Token> tokens;
  bool in_comment = false;
  bool in_directive = false;
  for (int depth = 0; line >= 1 && line <= source.size(); ++line) {
    std::string_view rest = base::trim(source[line - 1]);
    if (in_directive || (!in_comment && rest.starts_with('#'))) {
      in_directive = rest.ends_with('\\');
      continue;
    }
    for (std::size_t size = 0; !(rest = base::trim(rest.substr(size))).empty();) {
      if (in_comment || rest.starts_with("/*")) {
        const std::size_t end = rest.find("*/", in_comment ? 0 : 2);
        in_comment = end == std::string_view::npos;
        size = in_comment ? rest.size() : end + 2;
        continue;
      }
      if (rest.starts_with("//")) break;
      size = token_size(rest);
      depth += rest[0] == '{' ? 1 : 0;
      const auto column = static_cast<unsigned>(rest.data() - source[line - 1].data() + 1);
      if (depth > 0) tokens.push_back({rest.substr(0, size), {line, column}});
      if (rest[0] == '}' && --depth <= 0) return tokens;
    }
  }
  return {};
}

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  std::vector<Statement> parse() {
    statement({});
    for (const auto& [from, label] : gotos_) {
      const auto target = labels_.find(label);
      if (target == labels_.end()) return {};
      statements_[from].next = {target->second};
    }
    emit(Kind::exit, at_, {});
    return has_failed_ ? std::vector<Statement>() : std::move(statements_);
  }

 private:
  /// What surrounds a statement.
  struct Scope {
    std::optional<std::size_t> parent, loop, selector;
    Indexes* breaks = nullptr;
    unsigned depth = 0;
  };

  [[nodiscard]] std::string_view peek(std::size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead].text : "";
  }

  /// The place after the first `end` that no bracket encloses.
  std::size_t past(std::string_view end) {
    int depth = 0;
    for (std::size_t place = at_; place < tokens_.size() && depth >= 0; ++place) {
      const std::string_view text = tokens_[place].text;
      depth += text == "(" || text == "{" ? 1 : text == ")" || text == "}" ? -1 : 0;
      if (depth == 0 && text == end) return place + 1;
    }
    has_failed_ = true;
    return tokens_.size();
  }

  /// Makes a statement of the tokens up to `end`, which follows the open ones.
  std::size_t emit(Kind kind, std::size_t end, const Scope& scope) {
    const std::size_t index = statements_.size();
    Statement& made = statements_.emplace_back(Statement{.kind = kind, .parent = scope.parent});
    for (; at_ < end; ++at_) {
      made.last = made.positions.emplace_back(tokens_[at_].position).line;
      if (made.tokens.empty()) made.first = made.last;
      made.tokens.emplace_back(tokens_[at_].text);
    }
    link_open(index);
    if (kind == Kind::plain || kind == Kind::condition) open_ = {index};
    return index;
  }

  void link_open(std::size_t target) {
    for (const std::size_t from : std::exchange(open_, {}))
      statements_[from].next.push_back(target);
  }

  void choice(Scope scope) {
    const std::size_t head = emit(Kind::condition, past(")"), scope);
    scope.parent = head;
    statement(scope);
    const Indexes after_first = std::exchange(open_, {head});
    if (peek() == "else") {
      ++at_;
      statement(scope);
    }
    open_.insert(open_.end(), after_first.begin(), after_first.end());
  }

  /// "do ... while (...);" counts as two loops, which has all of its ways.
  void loop_or_switch(Scope scope) {
    const bool is_switch = peek() == "switch";
    const std::size_t head = emit(Kind::condition, peek() == "do" ? at_ + 1 : past(")"), scope);
    Indexes breaks = {head};
    scope.parent = (is_switch ? scope.selector : scope.loop) = head;
    scope.breaks = &breaks;
    if (is_switch) open_.clear();
    statement(scope);
    if (!is_switch) link_open(head);
    const auto is_default = [&](std::size_t side) {
      return statements_[side].tokens[0] == "default";
    };
    const bool is_total = is_switch && std::ranges::any_of(statements_[head].next, is_default);
    open_.insert(open_.end(), breaks.begin() + (is_total ? 1 : 0), breaks.end());
  }

  void jump(const Scope& scope) {
    const std::string_view word = peek();
    const std::string_view label = peek(1);
    const std::size_t index = emit(Kind::jump, past(";"), scope);
    if (word == "goto") gotos_.emplace(index, label);
    if (word == "break" && scope.breaks != nullptr) scope.breaks->push_back(index);
    if (word == "continue" && scope.loop) statements_[index].next = {*scope.loop};
  }

  /// Only a loop has a statement after its parentheses, as "list_for_each(...) {" does.
  bool starts_loop() {
    if (peek(1) != "(") return peek() == "do";
    const std::string_view after = peek(past(")") - at_);
    return peek() == "for" || peek() == "while" || after == "{" ||
           (!after.empty() && is_word_letter(after[0]));
  }

  void statement(Scope scope) {
    const std::string_view word = peek();
    has_failed_ = has_failed_ || word.empty() || ++scope.depth > kMaxStatementNesting;
    if (has_failed_ || word == "}") return;
    if (word == "{") {
      for (++at_; !has_failed_ && peek() != "}";) statement(scope);
      at_ += has_failed_ ? 0 : 1;
    } else if (word == "case" || peek(1) == ":") {
      if (scope.selector && (word == "case" || word == "default")) open_.push_back(*scope.selector);
      labels_[word] = emit(Kind::plain, past(":"), scope);
      statement(scope);
    } else if (word == "if") {
      choice(scope);
    } else if (word == "return") {
      emit(Kind::exit, past(";"), scope);
    } else if (word == "goto" || word == "break" || word == "continue") {
      jump(scope);
    } else if (word == "switch" || starts_loop()) {
      loop_or_switch(scope);
    } else {
      emit(Kind::plain, past(";"), scope);
    }
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  std::vector<Statement> statements_;
  Indexes open_;  // Those that the next statement follows.
  std::map<std::string_view, std::size_t> labels_;
  std::map<std::size_t, std::string_view> gotos_;
  bool has_failed_ = false;
};

}  // namespace

std::vector<Statement> statements_of(const std::vector<std::string>& source, unsigned line) {
  return Parser(body_tokens(source, line)).parse();
}

}  // namespace why

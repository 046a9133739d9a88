#pragma once
#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "why/statements.h"

namespace why {

/// The condition of an "if", a "while" or a "switch", taken apart at its outermost "||".
class Clauses {
 public:
  /// From the first token up to the last, which is not part of it.
  struct Span {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  /// A conditional instruction whose position is at() some clause.
  struct Branch {
    Position position;
    std::vector<Position> inputs;                   // Of the instructions that feed it.
    std::function<bool(const std::string&)> reads;  // Whether they take that variable.
  };

  /// `condition` must outlive this.
  explicit Clauses(const Statement& condition);

  [[nodiscard]] Span whole() const { return whole_; }
  /// The clause to which an instruction of that position belongs. gcc gives the branch of a later
  /// clause the position of the "||" before it. Nothing for a macro around them all.
  [[nodiscard]] std::optional<std::size_t> at(Position position) const;

  /// The clauses that one of the condition's branches may test. A compiler tests several at once
  /// where that is cheap.
  [[nodiscard]] Span tested(const std::vector<Branch>& branches, std::size_t which) const;

  /// The variables and members that a span names, such as "ctx->inodes".
  [[nodiscard]] std::vector<std::string> variables(Span span) const;

 private:
  [[nodiscard]] std::size_t past_bracket(std::size_t open) const;
  [[nodiscard]] std::set<std::size_t> clauses_feeding(const Branch& branch) const;
  [[nodiscard]] std::optional<std::size_t> one_for_each(const std::vector<Branch>& branches,
                                                        std::size_t which, std::size_t first,
                                                        std::size_t last) const;
  [[nodiscard]] bool calls(std::size_t clause) const;
  [[nodiscard]] bool is_merged_elsewhere(std::size_t clause, std::size_t ours, std::size_t other,
                                         const std::set<std::size_t>& branched) const;

  const Statement& condition_;
  Span whole_;
  bool is_in_macro_ = false;
  std::vector<Span> clauses_;
};

}  // namespace why

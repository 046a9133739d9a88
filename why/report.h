#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trace/model/event.h"
#include "why/explain.h"

namespace why {

/// One line of JSON for a failing call, whose return is `event`.
[[nodiscard]] std::string failure_json(const trace::model::Event& event, Failure failure,
                                       const Explanation& explanation);

/// Groups failures that have the same result and the same cause.
class Summary {
 public:
  /// True for the first of its kind.
  bool add(const trace::model::Event& event, Failure failure, const Explanation& explanation);

  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] std::size_t kinds() const { return groups_.size(); }
  /// The most frequent first.
  [[nodiscard]] std::string text(const std::string& function) const;

 private:
  struct Group {
    Failure failure;
    Explanation first;
    std::string first_caller;
    std::uint64_t count = 0;
    bool has_other_paths = false;
    bool is_search_cut = false;
  };

  std::map<
      std::tuple<std::int64_t, std::optional<Line>, std::string, std::string, std::vector<Line>>,
      Group>
      groups_;
  std::uint64_t failures_ = 0;
};

}  // namespace why

#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/target/source.h"
#include "why/functions.h"
#include "why/guards.h"

namespace why {

struct Line {
  std::string file;
  unsigned number = 0;
  std::string function;
  std::string text;  // Of a condition, all of its lines. Empty if the source was not found.

  auto operator<=>(const Line&) const = default;
};

/// Says which line an instruction stands for. In inlined code it stands for several, one in each
/// function, and the innermost is often of some helper that merely tests a bit.
class Lines {
 public:
  /// What `search` refers to must outlive this. It gets a warning if source is missing.
  explicit Lines(probe::SiteSearch search) : search_(std::move(search)) {}

  /// The innermost line that is not in a header.
  [[nodiscard]] Line at(const Function& function, Place place);
  /// The line that stands for a decision there: the innermost of a function that mentions `word`,
  /// such as "EINVAL". There are several if they were compiled into one and cannot be told apart.
  [[nodiscard]] std::vector<Line> of_decision(const Function& function, Place place,
                                              std::string_view word);

 private:
  struct Frame {
    dwarf::Die function;
    const dwarf::SourceFile* file = nullptr;
    unsigned line = 0;
  };

  [[nodiscard]] const std::vector<Frame>& frames_at(const dwarf::Die& function,
                                                    std::uint64_t address);
  [[nodiscard]] const std::vector<std::string>& source_of(const Frame& frame);
  [[nodiscard]] Line line_of(const Frame& frame, unsigned number);
  [[nodiscard]] const Body& body_of(const Frame& frame);
  [[nodiscard]] Guards merged_guards(const Function& function, Place place, const Frame& frame,
                                     const Statement& own);
  [[nodiscard]] bool has_branch(const Function& function, const Frame& frame,
                                const Statement& guard);

  probe::SiteSearch search_;
  std::map<std::uint64_t, std::vector<Frame>> frames_;
  std::map<const dwarf::SourceFile*, std::vector<std::string>> sources_;
  std::map<std::pair<const dwarf::SourceFile*, unsigned>, Body> bodies_;
  bool has_warned_ = false;
};

}  // namespace why

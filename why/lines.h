#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/target/source.h"
#include "why/clauses.h"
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

/// What the source says of the condition that a node tests.
struct Clause {
  /// The part of it that was true, within Line::text. Empty unless it is known to have been true.
  std::string text;
  std::size_t offset = 0;
  std::vector<std::string> variables;      // Of the whole condition.
  std::vector<std::string> own_variables;  // Of that part.
  unsigned line = 0;
  dwarf::Die function;  // The inlined copy, or the function, that it is in.
};

/// Whether an inlined call is only a part of the function around it.
[[nodiscard]] bool is_own_part(const dwarf::Die& inlined, const dwarf::Die& outer);

/// Says which line an instruction stands for. In inlined code it stands for several, one in each
/// function, and the innermost is often of some helper that merely tests a bit.
class Lines {
 public:
  /// What `search` refers to must outlive this. It gets a warning if source is missing.
  explicit Lines(probe::SiteSearch search) : search_(std::move(search)) {}

  /// The innermost line that is not in a header.
  [[nodiscard]] Line at(const FollowedFunction& function, Place place);
  /// The line that stands for a decision there: the innermost of a function that mentions `word`,
  /// such as "EINVAL". There are several if they were compiled into one and cannot be told apart.
  [[nodiscard]] std::vector<Line> of_decision(const FollowedFunction& function, Place place,
                                              std::string_view word);
  /// Of the line that of_decision() gives, if that is a single condition.
  [[nodiscard]] std::optional<Clause> clause_at(const FollowedFunction& function, Place place,
                                                std::string_view word);
  /// If the node belongs to a function that is inlined into `line`, the condition in that.
  [[nodiscard]] std::optional<Line> inlined_into(const FollowedFunction& function, Place place,
                                                 const Line& line);
  /// The inlined functions that lead to `line` there, outermost first.
  [[nodiscard]] std::vector<std::string> way_to(const FollowedFunction& function, Place place,
                                                const Line& line);
  /// The line at which the function is declared.
  [[nodiscard]] Line start_of(const FollowedFunction& function);

  // A compiler may give the instruction that sets a constant any line nearby, so the source is
  // asked too.

  /// Where the constant `word` is set by that instruction: the only statement that mentions it, if
  /// there is such a one.
  [[nodiscard]] Line of_constant(const FollowedFunction& function, Place place,
                                 std::string_view word);
  /// What a condition has to do with an error, by the source.
  enum class Part : std::uint8_t {
    unknown,
    may_choose,
    lets_pass,  // It would have returned another error.
    fills_in,   // It sets the error for the condition around it, unless there is a result already.
    forwards,
    none,
  };
  [[nodiscard]] Part part_of(const FollowedFunction& function, Place place, std::string_view word);
  /// Whether the line that of_decision() gives only tests an errno in order to return it.
  [[nodiscard]] bool is_forwarding(const FollowedFunction& function, Place place,
                                   std::string_view word);
  /// If the instruction loads `word` and yet bears the line of another condition, it reads a table
  /// that was made of a switch. Then these are the conditions that guard a mention of `word`.
  [[nodiscard]] std::vector<Line> behind_table(const FollowedFunction& function, Place place,
                                               std::string_view word);

 private:
  struct InlineFrame {
    dwarf::Die function;
    const dwarf::SourceFile* file = nullptr;
    unsigned line = 0;
    unsigned column = 0;
  };

  [[nodiscard]] const std::vector<InlineFrame>& frames_at(const dwarf::Die& function,
                                                          std::uint64_t address);
  [[nodiscard]] const std::vector<std::string>& source_of(const InlineFrame& frame);
  [[nodiscard]] Line line_of(const InlineFrame& frame, unsigned number);
  /// The innermost there whose function mentions `word`, or null.
  [[nodiscard]] const InlineFrame* frame_mentioning(const FollowedFunction& function, Place place,
                                                    std::string_view word);
  [[nodiscard]] const InlineFrame* own_frame(const FollowedFunction& function, Place place);
  [[nodiscard]] const InlineFrame* unread_frame(const FollowedFunction& function, Place place,
                                                const InlineFrame& own);
  [[nodiscard]] const InlineFrame* deciding_frame(const FollowedFunction& function, Place place,
                                                  std::string_view word);
  [[nodiscard]] const Body& body_of(const InlineFrame& frame);
  [[nodiscard]] Guards merged_guards(const FollowedFunction& function, Place place,
                                     const InlineFrame& frame, const Statement& own);
  [[nodiscard]] bool has_branch(const FollowedFunction& function, const InlineFrame& frame,
                                const Statement& guard);

  [[nodiscard]] bool has_plain_call(const FollowedFunction& function, const InlineFrame& frame,
                                    const Statement& statement);
  [[nodiscard]] bool is_in_named_call(const FollowedFunction& function, Place place,
                                      const InlineFrame& frame);
  [[nodiscard]] Guards guards_of(const FollowedFunction& function, Place place,
                                 const InlineFrame& frame, std::string_view word);
  [[nodiscard]] std::optional<Position> position_in(const FollowedFunction& function, Place place,
                                                    const InlineFrame& frame);
  [[nodiscard]] std::size_t offset_in_text(const InlineFrame& frame, const Statement& condition,
                                           Position position);

  probe::SiteSearch search_;
  std::map<std::uint64_t, std::vector<InlineFrame>> frames_;
  std::map<const dwarf::SourceFile*, std::vector<std::string>> sources_;
  std::map<std::pair<const dwarf::SourceFile*, unsigned>, Body> bodies_;
  bool has_warned_ = false;
};

}  // namespace why

#pragma once
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/profile/report.h"

namespace trace::tui {

/// A table as lines whose call chains fold and unfold.
class Outline {
 public:
  struct Line {
    std::string text;
    std::string path;  // Names the line in every table that has it.
    const profile::Row* row = nullptr;
    profile::Id place = 0;
    bool can_unfold = false;
    bool is_hot = false;
  };

  /// Lays out the rows that contain `search`. `table` must live until the next call.
  void lay_out(const profile::Table& table, const profile::ReportOptions& options,
               std::string_view search);

  [[nodiscard]] const std::string& heading() const { return heading_; }
  [[nodiscard]] const std::vector<Line>& lines() const { return lines_; }

  // These take effect at the next lay_out.
  void toggle(const Line& line);
  /// With all that is below it; null stands for all lines.
  void unfold_deeply(const Line* line) { deeply_ = line != nullptr ? line->path : ""; }
  void fold_deeply(const Line* line);

 private:
  bool is_unfolded(const std::string& path);
  void add_branches(const profile::CallNode& node, const Line& parent, std::size_t depth,
                    const profile::Table& table, const profile::CallTrees& trees);

  std::string heading_;
  std::vector<Line> lines_;
  std::set<std::string> unfolded_;
  std::optional<std::string> deeply_;
};

}  // namespace trace::tui

#pragma once
#include <string>
#include <vector>

#include "trace/format/output.h"
#include "trace/profile/call_tree.h"
#include "trace/profile/table.h"

namespace trace::profile {

struct ReportOptions {
  GraphOptions graph;
  bool show_samples = false;
  bool show_period = false;
  double percent_limit = 0;  // Lighter rows are left out.
  std::size_t max_rows = SIZE_MAX;

  /// The rows of `table` that these limits leave.
  [[nodiscard]] std::span<const Row> shown(const Table& table) const;
};

[[nodiscard]] bool has_graph(const Table& table, const ReportOptions& options);

/// The columns of a table as lines of text, which are safe to send to a terminal.
class RowLayout {
 public:
  /// `table` must outlive this.
  RowLayout(const Table& table, const ReportOptions& options);

  /// The start of a heading is as wide as "# ".
  [[nodiscard]] std::string heading() const;
  [[nodiscard]] std::string underline() const;
  [[nodiscard]] std::string line(const Row& row) const;

 private:
  [[nodiscard]] std::string join(const std::vector<std::string>& cells) const;

  const Table& table_;
  ReportOptions options_;
  std::vector<std::string> headings_;
  std::vector<std::size_t> widths_;
  std::size_t figures_ = 0;  // How many of the columns are numbers.
};

/// A table for each event that has samples, with call graphs.
void print_report(const Profile& profile, const View& view, const ReportOptions& options,
                  format::Output& out);
/// The same as one JSON object.
void print_report_json(const Profile& profile, const View& view, const ReportOptions& options,
                       format::Output& out);

}  // namespace trace::profile

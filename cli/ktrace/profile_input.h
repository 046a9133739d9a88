#pragma once
#include <optional>
#include <string>
#include <vector>

#include "cli/ktrace/input.h"
#include "trace/profile/aggregate.h"
#include "trace/profile/report.h"

// What the commands that show profiles share.
namespace cli::ktrace {

struct ViewFlags {
  std::vector<std::string> sort;
  std::optional<std::string> parent;
  bool exclude_other = false;
  bool children = true;
  bool hide_unresolved = false;
  bool relative = false;
  trace::profile::ReportOptions report;

  /// -s, -p, -x, -U and the like.
  [[nodiscard]] std::vector<Option> grouping_options();
  /// -n, --show-total-period and --percent-limit.
  [[nodiscard]] std::vector<Option> column_options();

  /// Throws if a flag is malformed.
  [[nodiscard]] trace::profile::View view(const InputFlags& input,
                                          std::vector<std::string> default_keys = {"comm", "dso",
                                                                                   "symbol"}) const;
};

[[nodiscard]] Option percent_option(std::string help, double& percent);

/// Whether the browser can be shown.
[[nodiscard]] bool is_interactive();

/// A recording or a folder of counts, summed up.
class ProfileInput {
 public:
  /// Reads all of it. The filters by thread and place are left to the view. Throws if there are no
  /// samples.
  ProfileInput(const InputFlags& flags, const std::vector<trace::profile::SortKey>& keys,
               bool with_stacks = true);

  [[nodiscard]] trace::profile::Profile& profile() {
    return aggregate_ ? aggregate_->profile() : *collected_;
  }
  /// These are null for a folder of counts.
  [[nodiscard]] trace::model::Session* session() { return input_ ? &input_->session() : nullptr; }
  [[nodiscard]] trace::data::Reader* reader() { return input_ ? &input_->reader() : nullptr; }
  /// See Input::finish.
  void finish();

 private:
  std::optional<trace::profile::Aggregate> aggregate_;
  std::optional<Input> input_;
  std::optional<trace::profile::Profile> collected_;
};

}  // namespace cli::ktrace

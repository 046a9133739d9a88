#include "cli/ktrace/profile_input.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/options.h"
#include "trace/profile/collector.h"

namespace cli::ktrace {

namespace profile = trace::profile;
using Kind = profile::SortKey::Kind;

std::vector<Option> ViewFlags::grouping_options() {
  return {
      {"-s,--sort", "KEYS",
       "comm, pid, tid, cpu, dso, symbol, srcline, srcfile, parent, trace or a field", &sort},
      {"-p,--parent", "REGEX", "The functions that count as a parent", &parent},
      {"-x,--exclude-other", "", "Leave out the samples without a parent", &exclude_other},
      {"-U,--hide-unresolved", "", "Leave out what has no symbol", &hide_unresolved},
      {"--percentage", "HOW", "Shares of all samples (absolute) or of the filtered ones (relative)",
       [this](const std::string& text) {
         relative = choose("--percentage", text, {"absolute", "relative"}) == 1;
       }},
  };
}

std::vector<Option> ViewFlags::column_options() {
  return {{"-n,--show-nr-samples", "", "Show the number of samples", &report.show_samples},
          {"--show-total-period", "", "Show the sum of the periods", &report.show_period},
          percent_option("Leave out rows with a smaller share than this", report.percent_limit)};
}

profile::View ViewFlags::view(const InputFlags& input,
                              std::vector<std::string> default_keys) const {
  std::vector<std::string> names = split_list(sort);
  if (names.empty()) names = std::move(default_keys);
  if (parent) names.emplace_back("parent");
  profile::View result{profile::parse_sort_keys(names), children, hide_unresolved,
                       input.selection(), relative};
  if (exclude_other || std::ranges::count(result.keys, Kind::parent, &profile::SortKey::kind) > 0) {
    result.is_parent =
        profile::symbol_matcher(parent.value_or("^(__[a-z0-9]+_)?sys_|^(do|exc)_page_fault"));
  }
  result.exclude_other = exclude_other;
  return result;
}

Option percent_option(std::string help, double& percent) {
  return {"--percent-limit", "PERCENT", std::move(help), [&percent](const std::string& text) {
            const std::optional<double> value = profile::parse_percent(base::trim(text));
            if (!value)
              throw UsageError(
                  {.message = fmt::format("--percent-limit takes 0 to 100, not '{}'", text)});
            percent = *value;
          }};
}

bool is_interactive() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0 && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
}

ProfileInput::ProfileInput(const InputFlags& flags, const std::vector<profile::SortKey>& keys,
                           bool with_stacks) {
  const std::string path = flags.chosen_path();
  if (profile::is_aggregate(path)) {
    const auto is_field = [](const profile::SortKey& key) {
      return key.kind == Kind::field || key.kind == Kind::trace;
    };
    if (flags.where || !flags.times.empty() || !flags.cpus.empty() || flags.inlined ||
        flags.max_stack || std::ranges::any_of(keys, is_field)) {
      throw base::Error(
          {.message = path + " holds only counts, without times, fields or whole stacks",
           .hint = "sort by comm, pid, tid, cpu, dso, symbol or srcline, and select by thread, dso "
                   "or symbol"});
    }
    base::allow_many_files();
    aggregate_.emplace(path, flags.symbols);
  } else {
    InputFlags early = flags;
    early.comms = early.pids = early.tids = early.dsos = early.symbol_names = {};
    trace::model::Session& read = input_.emplace(early).session();
    profile::Collector collector(read, collected_.emplace(read.machine()), keys, with_stacks);
    input_->load(collector);
  }
  if (!profile().sampled_events().empty() || (input_ && !input_->session().thread_counts().empty()))
    return;
  finish();
  const bool is_selected = flags.where || !flags.times.empty() || !flags.cpus.empty();
  throw base::Error(
      {.message = fmt::format("{} has no samples{}", path, is_selected ? " that are selected" : ""),
       .hint = "'ktrace report --stats' shows what it holds"});
}

void ProfileInput::finish() {
  if (input_) return input_->finish();
  for (const base::Diagnostic& warning : profile().machine().images().warnings()) warn(warning);
  if (profile().lost > 0) warn(trace::model::loss_warning(profile().lost));
}

}  // namespace cli::ktrace

#include <fmt/ranges.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"

namespace cli::kprobe {
namespace {

struct LinesFlags {
  probe::TargetChoice target;
  bool json = false;
  std::vector<std::string> words;
};

std::string without_tabs(std::string_view text) {
  std::string spaced;
  for (const char c : text)
    spaced.append(c == '\t' ? 8 - spaced.size() % 8 : 1, c == '\t' ? ' ' : c);
  return spaced;
}

int lines(const LinesFlags& flags) {
  ReportingTargets targets(flags.target, true);
  probe::Warnings warnings;
  const auto listings =
      list_lines(fmt::format("{}", fmt::join(flags.words, " ")), targets, warnings);
  for (const base::Diagnostic& warning : warnings) warn(warning);
  if (flags.json) {
    print_json(listings);
    return 0;
  }
  for (const probe::Listing& listing : listings) {
    print_line(listing.function.empty()
                   ? listing.file
                   : fmt::format("{}@{}:{}", listing.function, listing.file, listing.first_line));
    for (const probe::ListedLine& line : listing.lines) {
      const std::string number =
          line.is_probeable ? std::to_string(line.number - listing.first_line) : "";
      print_line(line.text.empty() ? ""
                                   : fmt::format("{:>7}  {}", number, without_tabs(line.text)));
    }
  }
  return 0;
}

}  // namespace

Command lines_command() {
  const auto flags = std::make_shared<LinesFlags>();
  return {.name = "lines",
          .summary = "Show source, and number the lines that can be probed.",
          .examples =
              "  kprobe lines vfs_read\n  kprobe lines vfs_read:10-20\n  kprobe lines "
              "fs/read_write.c:470-490",
          .options = target_options(flags->target, {{"--json", "", "Print JSON", &flags->json}}),
          .operands = {"FUNC[:A-B] | FILE:A-B", &flags->words, true},
          .run = [flags] { return lines(*flags); }};
}

}  // namespace cli::kprobe

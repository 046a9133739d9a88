#include "cli/kprobe/output.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"

namespace cli::kprobe {

std::string read_input(const std::string& path) {
  constexpr std::size_t kMaxBytes = 64 << 20;
  return path == "-" ? base::read_all(STDIN_FILENO, "standard input", kMaxBytes)
                     : base::read_file(path, kMaxBytes);
}

std::vector<probe::Spec> read_specs(const std::vector<std::string>& typed,
                                    const std::vector<std::string>& files) {
  if (typed.empty() && files.empty()) {
    throw UsageError(
        {.message = "a spec is needed", .hint = "for example 'vfs_read count', or --file FILE"});
  }
  std::vector<probe::Spec> specs;
  specs.reserve(typed.size());
  for (const std::string& text : typed) specs.push_back(probe::parse_spec(text));
  for (const std::string& file : files) {
    std::ranges::move(probe::parse_spec_file(read_input(file), file), std::back_inserter(specs));
  }
  if (specs.empty()) throw base::Error({.message = files[0] + " has no specs"});
  return specs;
}

void print_line(std::string_view text) {
  fmt::print("{}\n", base::printable(text));
}

void print_event(const tracefs::EventName& event, const std::vector<std::string>& places,
                 const std::vector<std::string>& values) {
  const std::string with = values.empty() ? "" : fmt::format(" with {}", fmt::join(values, " "));
  for (auto place = places.begin(); place != places.end(); ++place) {
    if (std::find(places.begin(), place, *place) == place)
      print_line(fmt::format("{} (on {}{})", event.text(), *place, with));
  }
}

void print_remarks(const tracefs::ProbeSet& set, bool is_verbose) {
  for (const base::Diagnostic& warning : set.warnings) warn(warning);
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const probe::Skipped& each : set.skipped) by_reason[each.reason].push_back(each.function);
  for (auto& [reason, functions] : by_reason) {
    constexpr std::size_t kShown = 12;
    const std::size_t count = functions.size();
    if (!is_verbose) functions.resize(std::min(count, kShown));
    warn({.message =
              fmt::format("skipped {}, as {}: {}{}", count, reason, fmt::join(functions, ", "),
                          count > functions.size() ? ", ... (-v lists all)" : "")});
  }
}

void add_or_print(tracefs::ProbeSet set, const AddFlags& flags) {
  if (!flags.dry_run) {
    tracefs::Tracefs tracefs = tracefs::Tracefs::find();
    install(tracefs, set, flags.force ? tracefs::IfTaken::take_free_name : tracefs::IfTaken::fail);
  }
  print_remarks(set, flags.verbose);
  for (const tracefs::Probe& probe : set.probes) {
    std::vector<std::string> places;
    std::vector<std::string> values;
    for (const tracefs::ProbeSite& site : probe.sites) places.push_back(place_of(probe, site));
    for (const schema::Value& value : probe.values) values.push_back(value.name);
    if (!flags.dry_run && !flags.quiet) print_event(probe.event(), places, values);
    for (const tracefs::ProbeSite& site : probe.sites) {
      if (flags.dry_run || flags.verbose)
        fmt::print("{}{}\n", flags.dry_run ? "" : "  ", to_text(site.definition));
    }
    for (const schema::Value& value : probe.values) {
      if (flags.verbose && !value.formula.empty())
        note(fmt::format("ktrace computes {} as: {}", value.name, value.formula));
    }
  }
}

}  // namespace cli::kprobe

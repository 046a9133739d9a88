#include <fmt/ranges.h>

#include <memory>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"
#include "trace/format/field_text.h"
#include "trace/format/output.h"
#include "tracefs/probes/temporary_group.h"
#include "why/follower.h"
#include "why/probes.h"
#include "why/report.h"

namespace cli::ktrace {
namespace {

struct WhyFlags {
  LiveFlags live;
  std::optional<std::int64_t> wanted;
  std::uint64_t depth = 0;
  std::vector<std::string> into;
  std::uint64_t max_probes = why::Question().max_probes;
  std::uint64_t limit = UINT64_MAX;
};

std::int64_t parse_error_name(const std::string& text) {
  std::string name(base::trim(text));
  if (name.starts_with('-')) name.erase(0, 1);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter & 0xff));
  if (name == "NULL") return 0;
  const std::optional<int> code = base::parse_integer<int>(name) ? base::parse_integer<int>(name)
                                                                 : trace::format::errno_named(name);
  if (code && *code > 0 && *code <= trace::format::kMaxErrno) return -*code;
  std::vector<std::string_view> names;
  for (int each = 1; each <= trace::format::kMaxErrno; ++each) {
    if (!trace::format::errno_name(each).empty()) names.push_back(trace::format::errno_name(each));
  }
  const std::string hint = base::did_you_mean(name, names);
  throw UsageError({.message = fmt::format("'{}' is no errno", text),
                    .hint = hint.empty() ? "name one as in EINVAL or 22, or NULL" : hint});
}

int explain_failures(WhyFlags& flags) {
  LiveFlags& live = flags.live;
  if (live.subjects.size() != 1)
    throw UsageError({.message = "why takes one function", .hint = "a command goes after --"});
  const bool json = live.wants_json();
  live.settle();
  ReportingTargets targets(live.choice, false);
  why::Inquiry inquiry({.function = live.subjects.front(),
                        .into = split_list(flags.into),
                        .depth = static_cast<unsigned>(flags.depth),
                        .max_probes = flags.max_probes},
                       targets);
  live.warn_of(inquiry.take_warnings());
  const why::Probes probes(inquiry);
  if (live.verbose) note(inquiry.describe_probes());
  if (live.verbose && !inquiry.closed().empty()) {
    live.warn_of({{.message = fmt::format("the kernel allows no probes in {}",
                                          fmt::join(inquiry.closed(), ", "))}});
  }
  live.stream.engine = live::EngineChoice::perf;
  live.stream.needs_all_cpus = true;
  live.stream.setting.needs_user_maps = true;
  live::Stream stream(live.stream, targets, [&](live::Subjects& subjects) {
    for (const std::string& event : probes.events()) subjects.add_events(event);
  });
  why::Summary summary;
  trace::format::Output out;
  why::Follower follower(stream, inquiry, flags.wanted,
                         [&](const auto& event, why::Failure failure, const auto& explanation) {
                           if (summary.add(event, failure, explanation) && !json &&
                               live.stream.setting.capture.target.command.empty()) {
                             show_progress(fmt::format(
                                 "{} so far", base::counted(summary.kinds(), "different failure")));
                           }
                           if (json) out.add(failure_json(event, failure, explanation));
                           out.flush();
                           if (summary.failures() == flags.limit) stream.stop();
                         });
  return live.run(stream, follower, "following " + inquiry.name(), [&] {
    show_progress("");
    if (!json) out.add(summary.text(inquiry.name()));
    out.flush();
    live.warn_of(inquiry.take_warnings());
    return fmt::format("{} of {} failed{}", summary.failures(),
                       base::counted(follower.calls(), "call"), flags.wanted ? " so" : "");
  });
}

}  // namespace

Command why_command() {
  const auto flags = std::make_shared<WhyFlags>();
  const auto number = [](std::string_view flag, std::uint64_t& target, std::uint64_t least,
                         std::uint64_t most) {
    return
        [=, &target](const std::string& text) { target = parse_number(flag, text, least, most); };
  };
  const std::vector<Option> own = {
      {"--errno", "NAME", "Only this error, such as EINVAL, or NULL",
       [&wanted = flags->wanted](const std::string& text) { wanted = parse_error_name(text); }},
      {"--depth", "N", "Look into the callees that can return the error, N calls deep",
       number("--depth", flags->depth, 0, 64)},
      {"--into", "FUNCS", "Look into these callees too, even if called through a pointer",
       &flags->into},
      {"--max-probes", "N", "Refuse to add more probes than this (default: 1000)",
       number("--max-probes", flags->max_probes, 1, INT32_MAX)},
      {"-n,--count", "N", "Stop after N failures, and end the command",
       number("--count", flags->limit, 1, INT64_MAX)}};
  return {.name = "why",
          .summary = "Find the source line that made each call of a function fail.",
          .examples =
              "  ktrace why do_tcp_setsockopt -- ./app\n"
              "  ktrace why path_mount --errno EINVAL --depth 1 -- mount -t tmpfs none /mnt",
          .options = join_options({own, flags->live.options()}),
          .operands = flags->live.operands("FUNC"),
          .run = [flags] { return explain_failures(*flags); }};
}

}  // namespace cli::ktrace

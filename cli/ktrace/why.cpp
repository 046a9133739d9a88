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
#include "why/report.h"

namespace cli::ktrace {
namespace {

struct WhyFlags {
  LiveFlags live;
  std::optional<std::int64_t> wanted;
  std::uint64_t depth = 0;
  std::vector<std::string> into;
  std::uint64_t max_probes = 1000;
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

probe::Spec parse_function(const std::string& text) {
  probe::Spec spec = probe::parse_spec(text);
  const probe::Point& point = spec.point;
  if (point.kind != probe::Point::Kind::function || point.line || point.pattern || point.offset ||
      !spec.arguments.empty() || base::is_glob(point.name.text)) {
    probe::fail(spec.span, "why takes just the name of a function");
  }
  spec.point.is_return = true;
  return spec;
}

/// The entries of the function's copies that are not inlined.
std::vector<std::uint64_t> copies_of(probe::Spec spec, probe::Targets& targets,
                                     probe::Warnings& warnings) {
  spec.arguments = probe::parse_spec("f $retval").arguments;
  spec.arguments[0].span = spec.arguments[0].value.span = spec.span;
  probe::Resolution resolution = probe::resolve({spec}, targets);
  std::ranges::move(resolution.warnings, std::back_inserter(warnings));
  std::vector<std::uint64_t> addresses;
  for (const probe::Plan& each : resolution.plans) {
    for (const probe::PlanSite& site : each.sites) addresses.push_back(site.address);
  }
  return addresses;
}

void gather(why::Functions& functions, const probe::Spec& root, const WhyFlags& flags,
            probe::Targets& targets, probe::Warnings& warnings) {
  for (const std::uint64_t address : copies_of(root, targets, warnings))
    functions.add_root(address);
  const auto depth = static_cast<unsigned>(flags.depth);
  for (const std::string& name : split_list(flags.into)) {
    const probe::Spec callee = parse_function(name);
    if (&targets.of(callee.point) != &targets.of(root.point)) {
      probe::fail(callee.span,
                  fmt::format("'{}' lies outside {}", name, targets.of(root.point).title()),
                  "ask why about it by itself");
    }
    for (const std::uint64_t address : copies_of(callee, targets, warnings))
      functions.add_callee(address, 0);
  }
  functions.descend(depth, flags.max_probes);
  if (functions.probe_count() <= flags.max_probes) return;
  throw base::Error(
      {.message =
           fmt::format("following {} takes {}{} probes, and the budget is {}", root.point.name.text,
                       depth > 0 ? "at least " : "", functions.probe_count(), flags.max_probes),
       .hint =
           depth > 0
               ? "lower --depth, name the callees that matter with --into, or raise --max-probes"
               : "raise --max-probes; each probe slows the calls, and takes time to remove"});
}

int explain_failures(WhyFlags& flags) {
  LiveFlags& live = flags.live;
  if (live.subjects.size() != 1)
    throw UsageError({.message = "why takes one function", .hint = "a command goes after --"});
  const bool json = live.wants_json();
  live.settle();
  const probe::Spec root = parse_function(live.subjects.front());
  ReportingTargets targets(live.choice, false);
  probe::Target& target = targets.of(root.point);
  target.require_debug_info(root.span, "finding a line");
  if (target.code() == nullptr)
    throw base::Error({.message = fmt::format("the code of {} was not found", target.title())});
  probe::Warnings warnings = targets.take_warnings();
  why::Functions functions(target);
  gather(functions, root, flags, targets, warnings);
  live.warn_of(std::exchange(warnings, {}));

  tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  tracefs.require(target.is_program() ? tracefs::ProbeKind::uprobe : tracefs::ProbeKind::kprobe);
  const tracefs::TemporaryGroup group(tracefs);
  const why::Probes probes(functions, target, tracefs, group.name());
  if (live.verbose) {
    note(fmt::format("{} in {}; the kernel refused {}",
                     base::counted(probes.sites().size(), "probe"),
                     base::counted(functions.all().size(), "function"), probes.refused()));
  }
  if (live.verbose && !probes.closed().empty()) {
    live.warn_of({{.message = fmt::format("the kernel allows no probes in {}",
                                          fmt::join(probes.closed(), ", "))}});
  }
  live.stream.needs_all_cpus = true;
  live.stream.setting.needs_user_maps = true;
  live::Stream stream(live.stream, targets, [&](live::Subjects& subjects) {
    for (const std::string& event : probes.events()) subjects.add_events(event);
  });
  why::Lines lines({target, warnings, false, live.choice.source, targets.choice().progress});
  why::Summary summary;
  trace::format::Output out;
  why::Follower follower(stream, probes, lines, flags.wanted,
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
  return live.run(stream, follower, "following " + root.point.name.text, [&] {
    show_progress("");
    if (!json) out.add(summary.text(root.point.name.text));
    out.flush();
    live.warn_of(warnings);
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

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/field_completion.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/why_descent.h"
#include "trace/format/field_text.h"
#include "trace/format/output.h"
#include "why/follower.h"
#include "why/report.h"

namespace cli::ktrace {
namespace {

std::int64_t parse_error_name(const std::string& text) {
  std::string name(base::trim(text));
  if (name.starts_with('-')) name.erase(0, 1);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter & 0xff));
  if (name == "NULL") return 0;
  const std::optional<int> code = base::parse_integer<int>(name) ? base::parse_integer<int>(name)
                                                                 : trace::format::errno_named(name);
  if (code && *code > 0 && *code <= trace::format::kMaxErrno) return -*code;
  const std::string hint = base::did_you_mean(name, errno_names());
  throw UsageError({.message = fmt::format("'{}' is not an errno", text),
                    .hint = hint.empty() ? "name one as in EINVAL or 22, or NULL" : hint});
}

/// Explains each failing call of a function as it comes, in one run.
int follow_function(WhyFlags& flags, why::Inquiry& inquiry, probe::Targets& targets) {
  LiveFlags& live = flags.live;
  const bool json = live.wants_json();
  live.warn_of(inquiry.take_warnings());
  live.stream.engine = live::EngineChoice::perf;
  live.stream.setting.needs_user_maps = true;
  live::Stream stream(live.stream, targets,
                      [&](live::Subjects& subjects) { inquiry.probes().name(subjects); });
  inquiry.learn(stream);
  if (live.verbose) note(inquiry.describe_probes());
  for (const why::FollowedFunction* closed :
       live.verbose ? inquiry.closed() : std::vector<why::FollowedFunction*>())
    live.warn_of({{.message = "the kernel allows no probes in " + closed->name}});

  why::Summary summary;
  trace::format::Output out;
  const auto report = [&](const why::FailedCall& call, const why::Explanation& explanation) {
    if (summary.add(call, explanation) && !json &&
        live.stream.setting.capture.target.command.empty())
      show_progress(base::counted(summary.kinds(), "different failure") + " so far");
    if (json) out.add(failure_json(call, explanation));
    out.flush();
    if (summary.failures() == flags.limit) stream.stop();
  };
  why::Follower follower(stream, inquiry, flags.where, report);
  const std::string& name = inquiry.root().name();
  return live.run(stream, follower, "following " + name, [&] {
    show_progress("");
    if (!json) out.add(summary.text(name, live.verbose));
    out.flush();
    live.warn_of(inquiry.take_warnings());
    return flags.count_text(summary.failures(), follower.calls(), "call", follower.unjudged());
  });
}

void check_flags(WhyFlags& flags) {
  const LiveFlags& live = flags.live;
  why::Question& question = flags.question;
  if (live.subjects.size() + (flags.system_call.empty() ? 0 : 1) > 1) {
    throw UsageError({.message = "why takes one function or one system call",
                      .hint = "a function with values goes in quotes, and a command after --"});
  }
  if (!live.subjects.empty()) question.function = live.subjects.front();
  if (!flags.system_call.empty())
    question.function = (flags.system_call.starts_with("sys_") ? "" : "sys_") + flags.system_call;
  question.into = split_list(flags.into);
  if (question.error && question.returns)
    throw UsageError({.message = "--errno and --returns both say which result is a failure",
                      .hint = "give one of them"});
  if (flags.may_rerun && flags.has_callees()) {
    throw UsageError({.message = "with --rerun, why finds the callees that matter by itself",
                      .hint = "leave out --depth and --into, or --rerun"});
  }
  const bool needs_function =
      flags.has_callees() || question.returns || !live.choice.binary.empty();
  const trace::record::Target& target = live.stream.setting.capture.target;
  const bool has_target = !target.command.empty() || target.names_tasks() || target.all_cpus ||
                          !target.cpus.empty() || !target.cgroups.empty();
  if (question.function.empty() && needs_function)
    throw UsageError(
        {.message = "--depth, --into, --returns and -x are about a function, and none is named"});
  if (question.function.empty() && !has_target) {
    throw UsageError({.message = "why needs a command, a process or a function",
                      .hint = "try 'ktrace why -- COMMAND', or 'ktrace why -p PID'"});
  }
  if (flags.may_rerun && !live.choice.binary.empty()) {
    throw UsageError({.message = "--rerun descends only in the kernel",
                      .hint = "in a program, --depth looks into the callees"});
  }
}

int explain_failures(WhyFlags& flags) {
  LiveFlags& live = flags.live;
  check_flags(flags);
  (void)live.wants_json();
  live.settle();
  // The condition is about the failing call, and not about each probe within it.
  flags.where = std::exchange(live.stream.where, std::nullopt);
  live.stream.needs_all_cpus = true;
  live.stream.max_probes = SIZE_MAX;
  live.stream.setting.needs_user_maps = live.stream.setting.capture.sampling.stacks;
  ReportingTargets targets(live.choice, false);
  if (flags.question.function.empty() || flags.may_rerun) return descend(flags, targets);
  if (!flags.has_callees() && why::names_system_call(flags.question.function, targets))
    return descend(flags, targets);
  why::Inquiry inquiry(flags.question, targets);
  return follow_function(flags, inquiry, targets);
}

}  // namespace

Command why_command() {
  const auto flags = std::make_shared<WhyFlags>();
  why::Question& question = flags->question;
  const std::vector<Option> own = {
      {"--rerun", "", "Run the command again, up to 8 times, until the line is certain",
       &flags->may_rerun},
      {"--errno", "NAME", "Only this error, such as EINVAL, or NULL",
       [&question](const std::string& text) { question.error = parse_error_name(text); }},
      {"--syscall", "NAME", "Only this system call", &flags->system_call},
      {"--returns", "VALUE", "This result of FUNC is the failure, such as false",
       [&question](const std::string& text) { question.returns = text; }},
      where_option("-w,--where", flags->live.where),
      {"-g", "", "Show where each failing call came from",
       &flags->live.stream.setting.capture.sampling.stacks},
      {"--depth", "N", "Look into FUNC's callees that can return the error, N calls deep",
       [&question, &flags = *flags](const std::string& text) {
         question.depth = static_cast<unsigned>(parse_number("--depth", text, 0, 64));
         flags.has_depth = true;
       }},
      {"--into", "FUNCS", "Look into these callees too, even if called through a pointer",
       &flags->into},
      {"--max-probes", "N", "Refuse to add more probes than this (default: 1000)",
       [&question](const std::string& text) {
         question.max_probes = parse_number("--max-probes", text, 1, INT32_MAX);
       }},
      {"-n,--count", "N", "Stop after N failures, and end the command",
       [&limit = flags->limit](const std::string& text) {
         limit = parse_number("--count", text, 1, INT64_MAX);
       }}};
  std::vector<Option> options = join_options({own, flags->live.options()});
  std::ranges::find(options, "-v,--verbose", &Option::names)->help =
      "Show the whole path to the line, and the probes";
  return {.name = "why",
          .summary = "Find the source line that made a command, a system call or a function fail.",
          .examples =
              "  ktrace why --rerun -- mount -t tmpfs -o nr_inodes=5x none /mnt\n"
              "  ktrace why setsockopt --errno EINVAL -p 1234\n"
              "  ktrace why path_mount --depth 1 -- mount -t tmpfs none /mnt",
          .options = std::move(options),
          .operands = flags->live.operands("[FUNC_OR_SYSCALL]", false),
          .run = [flags] { return explain_failures(*flags); }};
}

}  // namespace cli::ktrace

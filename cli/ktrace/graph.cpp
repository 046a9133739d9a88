#include <fmt/ranges.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"
#include "graph/printer.h"
#include "graph/recorder.h"
#include "trace/format/output.h"

namespace cli::ktrace {
namespace {

struct GraphFlags {
  LiveFlags live;
  graph::Request request;
  std::uint64_t limit = UINT64_MAX;
};

void tell_of_unfollowed(const graph::Tracer& tracer, const LiveFlags& live) {
  constexpr std::size_t kNamed = 6;
  std::vector<std::string> names(tracer.passed_through().begin(), tracer.passed_through().end());
  if (names.empty() || live.quiet) return;
  const std::size_t more = live.verbose ? 0 : names.size() - std::min(names.size(), kNamed);
  names.resize(names.size() - more);
  note(fmt::format(
      "these functions have no probe, so their callees are shown under their caller: {}{}",
      fmt::join(names, ", "), more > 0 ? fmt::format(" and {} more", more) : ""));
}

int show_trees(GraphFlags& flags) {
  LiveFlags& live = flags.live;
  if (live.subjects.size() != 1) {
    throw UsageError({.message = "graph takes one function",
                      .hint = "a function with values goes in quotes, and a command after --"});
  }
  const bool json = live.wants_json();
  live.settle();
  graph::Request& request = flags.request;
  request.function = live.subjects.front();
  request.where = std::exchange(live.stream.where, std::nullopt);
  request.is_for_people = !json;
  request.is_recorded = !live.stream.recording.empty();
  live.stream.engine = live::EngineChoice::bpf;
  live.stream.needs_all_cpus = true;
  live.stream.max_probes = SIZE_MAX;
  live.stream.setting.capture.sampling.stacks = request.is_recorded;

  ReportingTargets targets(live.choice, false);
  graph::Tracer tracer(request, targets);
  live.warn_of(tracer.take_warnings());
  const std::string followed = base::counted(tracer.function_count(), "function");
  live.stream.setting.progress("attaching to " + followed);
  live::Stream stream(live.stream, targets,
                      [&](live::Subjects& subjects) { tracer.name(subjects); });
  show_progress("");

  trace::format::Output out;
  std::uint64_t shown = 0;
  tracer.start(stream, [&](const graph::RootCall& root) {
    if (shown == flags.limit) return;
    out.add(json ? tree_json(root, tracer) : (shown > 0 ? "\n" : "") + tree_text(root, tracer));
    out.flush();
    if (request.is_recorded) record_tree(root, tracer, stream);
    if (++shown == flags.limit) stream.stop();
  });
  const std::string& name = tracer.root().name();
  return live.run(stream, tracer, fmt::format("following {} with probes on {}", name, followed),
                  [&] {
                    live.warn_of(tracer.take_warnings());
                    tell_of_unfollowed(tracer, live);
                    if (tracer.calls() == 0) return name + " was never called";
                    std::string text =
                        fmt::format("{} of {} shown", shown, base::counted(tracer.calls(), "call"));
                    if (tracer.unjudged() > 0)
                      text += fmt::format(", {} that --where could not judge", tracer.unjudged());
                    return text;
                  });
}

}  // namespace

Command graph_command() {
  const auto flags = std::make_shared<GraphFlags>();
  graph::Request& request = flags->request;
  const std::vector<Option> own = {
      {"--depth", "N", "Show the callees down to N calls deep (default: 3)",
       [&request](const std::string& text) {
         request.depth = static_cast<unsigned>(parse_number("--depth", text, 0, 64));
       }},
      {"--slower", "TIME", "Only the calls and callees that took this long, such as 10ms",
       [&request](const std::string& text) {
         request.slower = parse_nanoseconds("--slower", text);
       }},
      {"--failed", "", "Only the calls that returned an errno or NULL", &request.only_failed},
      where_option("-w,--where", flags->live.where),
      {"-o,--output", "FILE", "Keep the trees as a recording too, for 'ktrace export'",
       &flags->live.stream.recording},
      {"--max-probes", "N", "Add at most this many single probes (default: 400)",
       [&request](const std::string& text) {
         request.max_probes = parse_number("--max-probes", text, 1, INT32_MAX);
       }},
      {"-n,--count", "N", "Stop after N calls, and end the command",
       [&limit = flags->limit](const std::string& text) {
         limit = parse_number("--count", text, 1, INT64_MAX);
       }}};
  return {.name = "graph",
          .summary = "Show the tree of calls under a function, with arguments, results and times.",
          .examples =
              "  ktrace graph fsync --depth 6 --slower 10ms -- ./app\n"
              "  ktrace graph path_mount --failed -- mount -t tmpfs -o size=x none /mnt\n"
              "  ktrace graph -x ./app handle_request -o calls.data -- ./app",
          .options = join_options({own, flags->live.options()}),
          .operands = flags->live.operands("FUNC"),
          .run = [flags] { return show_trees(*flags); }};
}

}  // namespace cli::ktrace

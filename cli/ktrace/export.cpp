#include <memory>

#include "base/text.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"
#include "trace/format/probe_format.h"
#include "trace/profile/flame_graph.h"
#include "trace/summary/trace_events.h"

namespace cli::ktrace {
namespace {

namespace profile = trace::profile;

struct ExportFlags {
  InputFlags input;
  std::string target;
  std::string output = "-";
  std::optional<std::string> weight;
  std::optional<std::string> title;
};

void export_stacks(const ExportFlags& flags, bool as_picture) {
  bool by_period = choose("--weight", flags.weight.value_or("samples"), {"samples", "period"}) == 1;
  ProfileInput input(flags.input, {});
  const std::vector<const profile::Profile::Event*> events = input.profile().sampled_events();
  if (!flags.weight && events.size() == 1 && events.front()->name == trace::format::kGraphCallEvent)
    by_period = true;
  const profile::FoldedStacks stacks =
      profile::fold_stacks(input.profile(), flags.input.selection(),
                           by_period ? &profile::Weight::period : &profile::Weight::samples);
  std::string title =
      flags.title.value_or(events.size() == 1 ? events.front()->name : "Flame graph");
  if (input.profile().lost > 0)
    title += ", without " + base::counted(input.profile().lost, "lost event");
  write_output(flags.output, [&](trace::format::Output& out) {
    if (as_picture) {
      profile::print_flame_graph(stacks, title, out);
    } else {
      profile::print_folded(stacks, out);
    }
  });
  input.finish();
}

int run(const ExportFlags& flags) {
  enum { kFolded, kFlameGraph, kPerfetto, kAggregate };
  if (flags.target.empty())
    throw UsageError({.message = "export needs --to",
                      .hint = "it takes folded, flamegraph, perfetto, aggregate"});
  const std::size_t target =
      choose("--to", flags.target, {"folded", "flamegraph", "perfetto", "aggregate"});
  if (target == kFolded || target == kFlameGraph) {
    export_stacks(flags, target == kFlameGraph);
    return 0;
  }
  if (target == kAggregate && flags.output == "-")
    throw UsageError({.message = "--to aggregate needs -o DIR"});
  Input input(flags.input);
  if (target == kAggregate) {
    profile::Aggregator aggregator(input.session(), flags.output, {.process = true});
    input.load(aggregator);
  } else {
    write_output(flags.output, [&](trace::format::Output& out) {
      trace::summary::TraceEventPrinter printer(input.session(), out);
      input.load(printer);
    });
  }
  input.finish();
  return 0;
}

}  // namespace

Command export_command() {
  const auto flags = std::make_shared<ExportFlags>();
  return {
      .name = "export",
      .summary = "Convert a recording for other viewers.",
      .examples =
          "  ktrace export --to flamegraph -o flame.svg\n"
          "  ktrace export --to perfetto -o trace.json",
      .options = join_options(
          {{flags->input.path_option(),
            {"--to", "FORMAT", "folded, flamegraph, perfetto, or aggregate for a folder of counts",
             &flags->target},
            {"-o,--output", "FILE", "Where to write (default: standard output)", &flags->output},
            {"--weight", "WHAT",
             "What stacks are weighed by: samples, or period (the default for graph)",
             &flags->weight},
            {"--title", "TEXT", "The flame graph's title", &flags->title}},
           flags->input.selection_options(),
           flags->input.stack_options(),
           flags->input.symbol_options()}),
      .run = [flags] { return run(*flags); }};
}

}  // namespace cli::ktrace

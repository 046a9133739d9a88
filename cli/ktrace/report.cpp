#include <memory>

#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"
#include "trace/profile/thread_counts.h"
#include "trace/script/dump.h"
#include "trace/tui/browser.h"

namespace cli::ktrace {
namespace {

namespace profile = trace::profile;

struct ReportFlags {
  InputFlags input;
  ViewFlags view;
  std::string source_folder;
  bool no_children = false;
  bool stats = false;
  bool stdio = false;
  bool inverted = false;
  bool json = false;
  bool header = false;
  bool threads = false;
};

void print_with_threads(ProfileInput& input, const profile::View& view, const ReportFlags& flags,
                        trace::format::Output& out) {
  std::span<const trace::model::ThreadCount> counts;
  if (input.session() != nullptr) counts = input.session()->thread_counts();
  const trace::format::Sheet sheet = profile::sum_thread_counts(counts);
  if (flags.json) {
    trace::format::JsonWriter json(out);
    sheet.write(json.begin_object().key("threads"));
    json.end_object().end_line();
  } else {
    profile::print_report(input.profile(), view, flags.view.report, out);
    out.add(sheet.text());
  }
  out.flush();
}

int run(ReportFlags& flags) {
  trace::format::Output out;
  if (flags.json && (flags.stats || flags.header))
    throw UsageError({.message = "--stats and --header are only for --format text"});
  if (flags.stats) {
    Input input(flags.input);
    trace::script::print_record_counts(input.reader(), out);
    input.finish();
    return 0;
  }
  flags.view.children = !flags.no_children;
  if (flags.inverted) flags.view.report.graph.order = profile::GraphOptions::Order::caller;
  const profile::View view = flags.view.view(flags.input);
  const profile::ReportOptions& options = flags.view.report;
  const bool needs_stacks = view.children || view.is_parent ||
                            options.graph.type != profile::GraphOptions::Type::none ||
                            flags.input.inlined;
  ProfileInput input(flags.input, view.keys, needs_stacks);
  if (flags.header && input.reader() != nullptr) trace::script::print_header(*input.reader(), out);
  if (flags.threads) {
    print_with_threads(input, view, flags, out);
  } else if (flags.json) {
    profile::print_report_json(input.profile(), view, options, out);
  } else if (flags.stdio || flags.header || !is_interactive()) {
    profile::print_report(input.profile(), view, options, out);
  } else {
    trace::tui::browse(input.profile(), {view, options, flags.source_folder});
  }
  input.finish();
  return 0;
}

}  // namespace

Command report_command() {
  const auto flags = std::make_shared<ReportFlags>();
  ReportFlags& own = *flags;
  const auto take_graph = [&own](const std::string& text) {
    try {
      if (text != "true") own.view.report.graph = profile::parse_graph_options(text);
    } catch (const base::Error& error) {
      throw UsageError(error.diagnostic());
    }
  };
  return {
      .name = "report",
      .summary = "Summarize a recording, in a browser or as text.",
      .examples =
          "  ktrace report\n"
          "  ktrace report --stdio --no-children -g fractal,5,callee\n"
          "  ktrace report --sort comm,retval -n -g none",
      .options = join_options(
          {{own.input.path_option(),
            {"--stdio", "", "Print text even on a terminal", &own.stdio},
            format_option(own.json),
            {"-g,--call-graph", "[HOW]",
             "graph, fractal, flat, folded or none; a threshold; caller or callee", take_graph},
            {"-G,--inverted", "", "Start call graphs at the callers", &own.inverted},
            {"--children", "", "Add the samples of a function's callees to its own (the default)",
             &own.view.children},
            {"--no-children", "", "Count only a function's own samples", &own.no_children},
            {"-T,--threads", "", "Add each thread's counts, from 'record -s'", &own.threads},
            {"--source", "DIR", "Where the browser finds source files", &own.source_folder},
            {"--header", "", "Describe the recording first", &own.header},
            {"--stats", "", "Only count the records of each type", &own.stats}},
           own.view.grouping_options(),
           own.view.column_options(),
           own.input.selection_options(),
           own.input.stack_options(),
           own.input.symbol_options()}),
      .run = [flags] { return run(*flags); }};
}

}  // namespace cli::ktrace

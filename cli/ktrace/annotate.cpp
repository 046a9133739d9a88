#include <fmt/core.h>

#include <memory>
#include <set>

#include "base/suggest.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/options.h"
#include "cli/ktrace/profile_input.h"
#include "trace/profile/annotation.h"

namespace cli::ktrace {
namespace {

namespace profile = trace::profile;

struct AnnotateFlags {
  InputFlags input;
  std::vector<std::string> symbols;
  std::vector<std::string> operands;
  std::string source_folder;
  arch::Syntax syntax = arch::Syntax::intel;
  double percent_limit = 0;
  bool stdio = false;
  bool json = false;
};

[[noreturn]] void explain_absence(const AnnotateFlags& flags, const profile::Profile& sampled) {
  if (flags.symbols.empty())
    throw base::Error({.message = "no function with samples can be annotated"});
  std::vector<std::string_view> names;
  for (const trace::model::Frame& place : sampled.places()) names.push_back(place.symbol_name());
  const std::string hint = base::did_you_mean(flags.symbols.front(), names);
  throw base::Error(
      {.message = fmt::format("no selected sample was taken in '{}'", flags.symbols.front()),
       .hint = hint.empty() ? "'ktrace report --no-children' lists the functions that have some"
                            : hint});
}

int run(const AnnotateFlags& flags) {
  profile::View view{.keys = profile::parse_sort_keys({"symbol"}),
                     .filter = flags.input.selection()};
  view.filter.symbols.insert(view.filter.symbols.end(), flags.symbols.begin(), flags.symbols.end());
  ProfileInput input(flags.input, view.keys, false);
  std::vector<base::Error> failures;
  std::set<std::string> warned;
  std::size_t shown = 0;
  for (const profile::Profile::Event* event : input.profile().sampled_events()) {
    const profile::Table table(input.profile(), *event, view);
    for (const profile::HotFunction& function : profile::hot_functions(table, table.rows())) {
      if (table.percent(function.weight) < flags.percent_limit) break;
      try {
        profile::Annotation annotation = profile::annotate(function, input.profile().machine(),
                                                           flags.source_folder, flags.syntax);
        annotation.event = event->name;
        annotation.lost = input.profile().lost;
        if (shown++ > 0 && !flags.json) fmt::print("\n");
        for (const std::string& line :
             flags.json ? std::vector{annotation.json()} : annotation.text())
          fmt::print("{}\n", line);
        for (const base::Diagnostic& warning : annotation.warnings) {
          if (warned.insert(warning.message).second) warn(warning);
        }
      } catch (const base::Error& error) {
        failures.push_back(error);
      }
    }
  }
  if (shown > 0 && !failures.empty()) {
    warn({.message = fmt::format("left out {} of {} functions: {}", failures.size(),
                                 failures.size() + shown, failures.front().what()),
          .hint = failures.front().diagnostic().hint});
  }
  input.finish();
  if (shown == 0 && !failures.empty()) throw base::Error(failures.front());
  if (shown == 0) explain_absence(flags, input.profile());
  return 0;
}

}  // namespace

Command annotate_command() {
  const auto flags = std::make_shared<AnnotateFlags>();
  const auto take_style = [&syntax = flags->syntax](const std::string& text) {
    const bool is_att = choose("--disassembler-style", text, {"att", "intel"}) == 0;
    syntax = is_att ? arch::Syntax::att : arch::Syntax::intel;
  };
  return {
      .name = "annotate",
      .summary = "Show functions' source and code, with each line's share of the samples.",
      .examples =
          "  ktrace annotate vfs_read --source /usr/src/linux\n"
          "  ktrace annotate --dsos libc.so.6 --percent-limit 5",
      .options =
          join_options({{flags->input.path_option(),
                         {"-s,--symbol", "NAME", "Only this function", &flags->symbols},
                         {"--source", "DIR", "Where the source files are", &flags->source_folder},
                         {"-M,--disassembler-style", "att|intel",
                          "The syntax of x86 code (default: intel)", take_style},
                         percent_option("Leave out functions with a smaller share than this",
                                        flags->percent_limit),
                         {"--stdio", "", "Print text (always on)", &flags->stdio},
                         format_option(flags->json)},
                        flags->input.selection_options(),
                        flags->input.symbol_options()}),
      .operands = {"[FUNCTION...]", &flags->operands},
      .run = [flags] {
        flags->symbols.insert(flags->symbols.end(), flags->operands.begin(), flags->operands.end());
        return run(*flags);
      }};
}

}  // namespace cli::ktrace

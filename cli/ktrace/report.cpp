#include <memory>

#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "trace/script/dump.h"

namespace cli::ktrace {

Command report_command() {
  struct Flags {
    InputFlags input;
    bool stats = false;
  };
  const auto flags = std::make_shared<Flags>();
  return {.name = "report",
          .summary = "Sum up a recording.",
          .options = {flags->input.path_option(),
                      {"--stats", "", "Count the records of each type", &flags->stats}},
          .run = [flags] {
            if (!flags->stats) throw UsageError({.message = "report needs --stats"});
            Input input(flags->input);
            trace::format::Output out;
            trace::script::print_record_counts(input.reader(), out);
            input.finish();
            return 0;
          }};
}

}  // namespace cli::ktrace

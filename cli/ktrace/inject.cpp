#include <fmt/core.h>
#include <unistd.h>

#include <memory>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "trace/record/rewrite.h"

namespace cli::ktrace {

Command inject_command() {
  struct Flags {
    std::string input = "-";
    trace::record::Injection injection{.output = "-"};
    bool compress = false;
  };
  const auto flags = std::make_shared<Flags>();
  trace::record::Injection& injection = flags->injection;
  return {
      .name = "inject",
      .summary = "Make a finished copy of a recording, with build-ids if asked.",
      .examples =
          "  ktrace inject -i killed.data -o whole.data\n"
          "  ktrace record -B -o - -- make | ktrace inject -b -o perf.data",
      .options = {{"-i,--input", "FILE", "The recording (default: standard input)", &flags->input},
                  {"-o,--output", "FILE", "The copy (default: standard output)", &injection.output},
                  {"-b,--build-ids,--buildid-all", "",
                   "Add the build-ids that it lacks, from this machine's files",
                   &injection.build_ids},
                  {"-z", "", "Compress the copy with zstd", &flags->compress}},
      .run = [flags] {
        if (flags->input == "-" && ::isatty(STDIN_FILENO) != 0) {
          throw UsageError({.message = "inject needs a recording", .hint = "name one with -i"});
        }
        flags->injection.compression = flags->compress ? 1 : 0;
        trace::data::Reader reader(flags->input);
        const std::uint64_t samples = trace::record::inject(reader, flags->injection);
        for (const base::Diagnostic& warning : reader.warnings())
          warn({.message = warning.message});
        if (flags->injection.output != "-") {
          note(fmt::format("wrote {} to {}", base::counted(samples, "sample"),
                           flags->injection.output));
        }
        return 0;
      }};
}

}  // namespace cli::ktrace

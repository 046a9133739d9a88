#include <fmt/core.h>

#include <map>
#include <memory>

#include "cli/console.h"
#include "cli/ktrace/commands.h"
#include "trace/data/reader.h"

namespace cli::ktrace {

Command report_command() {
  struct Flags {
    std::string input = "perf.data";
    bool stats = false;
  };
  const auto flags = std::make_shared<Flags>();
  return {.name = "report",
          .summary = "Sum up a recording.",
          .options = {{"-i,--input", "FILE", "The recording (default: perf.data)", &flags->input},
                      {"--stats", "", "Count the records of each type", &flags->stats}},
          .run = [flags] {
            if (!flags->stats) throw UsageError({.message = "report needs --stats"});
            trace::data::Reader reader(flags->input);
            std::map<std::uint32_t, std::uint64_t> counts;
            while (const auto record = reader.next()) ++counts[record->type];
            for (const auto& [type, count] : counts) {
              fmt::print("{:>16} events: {:10}\n", trace::data::record_name(type), count);
            }
            for (const base::Diagnostic& warning : reader.warnings()) warn(warning);
            return 0;
          }};
}

}  // namespace cli::ktrace

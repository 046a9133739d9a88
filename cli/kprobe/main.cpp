#include "cli/console.h"
#include "cli/heap.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/perf_spelling.h"
#include "cli/spec_completion.h"
#include "tracefs/tracefs.h"

namespace cli::kprobe {
namespace {

Command make_tool() {
  return {
      .name = "kprobe",
      .summary = "Put typed probes on lines and variables of the kernel, its modules and programs.",
      .examples =
          "  kprobe add 'vfs_read file->f_path.dentry->d_name.name:string count'\n"
          "  kprobe list\n"
          "  kprobe del 'probe:*'\n"
          "\n"
          "perf probe's flags work too: -a, -D, -d, -l, -L, -V, -F, or a bare spec.",
      .subcommands = {add_command(), list_command(), del_command(), lines_command(), vars_command(),
                      funcs_command(), type_command(), markers_command(), save_command(),
                      load_command(), doctor_command()}};
}

Completions complete_value(const Unfinished& value) {
  const std::string& name = value.value_name;
  if (name.starts_with("SPEC") || name.starts_with("POINT") || name.starts_with("FUNC") ||
      name == "[GLOB...]")
    return complete_spec(value);
  if (value.command == "type" && value.option.empty()) return complete_type(value);
  Completions events;
  if (name.find("GLOB") != std::string::npos &&
      (value.command == "del" || value.command == "list")) {
    const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
    for (const auto& [event, sites] : tracefs.probes())
      events.candidates.insert(events.candidates.end(), {event.text(), event.name});
  }
  return events;
}

}  // namespace
}  // namespace cli::kprobe

int main(int argc, char** argv) {
  cli::use_huge_pages();
  using cli::kprobe::Arguments;
  using cli::kprobe::make_tool;
  const Arguments typed(argv + 1, argv + argc);
  if (cli::describe_itself(make_tool(), typed, cli::kprobe::complete_value,
                           cli::kprobe::translate_unfinished))
    return 0;
  std::vector<Arguments> calls;
  try {
    calls = cli::kprobe::translate(typed, make_tool());
  } catch (const cli::UsageError& error) {
    cli::report_error(error.diagnostic());
    return 2;
  }
  for (const Arguments& call : calls) {
    if (const int status = cli::run(make_tool(), call); status != 0) return status;
  }
  return 0;
}

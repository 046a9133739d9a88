#include "cli/ktrace/commands.h"
#include "cli/ktrace/value_completion.h"

namespace cli::ktrace {
namespace {

Command make_tool() {
  Command tool{.name = "ktrace",
               .summary = "Record kernel events, and read what was recorded.",
               .examples =
                   "  ktrace record -e probe:vfs_read -- cat /etc/passwd\n"
                   "  ktrace script"};
  // clang-format off
  tool.subcommands = {
      watch_command(),
      hist_command(),
      latency_command(),
      why_command(),
      graph_command(),
      writes_command(),
      print_command(),
      record_command(),
      script_command(),
      report_command(),
      annotate_command(),
      diff_command(),
      export_command(),
      kmem_command(),
      lock_command(),
      sched_command(),
      timechart_command(),
      top_command(),
      list_command(),
      inject_command(),
      buildid_list_command(),
      buildid_cache_command(),
      archive_command(),
  };
  // clang-format on
  return tool;
}

}  // namespace
}  // namespace cli::ktrace

int main(int argc, char** argv) {
  const cli::Command tool = cli::ktrace::make_tool();
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return cli::describe_itself(tool, arguments, cli::ktrace::complete_value)
             ? 0
             : cli::run(tool, arguments);
}

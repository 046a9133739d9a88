#include "cli/console.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/perf_spelling.h"

int main(int argc, char** argv) {
  using namespace cli::kprobe;
  const auto make_tool = [] {
    return cli::Command{
        .name = "kprobe",
        .summary =
            "Put typed probes on lines and variables of the kernel, its modules and programs.",
        .examples =
            "  kprobe add 'vfs_read file->f_path.dentry->d_name.name:string count'\n"
            "  kprobe list\n"
            "  kprobe del 'probe:*'\n"
            "\n"
            "perf probe's flags work too: -a, -D, -d, -l, -L, -V, -F, or a bare spec.",
        .subcommands = {add_command(), list_command(), del_command(), lines_command(),
                        vars_command(), funcs_command(), type_command(), markers_command(),
                        save_command(), load_command()}};
  };
  std::vector<Arguments> calls;
  try {
    calls = translate({argv + 1, argv + argc}, make_tool());
  } catch (const cli::UsageError& error) {
    cli::report_error(error.diagnostic());
    return 2;
  }
  for (const Arguments& call : calls) {
    if (const int status = cli::run(make_tool(), call); status != 0) return status;
  }
  return 0;
}

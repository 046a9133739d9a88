#include <filesystem>

#include "base/file.h"
#include "tests/kernel/harness.h"
#include "tests/trace/printer_check.h"

namespace tests {
namespace {

KERNEL_CASE("the compiled printer equals libtraceevent on the kernel's own formats", "[formats]") {
  namespace fs = std::filesystem;
  int compared = 0;
  for (const fs::directory_entry& system : fs::directory_iterator("/sys/kernel/tracing/events")) {
    // The system calls' formats are many and all alike.
    if (!system.is_directory() || system.path().filename() == "syscalls") continue;
    for (const fs::directory_entry& event : fs::directory_iterator(system)) {
      if (!event.is_directory()) continue;
      const std::string format = base::read_file(event.path() / "format");
      // Old kernels leave an array's length as a name, and the library then reads only zeros.
      if (format.find("_MAX];") != std::string::npos) continue;
      CHECK(printer_difference(system.path().filename(), format, 8, compared) == "");
    }
  }
  CHECK(compared > 400);
}

KERNEL_CASE("script prints what perf prints of perf's own recording", "[formats]") {
  // On arm64 perf guesses the caller of a user leaf, and sometimes repeats a frame.
  must({"perf", "record", "-q", "--no-bpf-event", "-g", kIsArm64 ? "--kernel-callchains" : "-g",
        "--switch-events", "-e", "sched:sched_switch,kmem:kmalloc,syscalls:sys_enter_lseek", "--",
        "seek", "-f", "-1", "3"});
  const Words fields{"script",
                     "--kallsyms",
                     "/proc/kallsyms",
                     "--show-task-events",
                     "--show-switch-events",
                     "--show-mmap-events",
                     "-F",
                     "comm,tid,cpu,time,event,trace,ip,sym,symoff"};
  const auto text_from = [&](const std::string& tool) {
    Words command = fields;
    command.insert(command.begin(), tool);
    return must(command).out;
  };
  const std::string ours = text_from("ktrace");
  CHECK_THAT(ours, Contains("sys_enter_lseek"));
  CHECK(ours == text_from("perf"));
}

}  // namespace
}  // namespace tests

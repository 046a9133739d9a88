// What differs between architectures, compilers and kernels, as far as files can show it.
#include <fmt/core.h>

#include "tests/probe/offline.h"
#include "tests/support/process.h"

namespace tests {
namespace {

TEST_CASE("a function that starts with patchable no-ops is one function, entered at its symbol") {
  using Places = std::vector<std::string>;
  Offline program = Offline::program("values-arm64-patchable");
  CHECK(program.places("send_packet") == Places{"send_packet"});
  CHECK(program.places("send_pa*") == Places{"send_packet"});
  CHECK(program.places("send_packet@values.c") == Places{"send_packet"});
  CHECK(program.places("narrow%return") == Places{"narrow"});
  CHECK(program.fields("narrow%return $retval") == "retval=$retval:s8");
  for (const char* place : {"send_packet", "send_packet+0", "send_packet+4", "send_packet:0"})
    CHECK(program.fields(fmt::format("{} p->next->delta", place)) == "delta=+2(+8(%x0)):s16");
  CHECK(program.fields("sizes $params") == "a=%x0:s8 b=%x1:u16 c=%x2:s32 d=%x3:u64 e=%x4:u8");
}

// The kernel's source defines PERF_CONTEXT_HV as (__u64)-32.
TEST_CASE("an unsigned enumerator is the same number in text and in JSON") {
  std::vector<std::string> command = {built_tool("kprobe"), "type", "-k", vmlinux("6.1"),
                                      "enum perf_callchain_context"};
  CHECK_THAT(run(command).out, Contains("PERF_CONTEXT_HV = 18446744073709551584\n"));
  command.emplace_back("--json");
  CHECK_THAT(run(command).out, Contains(R"("PERF_CONTEXT_HV","value":18446744073709551584})"));
}

}  // namespace
}  // namespace tests

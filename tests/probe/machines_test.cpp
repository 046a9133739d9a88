// What differs between architectures, compilers and kernels, as far as files can show it.
#include <fmt/core.h>

#include "base/file.h"
#include "tests/probe/offline.h"
#include "tests/support/fixtures.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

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

// The kernel takes a uprobe on any of these, and then never fires it or hangs the program.
TEST_CASE("an arm64 instruction that the kernel cannot step is refused") {
  Offline program = Offline::program("unsteppable-arm64");
  CHECK_THAT(program.error("authenticates"), Contains("authenticates a pointer"));
  CHECK_THAT(program.error("returns_authenticated"), Contains("authenticates its target"));
  CHECK_THAT(program.error("calls_kernel"), Contains("system call"));
  CHECK_THAT(program.error("loads_literal"), Contains("counts from the instruction"));
  CHECK_THAT(program.error("sets_thread_pointer"), Contains("system register"));
  for (const char* place : {"increments", "increments+4", "increments+8"})
    CHECK_THAT(program.error(place), Contains("exclusive load and store"));
  for (const char* place : {"increments+12", "signs", "acquires", "authenticates+4"})
    CHECK(program.error(place) == "no error");
}

// Go's runtime starts such a sequence again after a preemption, and a probe in it would fire twice.
TEST_CASE("a probe in arm64 Go lies at the end of a sequence that builds a constant in x27") {
  const std::string path = fixture("ledger-arm64");
  const std::string bytes = base::read_file(path);
  const auto target_register_at = [&](std::size_t offset) { return bytes.at(offset) & 0x1f; };
  // The function has a large frame, and that line starts with a global.
  const std::string spec = GENERATE("main.(*Ledger).Add amount", "ledger.go:23");
  const std::string definition = run({built_tool("kprobe"), "add", "-n", "-x", path, spec}).out;
  CAPTURE(definition);
  const std::size_t offset = std::stoul(definition.substr(definition.find(":0x") + 1), nullptr, 16);
  CHECK(target_register_at(offset - 4) == 27);
  CHECK(target_register_at(offset) != 27);
}

#ifdef __x86_64__
TEST_CASE("a jump with the prefix notrack is refused as a uprobe's place") {
  Offline program = Offline::program("notrack");
  CHECK_THAT(program.error("dispatch+3"), Contains("lock or segment prefix"));
  CHECK(program.error("dispatch") == "no error");
}
#endif

TEST_CASE("BTF alone is not trusted with a static function that clang compiled") {
  CHECK(Offline::program("dead-parameter").fields("pick kept") == "kept=%di:s64");
  Offline program({.binary = fixture("dead-parameter"), .btf = fixture("dead-parameter.btf")});
  CHECK_THAT(program.error("pick kept"), Contains("as clang does in static functions"));
  CHECK(program.fields("exported kept") == "kept=%si:s64");
}

TEST_CASE("a module's distilled BTF is not read on top of the kernel's") {
  const std::string installed = fmt::format("{}/lib/modules/{}/kernel/drivers/net/tun.ko",
                                            kernel_root("6.1"), kernel_release("6.1"));
  const auto module = [](const std::string& path) {
    return Offline({.vmlinux = vmlinux("6.1"), .module = path, .btf = vmlinux("6.1")});
  };
  CHECK(module(installed).fields("tun_chr_open file") == "file=%si:x64");
  Scratch scratch;
  const std::string distilled = scratch.path("tun.ko");
  REQUIRE(run({"objcopy", "--add-section", ".BTF.base=" + scratch.write("base", "digest"),
               installed, distilled})
              .status == 0);
  CHECK_THAT(module(distilled).error("tun_chr_open file"), Contains("its BTF is distilled"));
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

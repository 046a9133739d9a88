#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/harness.h"

namespace tests {
namespace {

KERNEL_CASE("the guest has debuginfo where Debian puts it, and can hide it", "[guest]") {
  const std::string release(base::trim(base::read_file("/proc/sys/kernel/osrelease")));
  const std::string image = "/usr/lib/debug/boot/vmlinux-" + release;
  {
    const Tmpfs hidden = hide_debuginfo();
    CHECK_FALSE(exists(image));
    CHECK(exists("/sys/kernel/btf/vmlinux"));
  }
  CHECK(exists(image));
  CHECK(exists("/usr/lib/debug/lib/modules/" + release + "/kernel/drivers/net/tun.ko"));
}

KERNEL_CASE("the guest loads the modules that cases probe", "[guest]") {
  const std::string module = GENERATE("tun", "xfs");
  must({"modprobe", module});
  CHECK(exists("/sys/module/" + module));
  must({"rmmod", module});
}

KERNEL_CASE("the kernel's own tracer sees the values that the workload chose", "[guest]") {
  const Probes probes = Probes::define({kRawSeekProbe});
  CHECK(probes.events() == "test:seek");
  poke("/sys/kernel/tracing/events/test/seek/enable", "1");
  must({"seek", "-f", "-1", "3"});
  poke("/sys/kernel/tracing/events/test/seek/enable", "0");
  CHECK(values_of("offset", base::read_file("/sys/kernel/tracing/trace")) == Words{"-1", "0", "1"});
}

}  // namespace
}  // namespace tests

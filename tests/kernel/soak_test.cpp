// Cycles of adding, watching and killing, while CPUs and modules come and go.
#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <thread>

#include "base/file.h"
#include "tests/kernel/live.h"

namespace tests {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCpu = "/sys/devices/system/cpu/cpu2/online";

/// All that the tools could leave in the system.
std::string traces() {
  std::string found = defined_probes() + base::read_file("/sys/kernel/debug/kprobes/list");
  std::error_code error;
  for (const auto& note : fs::directory_iterator("/run/kprobe-tools", error)) {
    if (note.path().filename() != "lock") found += note.path().string() + '\n';
  }
  for (const auto& process : fs::directory_iterator("/proc")) {
    const std::string name = base::try_read_file(process.path() / "comm").value_or("");
    if (name == "ktrace\n" || name == "kprobe\n" || name == "probe-sweeper\n") found += name;
  }
  return found;
}

/// Of all processes.
std::ptrdiff_t open_files() {
  std::ptrdiff_t count = 0;
  std::error_code error;
  for (const auto& process : fs::directory_iterator("/proc")) {
    if (!process.is_symlink(error))
      count += std::distance(fs::directory_iterator(process.path() / "fd", error), {});
  }
  return count;
}

void cycle(int number, std::mt19937& random) {
  const bool loses_cpu = number % 5 == 1;
  const bool loses_module = number % 5 == 3;
  const bool is_cut_short = number % 5 == 4;
  const int signal = std::array{SIGKILL, SIGINT, SIGKILL, SIGTERM, SIGKILL, SIGHUP}[number / 2 % 6];
  CAPTURE(number, signal);

  if (loses_module) must({"modprobe", "tun"});
  must({"kprobe", "add", loses_module ? "kept=tun:tun_chr_open" : "kept=" + seek_spec(" offset")});
  // Only the perf engine can take the values of an existing probe.
  const bool is_bpf = number % 2 == 0;
  Background watcher({"ktrace", "watch", is_bpf ? "--engine=bpf" : "--engine=perf",
                      is_bpf ? "syscalls:sys_enter_lseek" : "probe:kept",
                      seek_spec("%return offset $retval"),
                      loses_module ? "tun:tun_chr_close%return" : "vfs_llseek whence"});
  if (is_cut_short) {
    await([] { return defined_probes().find("ktrace_tmp_") != std::string::npos; }, "a probe");
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 100));
  } else {
    watcher.await_message("watching");
    if (loses_cpu) poke(kCpu, "0");
    if (loses_module) must({"rmmod", "tun"});
    must({"seek", "-f", "4242", "1"});
    await([&] { return watcher.out().find("offset=4242 retval=") != std::string::npos; }, "a hit");
  }
  watcher.finish(signal);
  if (loses_cpu) poke(kCpu, "1");
  must({"kprobe", "del", "probe:kept"});
  await_no_probes();
}

void soak(int cycles) {
  fs::remove_all("/run/kprobe-tools");  // Other cases delete their probes without kprobe.
  std::mt19937 random(1);
  const std::ptrdiff_t files = open_files();
  for (int number = 0; number < cycles; ++number) cycle(number, random);
  await([] { return traces().empty(); }, "an end of " + traces());
  await([&] { return open_files() <= files; }, "the descriptors to be closed");
}

KERNEL_CASE("ten cycles of add, watch and kill leave nothing", "[live]") {
  soak(10);
}

KERNEL_CASE("many cycles of add, watch and kill leave nothing", "[.soak]") {
  const char* cycles = std::getenv("SOAK_CYCLES");
  soak(cycles != nullptr ? base::parse_integer<int>(cycles).value() : 1000);
}

bool has_bpf_link(const Background& tracer) {
  std::error_code error;
  for (const auto& file : fs::directory_iterator("/proc/" + tracer.pid() + "/fdinfo", error)) {
    if (base::contains(base::try_read_file(file.path()).value_or(""), "link_type")) return true;
  }
  return false;
}

KERNEL_CASE("probes on every function go, whenever their tracer is killed", "[.soak][sweep]") {
  const auto [command, phase] = GENERATE(table<std::string, std::string>(
      {{"why", "attaching"}, {"why", "running"}, {"why", "detaching"}, {"graph", "attaching"}}));
  CAPTURE(command, phase);
  const auto patched = [] { return base::read_file("/sys/kernel/tracing/enabled_functions"); };
  const std::string before = patched();
  const Background load({"sh", "-c", "while :; do seek 200; sleep 1; done"});
  Background tracer({"ktrace", command, "lseek", "-a"});
  // The links that keep the scope come just before those of the functions.
  await([&] { return has_bpf_link(tracer); }, "the first link");
  if (phase != "attaching") tracer.await_message("following");
  std::this_thread::sleep_for(std::chrono::seconds(2));
  if (phase == "detaching") {
    tracer.send(SIGINT);
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  tracer.finish(SIGKILL);
  await([&] { return traces().empty() && patched() == before; }, "ftrace to be as it was");
}

}  // namespace
}  // namespace tests

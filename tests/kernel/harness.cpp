#include "tests/kernel/harness.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/syslog.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/file.h"
#include "base/text.h"

namespace tests {
namespace {

constexpr const char* kDynamicEvents = "/sys/kernel/tracing/dynamic_events";

std::string joined(const Words& words, char separator) {
  std::string text;
  for (const std::string& word : words) text += text.empty() ? word : separator + word;
  return text;
}

/// "GROUP/EVENT" for each probe, once however many sites it has.
Words probe_names() {
  Words names;
  const std::string definitions = defined_probes();
  for (const std::string_view line : base::lines(definitions)) {
    const std::string_view head = line.substr(0, line.find(' '));
    const std::string name(head.substr(head.find(':') + 1));
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

/// Waits a while for a probe that is in use: a killed recorder takes time to let go.
void remove_probe(const std::string& name) {
  const base::Fd file = base::open_file(kDynamicEvents, O_WRONLY | O_APPEND);
  const std::string line = "-:" + name;
  for (int tries = 0; tries < 500; ++tries) {
    if (::write(file.get(), line.data(), line.size()) >= 0 || errno != EBUSY) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

std::string running_release() {
  utsname names{};
  ::uname(&names);
  return names.release;
}

/// Whether a message only says that the emulator is slow, or comes of taking a CPU offline.
bool is_noise(std::string_view message) {
  constexpr std::array kNoise = {"hrtimer: interrupt took",
                                 "perf: interrupt took too long",
                                 "clocksource:",
                                 "sched: RT throttling activated",
                                 "sched: DL replenish lagged",
                                 "workqueue: ",
                                 "no longer affine to",
                                 "NOHZ tick-stop error"};
  return std::ranges::any_of(
      kNoise, [&](const char* text) { return message.find(text) != std::string_view::npos; });
}

/// The warnings, and all about probes, that have reached /dev/kmsg since it was last read.
Words read_complaints(const base::Fd& log) {
  Words complaints;
  std::array<char, 8192> buffer;
  for (;;) {
    const ssize_t size = ::read(log.get(), buffer.data(), buffer.size());
    if (size < 0 && errno == EPIPE) complaints.emplace_back("(so much that the log overflowed)");
    if (size < 0 && errno != EPIPE) return complaints;
    if (size < 0) continue;
    // "PRIORITY,NUMBER,TIME,FLAGS;MESSAGE"
    const std::string_view record(buffer.data(), size);
    const int priority = base::parse_integer<int>(record.substr(0, record.find(','))).value();
    const std::string_view message = base::lines(record.substr(record.find(';') + 1)).at(0);
    const bool is_about_probes = message.find("kprobe") != std::string_view::npos ||
                                 message.find("uprobe") != std::string_view::npos;
    if ((LOG_PRI(priority) <= LOG_WARNING || is_about_probes) && !is_noise(message))
      complaints.emplace_back(message);
  }
}

}  // namespace

KernelCase::KernelCase() {
  if (std::getenv("KPROBE_TOOLS_GUEST") == nullptr) {
    throw base::Error({.message = "kernel cases change the whole system: use scripts/guest"});
  }
  // The emulator can then reuse the code that it has translated, and probes go sooner.
  poke("/proc/sys/kernel/randomize_va_space", "0");
  poke("/sys/kernel/rcu_expedited", "1");
  ::setenv("PATH", TOOLS_FOLDER ":" WORKLOADS_FOLDER ":/usr/sbin:/usr/bin", 1);
  if (::chdir(folder_.path().c_str()) != 0) throw base::system_error(errno, folder_.path());
  kernel_log_ = base::open_file("/dev/kmsg", O_RDONLY | O_NONBLOCK);
  ::lseek(kernel_log_.get(), 0, SEEK_END);
}

KernelCase::~KernelCase() {
  const std::string left_behind = defined_probes();
  if (!left_behind.empty()) FAIL_CHECK("probes were left behind:\n" << left_behind);
  for (const std::string& name : probe_names()) remove_probe(name);

  Words complaints = read_complaints(kernel_log_);
  for (const std::string& allowed : allowed_messages_) {
    std::erase_if(complaints,
                  [&](const std::string& each) { return each.find(allowed) != std::string::npos; });
  }
  if (!complaints.empty()) FAIL_CHECK("the kernel logged:\n" << joined(complaints, '\n'));
}

Outcome must(const Words& command) {
  Outcome outcome = run(command);
  INFO(joined(command, ' ') << '\n' << outcome.err);
  REQUIRE(outcome.status == 0);
  return outcome;
}

Outcome must_shell(const std::string& line) {
  return must({"bash", "-e", "-o", "pipefail", "-c", line});
}

void await(const std::function<bool()>& condition, std::string_view what) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("waited in vain for " << what);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void await_file(const std::string& path) {
  await([&] { return exists(path); }, path);
}

bool exists(const std::string& path) {
  return ::access(path.c_str(), R_OK) == 0;
}

void touch(const std::string& path) {
  (void)base::open_file(path, O_WRONLY | O_CREAT);
}

Background::Background(Words command)
    : pid_(start(std::move(command), "/dev/null", files_.write("out", ""),
                 files_.write("err", ""))) {}

Background::~Background() {
  if (pid_ == 0) return;
  send(SIGKILL);
  wait_for(pid_);
}

std::string Background::out() const {
  return base::read_file(files_.path("out"));
}

std::string Background::err() const {
  return base::read_file(files_.path("err"));
}

void Background::await_message(std::string_view text) const {
  await(
      [&] {
        siginfo_t ended{};
        ::waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT);
        if (err().find(text) != std::string::npos) return true;
        if (ended.si_pid != 0) FAIL("it ended without saying '" << text << "':\n" << err());
        return false;
      },
      text);
}

void Background::await_sleep() const {
  const std::string call = fmt::format("{} ", SYS_clock_nanosleep);
  await([&] { return base::read_file("/proc/" + pid() + "/syscall").starts_with(call); },
        "the sleep to begin");
}

void Background::send(int signal) const {
  ::kill(pid_, signal);
  siginfo_t stopped{};
  if (signal == SIGSTOP) ::waitid(P_PID, pid_, &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

Outcome Background::finish(int signal) {
  send(signal);
  return {.status = wait_for(std::exchange(pid_, 0)), .out = out(), .err = err()};
}

void poke(const std::string& path, std::string_view text) {
  base::write_all(base::open_file(path, O_WRONLY | O_APPEND).get(), text,
                  fmt::format("'{}' to {}", text, path));
}

std::string defined_probes() {
  return base::read_file(kDynamicEvents);
}

bool kernel_is(std::string_view series) {
  return running_release().starts_with(fmt::format("{}.", series));
}

bool kernel_has_symbol(std::string_view name) {
  static const std::string symbols = base::read_file("/proc/kallsyms");
  return symbols.find(fmt::format(" {}\n", name)) != std::string::npos;
}

std::string first_symbol(const Words& names) {
  const auto found = std::ranges::find_if(names, kernel_has_symbol);
  if (found == names.end()) FAIL("the kernel has none of " << joined(names, ' '));
  return *found;
}

bool kernel_has_module_btf() {
  return kernel_has_option("CONFIG_DEBUG_INFO_BTF_MODULES");
}

bool kernel_has_event(std::string_view name) {
  std::string path = fmt::format("/sys/kernel/tracing/events/{}", name);
  std::ranges::replace(path, ':', '/');
  return exists(path);
}

bool kernel_has_option(std::string_view name) {
  const std::string options = base::read_file("/boot/config-" + running_release());
  return options.find(fmt::format("\n{}=y\n", name)) != std::string::npos;
}

std::string system_call(std::string_view name) {
  return fmt::format("{}{}", kIsArm64 ? "__arm64_sys_" : "__x64_sys_", name);
}

Words values_of(std::string_view name, std::string_view text) {
  Words values;
  const std::string label = fmt::format(" {}=", name);
  for (std::size_t at = text.find(label); at != std::string_view::npos; at = text.find(label)) {
    text.remove_prefix(at + label.size());
    const std::size_t closing_quote = text.starts_with('"') ? text.find('"', 1) : 0;
    values.emplace_back(text.substr(0, text.find_first_of(" \n", closing_quote)));
  }
  return values;
}

Probes::Probes(const Words& known_before) : names_(probe_names()) {
  for (const std::string& name : known_before) std::erase(names_, name);
}

Probes Probes::add(const Words& arguments) {
  const Words before = probe_names();
  Words command = {"kprobe", "add"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  must(command);
  return Probes(before);
}

Probes Probes::define(const Words& definitions) {
  const Words before = probe_names();
  for (const std::string& definition : definitions) poke(kDynamicEvents, definition);
  return Probes(before);
}

Probes::~Probes() {
  for (const std::string& name : names_) remove_probe(name);
}

std::string Probes::events() const {
  std::string list = joined(names_, ',');
  std::ranges::replace(list, '/', ':');
  return list;
}

std::string record_and_print(const std::string& events, const Words& workload) {
  Words command = {"ktrace", "record", "-e", events, "--"};
  command.insert(command.end(), workload.begin(), workload.end());
  must(command);
  return must({"ktrace", "script"}).out;
}

std::string trace(const std::string& spec, const Words& workload) {
  const Probes probes = Probes::add({spec});
  return record_and_print(probes.events(), workload);
}

Tmpfs::Tmpfs(std::string folder, const std::string& options) : folder_(std::move(folder)) {
  ::mkdir(folder_.c_str(), 0755);
  if (::mount("tmpfs", folder_.c_str(), "tmpfs", 0, options.c_str()) != 0) {
    throw base::system_error(errno, "cannot mount " + folder_);
  }
}

Tmpfs::~Tmpfs() {
  ::umount2(folder_.c_str(), MNT_DETACH);
}

Tmpfs hide_debuginfo() {
  return Tmpfs("/usr/lib/debug");
}

}  // namespace tests

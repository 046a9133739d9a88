#include "tests/why/stepper.h"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "tests/support/test.h"

namespace tests {
namespace {

pid_t start_traced(const std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const pid_t child = ::fork();
  if (child == 0) {
    ::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    ::execv(words[0], words.data());
    ::_exit(127);
  }
  return child;
}

/// The signal at which it has stopped, or 0 if it has ended.
int next_stop(pid_t child) {
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

std::uint64_t value_at(const why::ProbePoint& point, pid_t child, const user_regs_struct& now) {
  if (!point.place) return ::ptrace(PTRACE_PEEKDATA, child, now.rsp, nullptr);
  const why::Node& node = point.function->code.nodes[*point.place];
  const std::array by_dwarf_number = {now.rax, now.rdx, now.rcx, now.rbx, now.rsi, now.rdi,
                                      now.rbp, now.rsp, now.r8,  now.r9,  now.r10, now.r11,
                                      now.r12, now.r13, now.r14, now.r15};
  return node.condition ? now.eflags : by_dwarf_number.at(*node.callee_register);
}

}  // namespace

std::vector<why::Hit> step_through(const std::vector<std::string>& command, why::Inquiry& inquiry) {
  const pid_t child = start_traced(command);
  REQUIRE(next_stop(child) == SIGTRAP);
  ::ptrace(PTRACE_CONT, child, nullptr, nullptr);
  REQUIRE(next_stop(child) == SIGSTOP);
  std::vector<why::Hit> hits;
  for (int signal = SIGTRAP; signal != 0; signal = next_stop(child)) {
    user_regs_struct now{};
    ::ptrace(PTRACE_GETREGS, child, nullptr, &now);
    const std::uint64_t address = signal == SIGTRAP ? now.rip : 0;
    for (const why::ProbePoint& point : inquiry.probes().points()) {
      if (point.address == address)
        hits.push_back({&point, 0, now.rsp, value_at(point, child, now), address});
    }
    for (const probe::PlanSite& exit : inquiry.root().taps.at(0).plan.sites) {
      if (exit.address == address) hits.push_back({.stack = now.rsp + 8, .value = now.rax});
    }
    ::ptrace(PTRACE_SINGLESTEP, child, nullptr, long{signal == SIGTRAP ? 0 : signal});
  }
  return hits;
}

}  // namespace tests

// Makes hits that a tracer can easily fail to see.
//
//   unseen workers                     40 processes, eight at a time, call hit() 100 times each
//   unseen hide EVENT_ID COMMAND...    runs COMMAND while a BPF program on that event returns 0
//   unseen refuse-cpu CPU COMMAND...   runs COMMAND, for which that CPU has no events of others
//   unseen lack NUMBER COMMAND...      runs COMMAND as on a kernel without that system call
//   unseen bpf FILE                    loads the BPF program busy, creates FILE, and keeps it busy
//   unseen descend DEPTH               recurses that deep, and there calls hit() once
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kWorkers = 40, kAtOnce = 8, kHits = 100, kBusyLength = 2000 };

static volatile long sink;

__attribute__((noinline, weak)) void hit(long number) {
  sink = number;
}

__attribute__((noinline, weak)) void descend(long depth) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    hit(depth);
  }
  sink = depth;
}

static void workers(void) {
  for (int worker = 0; worker < kWorkers; ++worker) {
    if (fork() == 0) {
      // Sleeps of different lengths make the workers take turns on a CPU.
      for (int i = 0; i < kHits; ++i) {
        hit(i);
        usleep(10 + worker % 7 * 20);
      }
      _exit(0);
    }
    if (worker >= kAtOnce) wait(NULL);
  }
  while (wait(NULL) > 0) continue;
}

// A program of `length` instructions that returns 0.
static int load_program(enum bpf_prog_type type, const char* name, int length) {
  static struct bpf_insn code[kBusyLength];
  // Before Linux 5.11 a program counts against this limit, together with any recorder's rings.
  setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
  for (int i = 0; i < length - 1; ++i) code[i].code = BPF_ALU64 | BPF_MOV | BPF_K;
  code[length - 1].code = BPF_JMP | BPF_EXIT;
  union bpf_attr load;
  memset(&load, 0, sizeof load);
  load.prog_type = type;
  load.insns = (uintptr_t)code;
  load.insn_cnt = length;
  load.license = (uintptr_t) "GPL";
  strcpy(load.prog_name, name);
  const int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  if (program < 0) err(1, "BPF_PROG_LOAD");
  return program;
}

static void hide(long event_id) {
  struct perf_event_attr attr = {
      .type = PERF_TYPE_TRACEPOINT, .size = sizeof attr, .config = event_id};
  const int event = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
  if (ioctl(event, PERF_EVENT_IOC_SET_BPF, load_program(BPF_PROG_TYPE_TRACEPOINT, "hide", 2)) != 0)
    err(1, "cannot attach");
}

// Answers as a hybrid machine does for a CPU of the other kind.
static void refuse_cpu(unsigned cpu) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 5),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 3, 0),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, cpu, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOENT),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) err(1, "seccomp");
}

static void lack_system_call(unsigned number) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) err(1, "seccomp");
}

static void run_bpf(const char* loaded_file) {
  static char packet[64];
  union bpf_attr run;
  memset(&run, 0, sizeof run);
  run.test.prog_fd = load_program(BPF_PROG_TYPE_SOCKET_FILTER, "busy", kBusyLength);
  run.test.data_in = (uintptr_t)packet;
  run.test.data_size_in = sizeof packet;
  run.test.repeat = 10000;
  close(creat(loaded_file, 0666));
  while (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) == 0) continue;
  err(1, "BPF_PROG_TEST_RUN");
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "workers") == 0) {
    workers();
    return 0;
  }
  if (argc == 3 && strcmp(argv[1], "descend") == 0) {
    descend(atol(argv[2]));
    return 0;
  }
  if (argc == 3 && strcmp(argv[1], "bpf") == 0) run_bpf(argv[2]);
  if (argc < 4) errx(2, "bad arguments");
  if (strcmp(argv[1], "hide") == 0) hide(atol(argv[2]));
  if (strcmp(argv[1], "refuse-cpu") == 0) refuse_cpu(atoi(argv[2]));
  if (strcmp(argv[1], "lack") == 0) lack_system_call(atoi(argv[2]));
  execvp(argv[3], argv + 3);
  err(1, "%s", argv[3]);
}

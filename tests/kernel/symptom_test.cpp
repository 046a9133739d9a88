// `ktrace why` from nothing but a command. Each expected condition was read in the kernel's source.
#include <netinet/tcp.h>

#include <cerrno>
#include <regex>

#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/live.h"

namespace tests {
namespace {

struct Symptom {
  std::string name;  // Of the `symptom` workload's case.
  std::string system_call;
  int error = 0;
  std::string function;
  std::string condition;  // A part of its text.
};

bool can_sweep() {
  return kernel_has_option("CONFIG_FPROBE") &&
         exists("/sys/kernel/tracing/available_filter_functions_addrs");
}

Json explain(const Words& flags, const Words& command) {
  const Outcome outcome =
      run(joined(joined({"ktrace", "why", "--format=json"}, flags), joined({"--"}, command)));
  INFO(outcome.err);
  CHECK(outcome.status == 1);
  const std::vector<Json> answers = json_lines(outcome.out);
  REQUIRE(answers.size() == 1);
  return answers[0];
}

void check_answer(const Json& answer, const Symptom& symptom) {
  INFO(answer.dump());
  CHECK(answer.at("syscall") == symptom.system_call);
  CHECK(answer.at("retval") == -symptom.error);
  const Json& place = answer.at("decided_at");
  REQUIRE(place.is_object());
  CHECK(place.at("function") == symptom.function);
  CHECK(answer.at("chain").back() == symptom.function);
  CHECK_THAT(place.at("text").get<std::string>(), Contains(symptom.condition));
}

KERNEL_CASE("why goes from a running process to the line, and to its callee's", "[symptom]") {
  Background failing({"bash", "-c", "while :; do symptom bind 2>/dev/null; sleep 0.2; done"});
  const Outcome outcome =
      must({"ktrace", "why", "bind", "--format=json", "-g", "-p", failing.pid()});
  const Json answer = json_lines(outcome.out).at(0);
  INFO(outcome.err << answer.dump());
  CHECK(answer.at("retval") == -EADDRINUSE);
  // In Linux 5.10 get_port(), which is called through a pointer, returns 1 and no errno.
  CHECK_THAT(answer.at("decided_at").dump(),
             Contains(kernel_is("5.10") ? "get_port(" : "inet_csk_bind_conflict("));
  CHECK(answer.at("because").at("file") == "net/ipv4/inet_connection_sock.c");
  CHECK_THAT(answer.at("stack").at(0).at("symbol").dump(), Contains("bind"));
}

KERNEL_CASE("an errno that is stored in advance is not the answer if it is stored again",
            "[symptom]") {
  const Json answer = explain({"--rerun"}, {"symptom", "accept"});
  check_answer(answer, {"accept", "accept", EINVAL, "inet_csk_accept", "!= TCP_LISTEN"});
  CHECK(answer.at("values").at("sk->sk_state") == TCP_CLOSE);
}

KERNEL_CASE("why runs a command once unless it may run it again", "[symptom]") {
  SKIP_IF(can_sweep(), "the other kernels check this without probing every function");
  const Json once = explain({}, {"sh", "-c", "echo >>runs; exec symptom signal"});
  CHECK(base::read_file("runs") == "\n");
  CHECK(once.at("syscall") == "kill");
  CHECK(once.at("decided_at").is_null());

  const Outcome gone = run(
      {"ktrace", "why", "--rerun", "--", "sh", "-c", "[ -e ran ] || { : >ran; symptom signal; }"});
  CHECK(gone.status == 1);
  CHECK_THAT(gone.err, Contains("the failure did not come back"));
  CHECK_THAT(must({"ktrace", "why", "--", "seek", "-f", "1", "1"}).err, !Contains("*"));
  CHECK_THAT(must({"ktrace", "why", "swapoff", "--", "true"}).err,
             Contains("swapoff was never called"));
}

KERNEL_CASE("each run of a command has the caller's priority, limits and signals", "[symptom]") {
  const std::string note = "echo $(nice; ulimit -n; grep '^Sig[BI]' /proc/self/status) >>seen";
  must({"sh", "-c",
        R"(ulimit -Sn 300; sh -c "$0"; ktrace why do_sys_openat2 --rerun -- sh -c "$0")",
        note + "; cat /nosuch; :"});
  const std::string seen = base::read_file("seen");
  const std::vector<std::string_view> runs = base::lines(seen);
  REQUIRE(runs.size() >= 3);
  for (const std::string_view each : runs) CHECK(each == runs.front());
}

KERNEL_CASE("with BTF alone, why gives the chain or says what it lacks", "[.symptoms][btf]") {
  allow_kernel_message("nr_inodes");
  const Tmpfs hidden = hide_debuginfo();
  if (!can_sweep()) {
    CHECK_THAT(run({"ktrace", "why", "--", "symptom", "option"}).err, Contains("its debuginfo"));
    return;
  }
  const Json answer = explain({}, {"symptom", "option"});
  CHECK(answer.at("decided_at").is_null());
  CHECK(answer.at("chain").back() == "shmem_parse_one");
}

KERNEL_CASE("why finds the line of the hardest symptoms, on any kernel", "[.symptoms][hard]") {
  SKIP_IF(kernel_is("5.10"), "it lacks several of these checks");
  const auto [command, file, condition] = GENERATE(table<Words, std::string, std::string>({
      {{"symptom", "overlay"}, "fs/overlayfs/super.c", "ovl_workdir_ok"},
      {{"symptom", "option"}, "mm/shmem.c", "rest"},
      {{"symptom", "direct"}, "fs/iomap/direct-io.c|lib/iov_iter.c", "align"},
      {{"symptom", "clone"}, "kernel/fork.c", "CLONE_NEWUSER ?\\| ?CLONE_FS"},
      {{"symptom", "remap"}, "mm/mremap.c", "old_len > vma->vm_end - addr"},
      {{"symptom", "frequency"}, "kernel/events/core.c", "sample_freq >"},
      {{"symptom", "ring"}, "kernel/bpf/ringbuf.c", "is_power_of_2"},
      {{"symptom", "queue"}, "io_uring/io_uring.c", "DEFER_TASKRUN|SINGLE_ISSUER"},
      {{"symptom", "bind"}, "net/ipv4/inet_connection_sock.c", "inet_csk_bind_conflict"},
      {{"symptom", "advise"}, "mm/madvise.c", "vma_is_anonymous"},
      {{"symptom", "counter"}, "fs/eventfd.c", "ULLONG_MAX"},
      {{"symptom", "swap"}, "mm/swapfile.c", "read_folio"},
      {{"env", "LANG=C.UTF-8", "cat", "/nosuch"}, "fs/namei.c", "inode|d_is_negative|d_flags"},
      {{"symptom", "route"}, "net/ipv4/fib_trie.c", "IS_TRIE"},
  }));
  CAPTURE(command);
  SKIP_IF(kIsArm64 && command.back() == "advise",
          "there the search is cut, so the line is only a candidate");
  for (const char* refusal : {"nr_inodes", "overlayfs"}) allow_kernel_message(refusal);
  const bool needs_disk = command.back() == "direct";
  if (needs_disk) {
    allow_kernel_message("supports timestamps until 2038");
    must({"sh", "-ec",
          "modprobe loop; truncate -s 8M image; busybox mke2fs -F image; mkdir disk;"
          "mount -t ext4 -o loop image disk"});
  }
  const Json answer =
      explain({"--rerun"}, needs_disk ? joined({"env", "-C", "disk"}, command) : command);
  if (needs_disk) must({"umount", "disk"});
  INFO(answer.dump());
  const Json& place = answer.at("decided_at");
  REQUIRE(place.is_object());
  CHECK(std::regex_search(place.at("file").get<std::string>(), std::regex(file)));
  CHECK(std::regex_search(place.at("text").get<std::string>(), std::regex(condition)));
}

KERNEL_CASE("a test that the compiler has skipped is not mistaken for the one before it",
            "[.symptoms]") {
  SKIP_IF(!kernel_is("6.12"), "the conditions are those of Linux 6.12");
  const Json answer = explain({"--rerun"}, {"symptom", "peek"});
  const Json& place = answer.at("decided_at");
  CHECK(answer.at("chain").back() == "__get_user_pages");
  CHECK_THAT((place.is_null() ? answer.at("candidates") : place).dump(), Contains("if (!vma) {"));
}

KERNEL_CASE("why finds the line of each symptom", "[.symptoms]") {
  SKIP_IF(!kernel_is("6.12"), "the conditions are those of Linux 6.12");
  const Symptom symptom = GENERATE(values<Symptom>({
      {"option", "mount", EINVAL, "shmem_parse_one", "*rest"},
      {"rename", "rename", EINVAL, "do_renameat2", "== trap"},
      {"link", "link", EXDEV, "do_linkat", "new_path.mnt"},
      {"rmdir", "rmdir", ENOTEMPTY, "shmem_rmdir", "simple_empty"},
      {"open-folder", "openat", EISDIR, "may_open", "MAY_WRITE"},
      {"exclusive", "openat", EEXIST, "do_open", "O_EXCL"},
      {"loop", "openat", ELOOP, "reserve_stack", "MAXSYMLINKS"},
      {"truncate", "ftruncate", EINVAL, "do_ftruncate", "FMODE_WRITE"},
      {"epoll", "epoll_ctl", EPERM, "do_epoll_ctl", "file_can_poll"},
      {"sealed", "write", EPERM, "shmem_write_begin", "F_SEAL_WRITE"},
      {"pipe", "fcntl", EBUSY, "pipe_resize_ring", "nr_slots < n"},
      {"unix", "connect", ECONNREFUSED, "unix_find_bsd", "S_ISSOCK"},
      {"bind", "bind", EADDRINUSE, "inet_csk_get_port", "inet_csk_bind_conflict"},
      {"bind-udp", "bind", EADDRINUSE, "udp_lib_get_port", "udp_lib_lport_inuse("},
      {"datagram", "sendto", EMSGSIZE, "udp_sendmsg", "len > 0xFFFF"},
      {"segment", "setsockopt", EINVAL, "tcp_sock_set_maxseg", "TCP_MIN_MSS"},
      {"advise", "madvise", EINVAL, "madvise_free_single_vma", "vma_is_anonymous"},
      {"overlap", "mmap", EEXIST, "do_mmap", "find_vma_intersection"},
      {"protect", "mprotect", EACCES, "do_mprotect_pkey", "VM_ACCESS_FLAGS"},
      {"priority", "sched_setscheduler", EINVAL, "__sched_setscheduler", "MAX_RT_PRIO"},
      {"deadline", "sched_setattr", EINVAL, "__sched_setscheduler", "__checkparam_dl"},
      {"limit", "prlimit64", EINVAL, "do_prlimit", "rlim_cur > new_rlim->rlim_max"},
      {"signal", "kill", EINVAL, "check_kill_permission", "valid_signal"},
      {"clone", "clone3", EINVAL, "copy_process", "CLONE_NEWUSER|CLONE_FS"},
      {"ring", "bpf", EINVAL, "ringbuf_map_alloc", "is_power_of_2"},
      {"frequency", "perf_event_open", EINVAL, "__do_sys_perf_event_open", "sample_freq"},
      {"mtu", "ioctl", EINVAL, "dev_validate_mtu", "new_mtu < 0"},
      {"tun-write", "write", EBADFD, "tun_chr_write_iter", "!tun"},
      {"tun", "ioctl", EINVAL, "tun_set_iff", "IFF_TAP"},
      {"busy", "umount2", EBUSY, "do_umount", "propagate_mount_busy"},
      {"listen", "listen", EOPNOTSUPP, "sock_no_listen", "return -EOPNOTSUPP"},
      {"refused", "connect", ECONNREFUSED, "tcp_reset", "switch (sk->sk_state)"},
      {"unreachable", "connect", ENETUNREACH, "fib_table_lookup", "IS_TRIE"},
      {"route", "sendto", ENETUNREACH, "fib_table_lookup", "IS_TRIE"},
      {"shutdown", "shutdown", ENOTCONN, "inet_shutdown", "switch (sk->sk_state)"},
      {"remap", "mremap", EFAULT, "vma_to_resize", "old_len > vma->vm_end - addr"},
      {"lock", "mlock", ENOMEM, "apply_vma_lock_flags", "!vma"},
      {"lock-limit", "mlock", ENOMEM, "do_mlock", "locked <= lock_limit"},
      {"full-pipe", "write", EAGAIN, "pipe_write", "O_NONBLOCK"},
      {"tunable", "write", EINVAL, "do_proc_dointvec_minmax_conv", "param->max"},
      {"wait", "wait4", ECHILD, "__do_wait", "notask_error = -ECHILD"},
      {"sync", "msync", ENOMEM, "__do_sys_msync", "start >= end"},
      {"affinity", "sched_setaffinity", EINVAL, "__set_cpus_allowed_ptr_locked", "dest_cpu"},
      {"timer", "timerfd_create", EINVAL, "__do_sys_timerfd_create", "clockid != CLOCK_MONOTONIC"},
      {"pointer", "ioctl", EFAULT, "sock_ioctl_out", "put_user(karg"},
      {"unload", "delete_module", ENOENT, "__do_sys_delete_module", "!mod"},
      {"unload-busy", "delete_module", EAGAIN, "try_stop_module", "forced"},
      {"load", "init_module", ENOEXEC, "elf_validity_ehdr", "ELFMAG"},
  }));
  CAPTURE(symptom.name);
  for (const char* refusal : {"nr_inodes", "overlayfs", "mtu less than", "Invalid ELF"})
    allow_kernel_message(refusal);
  must({"modprobe", "tun"});
  check_answer(explain({"--rerun"}, {"symptom", symptom.name}), symptom);
  must({"rmmod", "tun"});
}

}  // namespace
}  // namespace tests

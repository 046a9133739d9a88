// `ktrace why`. Each expected condition was read in the source of each kernel.
#include <fmt/core.h>

#include <cerrno>
#include <filesystem>

#include "base/file.h"
#include "tests/kernel/live.h"
#include "tests/support/fixtures.h"

namespace tests {
namespace {

struct Expected {
  std::string job;  // Of the `fail` workload.
  int error = 0;
  std::string function;
  std::string condition;  // A part of its text.
};

/// For what the source of Linux 5.10 says otherwise.
std::string on_old(const char* old, const char* otherwise) {
  return kernel_is("5.10") ? old : otherwise;
}

/// The same for the kernels after 6.12.
std::string on_new(const char* later, const char* otherwise) {
  return kernel_is("5.10") || kernel_is("6.1") || kernel_is("6.12") ? otherwise : later;
}

/// On arm64 the function is inlined into its system call.
std::string seek_function() {
  return first_symbol({"ksys_lseek", system_call("lseek")});
}

std::vector<Json> why(const Words& arguments, const Words& jobs) {
  const Words command = joined({"ktrace", "why", "--format=json"}, arguments);
  return json_lines(must(joined(joined(command, {"--", "fail"}), jobs)).out);
}

std::string source_line(const Json& place) {
  const std::string tree = std::filesystem::directory_iterator("/usr/src")->path();
  const std::string source = base::read_file(tree + '/' + place.at("file").get<std::string>());
  return std::string(base::trim(base::lines(source).at(place.at("line").get<std::size_t>() - 1)));
}

void check_why(const Words& arguments, const std::vector<Expected>& failures) {
  Words jobs;
  for (const Expected& each : failures) jobs.push_back(each.job);
  const std::vector<Json> answers = why(arguments, jobs);
  REQUIRE(answers.size() == failures.size());
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const Expected& expected = failures[index];
    INFO(expected.job << ": " << answers[index].dump());
    CHECK(answers[index].at("retval") == -expected.error);
    const Json& place = answers[index].at("decided_at");
    REQUIRE(place.is_object());
    CHECK(place.at("function") == expected.function);
    CHECK_THAT(source_line(place), Contains(expected.condition));
    CHECK_THAT(place.at("text").get<std::string>(), Contains(expected.condition));
    CHECK_FALSE(answers[index].at("path").empty());
  }
}

/// For an answer that is certain on Debian 12's own kernels, and may have candidates on others.
void check_all_places(const Json& answer, int error, const std::string& line) {
  INFO(answer.dump());
  CHECK(answer.at("retval") == -error);
  if (kernel_is("6.1") || kernel_is("6.12")) REQUIRE(answer.at("decided_at").is_object());
  const Json places = answer.value("candidates", Json::array({answer.at("decided_at")}));
  CHECK_FALSE(places.empty());
  for (const Json& place : places) CHECK(source_line(place) == line);
}

KERNEL_CASE("why names the line that refused a file call", "[why]") {
  check_why({seek_function()},
            {{"whence", EINVAL, "ksys_lseek", "whence <= SEEK_MAX"},
             {"seek-closed", EBADF, "ksys_lseek", on_new("fd_empty(f)", "if (!f")},
             {"seek-pipe", ESPIPE, "vfs_llseek", on_old("return fn(", "FMODE_LSEEK")}});
  // On arm64 one branch, after a conditional comparison, stands for both conditions.
  if (!kIsArm64)
    check_why({"ksys_dup3"}, {{"dup-same", EINVAL, "ksys_dup3", "oldfd == newfd"},
                              {"dup-flags", EINVAL, "ksys_dup3", "flags & ~O_CLOEXEC"}});
  check_why({"vfs_fallocate"}, {{"allocate-nothing", EINVAL, "vfs_fallocate", "len <= 0"},
                                {"allocate-read-only", EBADF, "vfs_fallocate", "FMODE_WRITE"}});
}

KERNEL_CASE("why names the line that refused a socket call", "[why]") {
  const std::string set_option = first_symbol({"do_tcp_setsockopt", "tcp_setsockopt"});
  const std::string set_segment =
      kernel_has_symbol("tcp_sock_set_maxseg") ? "tcp_sock_set_maxseg" : "do_tcp_setsockopt";
  check_why({set_option}, {{"maxseg", EINVAL, set_segment, "val < TCP_MIN_MSS"},
                           {"short-option", EINVAL, "do_tcp_setsockopt", "optlen < sizeof(int)"},
                           {"thin-timeouts", EINVAL, "do_tcp_setsockopt", "val < 0 || val > 1"}});
  // Where the compiler has merged two of the function's switches, both are candidates.
  check_all_places(why({set_option}, {"unknown-option"}).at(0), ENOPROTOOPT, "switch (optname) {");
  check_why({"__inet_bind"},
            {{"bind-family", EAFNOSUPPORT, "__inet_bind", "sin_family != AF_UNSPEC"},
             {"bind-foreign", EADDRNOTAVAIL, "__inet_bind",
              on_old("inet_can_nonlocal_bind", "inet_addr_valid_or_nonlocal")}});
}

KERNEL_CASE("why names the line that refused a mount or a mapping", "[why]") {
  check_why({"path_mount"}, {{"mount-type", ENODEV, "do_new_mount", "if (!type)"},
                             {"mount-untyped", EINVAL, "do_new_mount", "if (!fstype)"},
                             {"mount-internal", EINVAL, "path_mount", "flags & MS_NOUSER"}});
  check_why({"do_mmap"}, {{"map-nothing", EINVAL, "do_mmap", "if (!len)"},
                          {"map-taken", EEXIST, "do_mmap",
                           on_old("vma->vm_start < addr + len", "find_vma_intersection")},
                          {"map-read-only", EACCES, "do_mmap", "FMODE_WRITE"}});
}

KERNEL_CASE("why is not misled by cleanup, nor by a test that was made early", "[why]") {
  const std::string control = first_symbol({"do_epoll_ctl_file", "do_epoll_ctl"});
  check_why({control}, {{"poll-twice", EEXIST, control, "if (!epi)"}});
  check_why({"__inet_stream_connect", "--errno=EINPROGRESS"},
            {{"connect-later", EINPROGRESS, "__inet_stream_connect", "if (!timeo ||"}});
  // gcc 10 makes a table of this switch, and gives its load the line of another condition.
  check_all_places(why({first_symbol({"do_rmdir", "filename_rmdir"})}, {"remove-dot"}).at(0),
                   EINVAL, "switch (type) {");
}

KERNEL_CASE("why looks into callees and modules", "[why]") {
  const Json outside = why({seek_function()}, {"seek-negative"}).at(0);
  CHECK(outside.at("reason") == "callee");
  CHECK(outside.at("callee") == "shmem_file_llseek");
  check_why(
      {seek_function(), "--into=shmem_file_llseek", "--depth=2"},
      {{"seek-negative", EINVAL,
        kernel_is("5.10") || kernel_is("6.1") ? "vfs_setpos" : "vfs_setpos_cookie", "offset < 0"}});
  must({"modprobe", "tun"});
  check_why({"tun:tun_chr_write_iter"},
            {{"tun-unattached", EBADFD, "tun_chr_write_iter", "if (!tun)"}});
  must({"rmmod", "tun"});
}

KERNEL_CASE("why gives candidates where the kernel allows no probes", "[why]") {
  SKIP_IF(kIsArm64, "its system calls have ftrace sites, and take probes");
  const Json answer = why({system_call("msync")}, {"sync-unaligned"}).at(0);
  CHECK(answer.at("decided_at").is_null());
  CHECK_THAT(answer.at("doubt").dump(), Contains("allows no probes"));
  CHECK_THAT(answer.at("candidates").dump(), Contains("if (offset_in_page(start))"));
}

KERNEL_CASE("why names no line for a call during which events were lost", "[why]") {
  Background asker({"ktrace", "why", "do_nanosleep", "--mmap-pages=1", "--count=1"});
  asker.await_message("following");
  Background sleeper({"sleep", "600"});
  sleeper.await_sleep();
  asker.send(SIGSTOP);
  must({"sleepers", "100", "1"});
  asker.send(SIGCONT);
  must({"sleep", "0.5"});  // It has no way to say that its rings have room again.
  sleeper.finish(SIGTERM);
  CHECK_THAT(asker.finish().out, Contains("no line is certain: events were lost") &&
                                     Contains("candidate kernel/time/hrtimer.c"));
}

KERNEL_CASE("why groups a program's equal failures", "[why]") {
  const Outcome outcome = must(
      in_app({"why", "reserve", "--depth=1"}, {"reserve", "-1", "3", "5", "8", "64", "8000000"}));
  CHECK(outcome.out.starts_with("reserve returned -22 (EINVAL) in 2 calls"));
  CHECK_THAT(outcome.out, Contains("in check_alignment\n      if (size % 8 != 0)") &&
                              Contains("in reserve\n      if (size < 0)") &&
                              Contains("in reserve\n      if (size == 64)") &&
                              Contains("in take_pages\n      if (pages > 100)"));
  CHECK_THAT(outcome.err, Contains("5 of 6 calls failed"));
}

KERNEL_CASE("why lets an exception pass through the function", "[why]") {
  const Outcome outcome =
      must({"ktrace", "why", "admit", "-x", fixture("throws"), "--", fixture("throws")});
  CHECK_THAT(outcome.out, Contains("caught\n") && Contains("in admit\n      if (size < 0)") &&
                              Contains("in admit\n      if (size > 100)"));
  CHECK_THAT(outcome.err, Contains("2 of 2 calls failed"));
}

KERNEL_CASE("why says what it lacks without debuginfo", "[why]") {
  const Tmpfs hidden = hide_debuginfo();
  const Outcome outcome = run({"ktrace", "why", "vfs_fallocate", "--", "true"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("needs debuginfo"));
}

}  // namespace
}  // namespace tests

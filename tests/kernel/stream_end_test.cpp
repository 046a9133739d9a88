// How a capture ends when its output does not: stuck and closed pipes, kills, rival recorders.
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/kernel/live.h"
#include "tests/kernel/recorded.h"

namespace tests {
namespace {

/// A named pipe that is open, and never read.
class StuckPipe {
 public:
  StuckPipe() {
    REQUIRE(::mkfifo("stuck", S_IRUSR | S_IWUSR) == 0);
    reader_ = base::open_file("stuck", O_RDWR | O_NONBLOCK);
  }

  void await_full() const {
    const auto is_full = [&] {
      pollfd room{.fd = reader_.get(), .events = POLLOUT};
      return ::poll(&room, 1, 0) == 0;
    };
    await(is_full, "the pipe to fill");
  }

 private:
  base::Fd reader_;
};

KERNEL_CASE("a duration ends a watch whose output nobody reads", "[ending]") {
  const StuckPipe pipe;
  Background watch(
      {"sh", "-c", "exec ktrace watch -x app weigh -d 1s -- app count 100000000 >stuck 2>&1"});
  CHECK(watch.finish().status == 1);
  await_no_probes();
}

KERNEL_CASE("a signal ends a recorder whose stream nobody reads", "[ending]") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP);
  ::unlink("stuck");
  const StuckPipe pipe;
  Background recorder(record_seeks({"-o", "stuck", "seek", "-h", "5000"}));
  pipe.await_full();
  const Outcome outcome = recorder.finish(signal);
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("nothing has read it") && Contains("cut short"));
}

KERNEL_CASE("a closed pipe fails the recorder, and its reader is warned", "[ending]") {
  const Outcome outcome =
      must_shell(fmt::format("{{ ktrace record -e {} -o - seek -h 5000 || echo status $? >&2; }} | "
                             "head -c 100000 >cut.data",
                             kSeek));
  CHECK_THAT(outcome.err, Contains("the stream is cut short") && Contains("status 1"));
  CHECK_THAT(Recorded("cut.data").warnings, Contains("cut short"));
}

KERNEL_CASE("a stream whose recorder was killed is told from a whole one", "[ending]") {
  const std::string record =
      fmt::format("exec ktrace record -e {} --filter 'fd == 99' -o - ", kSeek);
  must_shell(record + "seek 3 >whole.data");
  CHECK(Recorded("whole.data").warnings.empty());
  CHECK(offsets_by_perf("whole.data") == sequence(0, 3));

  Background killed({"sh", "-c", record + "-a >killed.data"});
  killed.await_message("recording until");
  must({"seek", "3"});
  await([] { return Recorded("killed.data").offsets.size() == 3; }, "the samples");
  killed.finish(SIGKILL);
  CHECK_THAT(Recorded("killed.data").warnings, Contains("is unfinished"));
}

KERNEL_CASE("-A refuses a file that another recorder is writing", "[ending]") {
  must(record_seeks({"-N", "seek", "2"}));
  Background first(record_seeks({"-AN", "seek", "-w", "go", "-f", "2", "3"}));
  await_file("go.ready");
  const Outcome second = run(record_seeks({"-AN", "seek", "-f", "100", "1"}));
  CHECK(second.status == 1);
  CHECK_THAT(second.err, Contains("another process is writing perf.data"));
  touch("go");
  CHECK(first.finish().status == 0);
  CHECK(Recorded().offsets == sequence(0, 5));
}

}  // namespace
}  // namespace tests

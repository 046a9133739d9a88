// What `ktrace record` writes, and what is left of it when things go wrong.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "tests/kernel/recorded.h"

namespace tests {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRecording = "recording until";

/// perf.data.DATE, oldest first.
Words dated_files() {
  Words names;
  for (const auto& entry : fs::directory_iterator(".")) {
    const std::string name = entry.path().filename();
    if (name.starts_with("perf.data.2")) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

/// Checks that a damaged file has the workload's first samples, and that inject mends it.
void check_salvage(const std::string& path, std::size_t count) {
  const Recorded recorded(path);
  CHECK(recorded.has_formats);
  CHECK_FALSE(recorded.warnings.empty());
  CHECK((recorded.offsets == sequence(0, count)));
  must({"ktrace", "inject", "-i", path, "-o", "whole.data"});
  CHECK(Recorded("whole.data").warnings.empty());
  CHECK((offsets_by_perf("whole.data") == sequence(0, count)));
}

/// Counts whole samples by their bytes alone: the descriptor 99, the offset, and SEEK_SET.
std::size_t whole_samples(const std::string& path) {
  constexpr std::size_t kPadding = 4;
  const std::string bytes = base::read_file(path);
  std::size_t count = 0;
  for (std::size_t at = 0;; ++count) {
    const std::array<std::uint64_t, 3> fields = {99, count, 0};
    at = bytes.find(std::string_view(reinterpret_cast<const char*>(&fields), sizeof fields), at);
    if (at == std::string::npos || at + sizeof fields + kPadding > bytes.size()) return count;
  }
}

KERNEL_CASE("SIGINT, SIGTERM and SIGHUP finish the file and end the command", "[record]") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP);
  fs::remove("done");
  Background recorder(record_seeks({"seek", "-d", "done", "-h", "50000"}));
  await_file("done");
  CHECK(recorder.finish(signal).status == 0);
  const Recorded recorded;
  CHECK(recorded.warnings.empty());
  CHECK((recorded.offsets == sequence(0, 50000)));
}

KERNEL_CASE("a killed recorder leaves every sample", "[record]") {
  const Words compression = GENERATE(Words{}, Words{"-z"});
  Background recorder(record_seeks(compression));
  recorder.await_message(kRecording);
  // A file that an overlay has copied up is mapped under another inode number, so it gets no id.
  must_shell("cp $(command -v seek) seeker && ./seeker 5000");
  await([] { return Recorded().offsets.size() == 5000; }, "the rings to be drained");
  // So short a program may run wholly between the draining of the maps and that of the samples.
  await(
      [] {
        return run({"ktrace", "buildid-list"}).out.find("/seeker") != std::string::npos;
      },
      "its build-id");
  recorder.finish(SIGKILL);
  check_salvage("perf.data", 5000);
  CHECK_THAT(must({"ktrace", "buildid-list"}).out, Contains("/seeker"));
}

KERNEL_CASE("a full disk is an error, and every whole sample is read", "[record]") {
  const Tmpfs disk("small", "size=256k");
  const Outcome outcome = run(record_seeks({"-o", "small/perf.data", "seek", "-c", "1", "50000"}));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("No space left") && Contains("ktrace inject"));
  CHECK(whole_samples("small/perf.data") > 2000);
  check_salvage("small/perf.data", whole_samples("small/perf.data"));
}

KERNEL_CASE("a finished file that is cut keeps its formats and its whole samples", "[record]") {
  must(record_seeks({"seek", "-c", "1", "1000"}));
  fs::resize_file("perf.data", fs::file_size("perf.data") - 2000);
  CHECK(Recorded().has_formats);
  CHECK((Recorded().offsets == sequence(0, 1000)));
  fs::resize_file("perf.data", 60001);
  CHECK(whole_samples("perf.data") > 400);
  check_salvage("perf.data", whole_samples("perf.data"));
}

KERNEL_CASE("recorded plus lost is what happened, to a starved recorder too", "[record]") {
  Background recorder(record_seeks({"-m", "1"}));
  recorder.await_message(kRecording);
  must({"seek", "-t", "2", "25000"});
  recorder.send(SIGSTOP);
  must({"seek", "50000"});  // These losses are the last, so the kernel writes no LOST for them.
  recorder.send(SIGINT);
  const Outcome outcome = recorder.finish(SIGCONT);
  const Recorded recorded;
  CHECK(recorded.lost > 49000);
  CHECK(recorded.offsets.size() + recorded.lost == 100000);
  CHECK_THAT(outcome.err, Contains(fmt::format("recorded {} samples", recorded.offsets.size())) &&
                              Contains(fmt::format("lost {}; use larger rings", recorded.lost)));
}

KERNEL_CASE("perf reads our streams and our compressed files", "[record]") {
  const std::string record = fmt::format("ktrace record -e {} ", kSeek);
  const std::string text =
      must_shell(record +
                 "-o - sh -c 'echo noise; exec seek -f 16 2' | tee pipe.data | perf script -i -")
          .out;
  CHECK_THAT(text, Contains("offset: 0x00000010") && Contains("offset: 0x00000011"));
  CHECK(Recorded("pipe.data").offsets == sequence(16, 2));

  must(record_seeks({"--compression-level=3", "seek", "10000"}));
  CHECK(fs::file_size("perf.data") < 10000 * 96 / 4);
  CHECK((Recorded().offsets == sequence(0, 10000)));
  CHECK((offsets_by_perf("perf.data") == sequence(0, 10000)));
}

KERNEL_CASE("-A continues a recording of the same events only", "[record]") {
  must(record_seeks({"-A", "-z", "seek", "3"}));
  must(record_seeks({"-A", "seek", "-f", "3", "4"}));
  CHECK(Recorded().offsets == sequence(0, 7));
  CHECK_THAT(run(record_seeks({"-A", "-g", "seek", "1"})).err, Contains("other events or options"));
  CHECK(offsets_by_perf("perf.data") == sequence(0, 7));
  CHECK_FALSE(exists("perf.data.old"));
}

KERNEL_CASE("a flight recorder writes the last events on SIGUSR2 and at its end", "[record]") {
  constexpr std::size_t kFit = 2 * 4096 / 104;  // A sample of this event takes 104 bytes.
  Background recorder(record_seeks({"--overwrite", "-m", "2"}));
  recorder.await_message(kRecording);
  must({"seek", "-c", "1", "1000"});
  CHECK(Recorded().offsets.empty());
  recorder.send(SIGUSR2);
  recorder.await_message("dumped to perf.data");
  CHECK(Recorded().offsets == sequence(1000 - kFit, kFit));
  must({"seek", "-c", "1", "-f", "1000", "5"});
  CHECK_THAT(recorder.finish(SIGINT).err, Contains("overwritten"));
  CHECK(offsets_by_perf("perf.data") == sequence(1000 - kFit, kFit + 5));
}

KERNEL_CASE("switched files hold each sample once, and each names its threads", "[record]") {
  Background recorder(record_seeks({"--switch-output", "sh", "-c", "seek 3; seek -w go -f 3 4"}));
  await_file("go.ready");
  recorder.send(SIGUSR2);
  recorder.await_message("dumped to perf.data.2");
  touch("go");
  CHECK(recorder.finish().status == 0);
  const Words files = dated_files();
  REQUIRE(files.size() == 2);
  CHECK(Recorded(files[0]).offsets == sequence(0, 3));
  CHECK(Recorded(files[1]).offsets == sequence(3, 4));
  CHECK_THAT(must({"perf", "script", "-i", files[1]}).out, Contains(" seek "));
  CHECK_FALSE(exists("perf.data"));
}

KERNEL_CASE("files switch by size or time, and only the last are kept", "[record]") {
  const std::string when = GENERATE("64K", "1ms");
  for (const std::string& name : dated_files()) fs::remove(name);
  // A file ends only after a drain, and a quick machine would need few of those.
  const std::string seeks = "for n in 0 15000 30000 45000; do sleep 0.3; seek -f $n 15000; done";
  const Outcome outcome =
      must(record_seeks({"--switch-output=" + when, "--switch-max-files", "2", "sh", "-c", seeks}));
  CHECK(base::lines(outcome.err).size() > 2);
  const Words files = dated_files();
  REQUIRE(files.size() == 2);
  Offsets offsets = Recorded(files[0]).offsets;
  std::ranges::copy(Recorded(files[1]).offsets, std::back_inserter(offsets));
  REQUIRE_FALSE(offsets.empty());
  CHECK((offsets == sequence(60000 - std::ssize(offsets), offsets.size())));
}

KERNEL_CASE("--max-size bounds the file and ends the recording", "[record]") {
  const Outcome outcome =
      must(record_seeks({"--max-size", "200K", "seek", "-c", "1", "-h", "50000"}));
  CHECK(fs::file_size("perf.data") <= 200 << 10);
  CHECK(fs::file_size("perf.data") > 190 << 10);
  const Recorded recorded;
  CHECK((recorded.offsets == sequence(0, recorded.offsets.size())));
  CHECK_THAT(outcome.err, Contains("stopped at --max-size") &&
                              Contains(fmt::format("recorded {} ", recorded.offsets.size())));
}

KERNEL_CASE("an archive lets another machine name the symbols of a vanished program", "[record]") {
  must_shell("cp $(command -v seek) app; mkdir elsewhere");
  const std::string id(base::trim(must({"ktrace", "buildid-list", "-i", "app"}).out));
  CHECK_THAT(must({"readelf", "-n", "app"}).out, Contains("Build ID: " + id));
  must(record_seeks({"-N", "-B", "-o", "bare.data", "./app", "1"}));
  CHECK(must({"ktrace", "buildid-list", "-i", "bare.data"}).out.empty());
  must({"ktrace", "inject", "-b", "-i", "bare.data", "-o", "perf.data"});
  const std::string line = fmt::format("{} {}\n", id, fs::canonical("app").string());
  CHECK_THAT(must({"perf", "buildid-list"}).out, Contains(line) && Contains("[kernel.kallsyms]"));

  must_shell(
      "export PERF_BUILDID_DIR=$PWD/cache\n"
      "ktrace record -e syscalls:sys_enter_lseek ./app 1\n"
      "mv app gone\n"
      "ktrace buildid-cache --list >listed\n"
      "ktrace archive\n"
      "ktrace buildid-cache --remove gone --missing perf.data >missing\n"
      "mkdir elsewhere/.debug; tar xf perf.data.tar.bz2 -C elsewhere/.debug");
  CHECK_THAT(base::read_file("listed"), Contains(line));
  CHECK_THAT(base::read_file("missing"), Contains(line) && !Contains("kallsyms"));
  CHECK_THAT(must_shell("HOME=$PWD/elsewhere perf script -F ip,sym").out, Contains("lseek"));
}

}  // namespace
}  // namespace tests

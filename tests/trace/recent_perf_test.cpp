// What perf has learnt to write since the release that Debian 12 has; see recordings/README.md.
#include <fmt/core.h>
#include <linux/perf_event.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/test.h"
#include "tests/trace/recording.h"

namespace tests {
namespace {

constexpr std::uint32_t kCallchainDeferred = 22;
constexpr std::uint64_t kUserDeferred = -std::uint64_t{640};

std::string stored(std::string_view name) {
  return fmt::format("{}/{}", RECORDINGS_FOLDER, name);
}

/// The addresses of the stack in each line of JSON, in hex.
std::vector<Words> stacks_in_json(std::string_view text) {
  constexpr std::string_view kKey = R"({"ip":"0x)";
  std::vector<Words> stacks;
  for (std::string_view line : base::lines(text)) {
    Words& stack = stacks.emplace_back();
    for (std::size_t at = line.find(kKey); at != std::string_view::npos; at = line.find(kKey)) {
      line.remove_prefix(at + kKey.size());
      stack.emplace_back(line.substr(0, line.find('"')));
    }
  }
  return stacks;
}

/// The same of perf's text, in which a frame's line starts with a tab.
std::vector<Words> stacks_in_text(std::string_view text) {
  std::vector<Words> stacks;
  for (const std::string_view line : base::lines(text)) {
    if (line.starts_with(' ')) stacks.emplace_back();
    if (line.starts_with('\t')) stacks.back().emplace_back(base::trim(line));
  }
  return stacks;
}

TEST_CASE("the counts of an inherited event are each thread's own") {
  const Outcome outcome =
      ktrace({"script", "-i", stored("counts.data"), "-F", "tid,time,period", "--ns"});
  CHECK(squeezed(outcome.out) == squeezed(base::read_file(stored("counts.txt"))));
}

TEST_CASE("deferred user stacks are joined as perf joins them") {
  std::vector<Words> ours =
      stacks_in_json(ktrace({"script", "-i", stored("deferred.data"), "--format", "json"}).out);
  std::vector<Words> perfs = stacks_in_text(base::read_file(stored("deferred.txt")));
  // perf prints a sample when its stack comes, and so out of order.
  std::ranges::sort(ours);
  std::ranges::sort(perfs);
  CHECK(perfs.size() > 9);  // Three forks, six calls, and the switches.
  CHECK(ours == perfs);
}

TEST_CASE("samples that wait for their stacks keep their order, and one that gets none is told") {
  Recording recording(GENERATE(std::endian::little, std::endian::big));
  recording.with_deferred_stacks();
  recording.counter();
  const auto sample = [&](std::uint64_t time, int tid, std::uint64_t cookie) {
    recording.sample(
        0, {.time = time, .tid = tid, .stack = {PERF_CONTEXT_KERNEL, time, kUserDeferred, cookie}});
  };
  sample(1, 7, 70);
  sample(2, 8, 80);
  sample(3, 9, 90);
  sample(4, 7, 70);
  recording.sideband(kCallchainDeferred, recording.bytes().u64(80).u64(1).u64(0x88), 8, 5);
  recording.sideband(kCallchainDeferred, recording.bytes().u64(70).u64(2).u64(0x77).u64(0x78), 7,
                     6);
  const Outcome outcome = recording.run({"script", "--format", "json"});
  CHECK(stacks_in_json(outcome.out) ==
        std::vector<Words>{{"1", "77", "78"}, {"2", "88"}, {"3"}, {"4", "77", "78"}});
  CHECK_THAT(outcome.err, Contains("user stack of 1 sample did not come"));
}

TEST_CASE("the buffer of a write has all of its bytes, and is marked where the kernel cut it") {
  const std::string start_of_long(63, '0');
  CHECK_THAT(ktrace({"script", "-i", stored("write.data")}).out,
             Contains(R"(="ab\x00cd")") && Contains("=\"" + start_of_long + "\"...(cut)"));
  const std::string json = ktrace({"script", "-i", stored("write.data"), "--format", "json"}).out;
  CHECK_THAT(json, Contains(R"("__buf_val":"ab\u0000cd"}})") &&
                       Contains(start_of_long + R"("},"cut":["__buf_val"]})") &&
                       Contains(R"("__filename_val":"/dev/null"}})") &&
                       Contains(R"("__name_val":"guest"}})"));
}

TEST_CASE("samples that perf's BPF filter dropped are not lost") {
  constexpr int kDroppedByFilter = 1 << 15;
  Recording recording;
  recording.counter();
  recording.sample(0, {});
  recording.sideband(PERF_RECORD_LOST_SAMPLES, Bytes().u64(900), 7, 2, kDroppedByFilter);
  CHECK_THAT(recording.run({"script"}).err, !Contains("lost"));
  recording.sideband(PERF_RECORD_LOST_SAMPLES, Bytes().u64(3), 7, 3);
  CHECK_THAT(recording.run({"script"}).err, Contains("lost 3 events"));
}

}  // namespace
}  // namespace tests

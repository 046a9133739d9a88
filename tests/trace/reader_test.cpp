#include <fmt/core.h>
#include <zstd.h>

#include <filesystem>
#include <random>

#include "tests/support/test.h"
#include "tests/trace/recording.h"

namespace tests {
namespace {

constexpr std::uint32_t kFinishedRound = 68;
const Words kPrintValues{"script", "-F", "trace"};

int add_event(Recording& recording) {
  return recording.tracepoint("test:event", "int n", R"("%d", REC->n)");
}

void add_samples(Recording& recording, std::initializer_list<int> times) {
  for (const int time : times)
    recording.sample(0, {.time = static_cast<std::uint64_t>(time), .values = {time}});
}

Outcome script_of(const std::string& bytes, Words arguments = kPrintValues) {
  Scratch folder;
  arguments.insert(arguments.end(), {"-i", folder.write("perf.data", bytes)});
  return ktrace(arguments);
}

TEST_CASE("files and pipes of either byte order give the same values") {
  Recording recording(GENERATE(std::endian::little, std::endian::big));
  recording.with_stacks();
  recording.tracepoint("test:event", "s16 a; u64 b; __data_loc char[] s; u8 ip[4]",
                       R"("a=%d b=%llx s=%s", REC->a, REC->b, __get_str(s))");
  recording.tracepoint("test:address", "u8 ip[4]; u16 port", R"("%pI4:%u", REC->ip, REC->port)");
  recording.comm(7, "cat");
  recording.sample(0, {.time = 1'500'000'000,
                       .cpu = 3,
                       .values = {-2, 0x0102030405060708, "text"},
                       .stack = {0x1234}});
  recording.sample(1, {.time = 1'600'000'000, .values = {"\1\2\3\4", 80}});
  const std::string expected =
      "cat     7 [003]     1.500000:   test:event: a=-2 b=102030405060708 s=text\n"
      "\t            1234 [unknown] ([unknown])\n\n"
      "cat     7 [000]     1.600000: test:address: 1.2.3.4:80\n\n";
  CHECK(recording.output({"script"}) == expected);
  CHECK(ktrace({"script", "-i", "-"}, recording.pipe()).out == expected);
  CHECK(ktrace({"script", "-i", "-"}, recording.file()).out == expected);
}

TEST_CASE("samples come in time order across rounds, and unknown records are skipped") {
  Recording recording;
  add_event(recording);
  add_samples(recording, {1, 4, 2, 3});
  recording.record(kFinishedRound, "");
  recording.record(200, "12345678");
  add_samples(recording, {6, 8, 3, 7});
  recording.record(kFinishedRound, "");
  add_samples(recording, {9, 5});
  CHECK(recording.output(kPrintValues) == "1\n2\n3\n3\n4\n5\n6\n7\n8\n9\n");
  CHECK_THAT(ktrace({"report", "--stats", "-i", "-"}, recording.pipe()).out,
             Contains("SAMPLE events:         10") && Contains("UNKNOWN_200 events:          1"));
}

TEST_CASE("a record may straddle compressed records of either form") {
  const bool is_newer = GENERATE(false, true);
  Recording recording;
  add_event(recording);
  add_samples(recording, {1, 2, 3});
  const std::string plain = recording.take_records();
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
  for (const std::string& piece : {packed.substr(0, 21), packed.substr(21)}) {
    recording.record(is_newer ? 83 : 81,
                     is_newer ? Bytes().u64(piece.size()).padded(piece).bytes : piece);
  }
  CHECK(recording.output(kPrintValues) == "1\n2\n3\n");
}

TEST_CASE("the files of a directory recording are merged") {
  Recording recording;
  add_event(recording);
  add_samples(recording, {1, 4});
  recording.folder().write("many/data.0", recording.take_records());
  add_samples(recording, {2, 3});
  recording.folder().write("many/data.1", recording.take_records());
  recording.comm(7, "cat");
  recording.folder().write("many/data", recording.file());
  CHECK(ktrace({"script", "-F", "trace", "-i", recording.folder().path("many")}).out ==
        "1\n2\n3\n4\n");
  std::filesystem::remove(recording.folder().path("many/data.0"));
  const Outcome partial = ktrace({"script", "-F", "trace", "-i", recording.folder().path("many")});
  CHECK(partial.out == "2\n3\n");
  CHECK_THAT(partial.err, Contains("lacks some of its files"));
}

TEST_CASE("a recording that is cut short gives every whole record, with a warning") {
  Recording recording;
  add_event(recording);
  add_samples(recording, {1, 2, 3});
  const Outcome outcome = script_of(recording.pipe().substr(0, recording.pipe().size() - 5));
  CHECK(outcome.out == "1\n2\n");
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, Contains("cut short"));
}

TEST_CASE("damage is an error with its offset, after all that was readable") {
  Recording recording;
  add_event(recording);
  add_samples(recording, {1, 2});
  const std::string good = recording.pipe();
  recording.take_records();
  add_samples(recording, {3});
  const std::string rest = recording.take_records();
  const Outcome sizeless = script_of(good + Bytes().u32(9).u32(0).bytes + rest);
  CHECK(sizeless.out == "1\n2\n");
  CHECK(sizeless.status == 1);
  CHECK_THAT(sizeless.err,
             Contains(fmt::format("perf.data is damaged at offset {:#x}", good.size())));
  const Outcome hollow = script_of(good + Bytes().u32(9).u16(0).u16(16).u64(100).bytes + rest);
  CHECK(hollow.out == "1\n2\n3\n");
  CHECK(hollow.status == 1);
}

TEST_CASE("a file that is no recording says so") {
  CHECK_THAT(script_of("#!/bin/sh\necho hello there\n").err, Contains("not a perf.data recording"));
  CHECK_THAT(script_of("").err, Contains("is empty"));
  CHECK_THAT(ktrace({"script", "-i", "/nonexistent"}).err, Contains("ktrace record"));
}

TEST_CASE("no changed byte crashes the reader") {
  Recording recording;
  recording.with_stacks();
  recording.tracepoint(
      "test:event", "int n; __data_loc char[] s",
      R"x("%s %s %d", __get_str(s), __print_flags(REC->n, "|", {1, "A"}), REC->n / (8 >> 1))x");
  recording.kernel({"f"});
  recording.comm(7, "cat");
  recording.sample(0, {.values = {1, "text"}, .stack = recording.stack({"f"})});
  std::mt19937 random(4);
  for (int round = 0; round < 200; ++round) {
    std::string bytes = round % 2 == 0 ? recording.file() : recording.pipe();
    for (int count = 0; count < 3; ++count)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    CAPTURE(round);
    REQUIRE(script_of(bytes, {"script"}).status <= 1);
  }
}

TEST_CASE("a zstd bomb is refused") {
  Recording recording;
  add_event(recording);
  add_samples(recording, {1});
  // A frame of blocks that each repeat the byte 8 for 128 KB, which reads as unknown records.
  Bytes bomb = Bytes().u32(ZSTD_MAGICNUMBER).u16(0x3800);
  for (int block = 0; block < 16'000; ++block) bomb.number(128 << 13 | 2, 3).number(8, 1);
  recording.record(81, bomb.bytes);
  const Outcome outcome = recording.run(kPrintValues);
  CHECK(outcome.out == "1\n");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Contains("unpack to over 4096 times their size"));
}

TEST_CASE("no size in the header is believed") {
  Recording recording;
  add_event(recording);
  add_samples(recording, {1});
  const std::size_t offset = GENERATE(range(16, 56, 8));  // attr_size, then attrs and data.
  const std::string bytes = recording.file().replace(offset, 8, Bytes().u64(5ULL << 40).bytes);
  const Outcome outcome =
      run_capped({KTRACE, "script", "-i", recording.folder().write("huge.data", bytes)}, {}, 200);
  CAPTURE(offset);
  CHECK(outcome.status <= 1);
  CHECK_THAT(outcome.err,
             Contains("huge.data is damaged at offset") || Contains("huge.data is cut short"));
}

TEST_CASE("a long recording reads the same from a file as through a pipe") {
  Recording recording;
  add_event(recording);
  std::string expected;
  // Several times what is mapped at once, and what `script` may read ahead of its output.
  for (int time = 1; time <= 200'000; ++time) {
    add_samples(recording, {time});
    expected += std::to_string(time) + '\n';
  }
  CHECK(recording.output(kPrintValues) == expected);
  const std::string path = recording.folder().write("pipe.data", recording.pipe());
  CHECK(run({"sh", "-c", R"(cat "$1" | "$0" script -F trace -i -)", KTRACE, path}).out == expected);
  // The reader is held up by its full pipe until the file has been emptied.
  const Outcome emptied =
      run({"sh", "-c", R"("$0" script -i "$1" | { read -r line; : >"$1"; cat; })", KTRACE, path});
  CHECK_THAT(emptied.err, Contains("a file shrank"));
}

}  // namespace
}  // namespace tests

// The parts of recording that need no kernel. The kernel suite has the rest.
#include <sys/stat.h>

#include <filesystem>
#include <numeric>

#include "elf/build_id_cache.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"
#include "trace/data/encode.h"
#include "trace/record/event_list.h"
#include "trace/record/rewrite.h"
#include "trace/record/system.h"

namespace tests {
namespace {

namespace data = trace::data;
using trace::record::Event;
using Numbers = std::vector<std::uint64_t>;

std::vector<Event> parse(const std::string& list, const std::string& filter = {}) {
  Scratch root;
  root.write("events/sched/wakeup/id", "11\n");
  root.write("events/sched/waking/id", "12\n");
  root.write("events/ftrace/wakeup/id", "3\n");
  std::optional<tracefs::Tracefs> tracefs(root.path());
  return trace::record::parse_event_list({list, filter}, tracefs);
}

/// Writes samples that hold only the addresses 0 to `count` - 1.
void write_recording(const std::string& path, std::uint64_t count, int compression) {
  data::Metadata metadata("made up");
  perf_event_attr attr{};
  attr.sample_type = PERF_SAMPLE_IP;
  metadata.add_event(attr, {7}, "chosen");
  metadata.set_feature(data::kFeatureHostname, data::encode_string("host"));
  metadata.set_feature(data::kFeatureTracingData, "formats!");
  base::OutputFile output(path);
  data::Writer writer(output, metadata, compression);
  std::string records;
  for (std::uint64_t ip = 0; ip < count; ++ip) {
    data::append(records, perf_event_header{PERF_RECORD_SAMPLE, 0, 16}, ip);
  }
  writer.write(records);
  writer.finish();
  output.publish();
}

Numbers addresses_in(data::Reader& reader) {
  Numbers addresses;
  while (const auto record = reader.next()) {
    if (record->type == PERF_RECORD_SAMPLE)
      addresses.push_back(record->body().read<std::uint64_t>());
  }
  return addresses;
}

TEST_CASE("an event list gives the kernel's numbers") {
  const auto [list, configs] = GENERATE(table<std::string, Numbers>({
      {"sched:wakeup", {11}},
      {" sched:waking ,\tsched:wakeup\r\n", {12, 11}},
      {"*:wak*", {11, 12}},
      {"cs,branches,r1a8",
       {PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 0x1a8}},
      {"dTLB-store-misses",
       {PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
        PERF_COUNT_HW_CACHE_RESULT_MISS << 16}},
  }));
  Numbers found;
  for (const Event& event : parse(list)) found.push_back(event.attr.config);
  CHECK(found == configs);
}

TEST_CASE("a breakpoint has perf's spelling and perf's defaults") {
  // The type is 1 for reads, 2 for writes and 4 for code.
  const auto [list, numbers] = GENERATE(table<std::string, Numbers>({
      {"mem:0x1000", {0x1000, 4, 3}},
      {"mem:4096/8:w", {0x1000, 8, 2}},
      {"mem:0xffffffff81000000:x", {0xffffffff81000000, 8, 4}},
      {"mem:0x1000/2:rw:u,cs", {0x1000, 2, 3}},
      {"mem:0x1000:k", {0x1000, 4, 3}},
      {"mem:0x1000/period=5/", {0x1000, 4, 3}},
  }));
  const perf_event_attr attr = parse(list).at(0).attr;
  CHECK(attr.type == PERF_TYPE_BREAKPOINT);
  CHECK(Numbers{attr.bp_addr, attr.bp_len, attr.bp_type} == numbers);
}

TEST_CASE("a malformed breakpoint is refused with the cause") {
  CHECK_THAT(error_of([] { return parse("mem:jiffies"); }), Contains("'ktrace writes'"));
  CHECK_THAT(error_of([] { return parse("mem:0x1000/3"); }), Contains("1, 2, 4 or 8 bytes"));
  CHECK_THAT(error_of([] { return parse("mem:0x1000:wx"); }), Contains("not on both"));
}

TEST_CASE("modifiers and terms apply to their own event or group") {
  const std::vector<Event> events = parse("{cycles/freq=99/pp,sched:wakeup}:k,faults:u");
  REQUIRE(events.size() == 3);
  CHECK(
      (events[0].attr.freq && events[0].attr.sample_freq == 99 && events[0].attr.precise_ip == 2));
  CHECK((events[0].attr.exclude_user && !events[0].is_member));
  CHECK((events[1].attr.exclude_user && events[1].is_member));
  CHECK((events[2].attr.exclude_kernel && !events[2].attr.exclude_user && !events[2].is_member));
}

TEST_CASE("a malformed event list is refused with the cause") {
  const auto [list, message] = GENERATE(table<std::string, std::string>({
      {"", "expected an event"},
      {"cs,", "expected an event"},
      {"cs faults", "expected ','"},
      {"{cs,faults", "expected '}'"},
      {"cs:z", "unknown modifier"},
      {"cs/period=0/", "above 0"},
      {"cpu-clok", "did you mean 'cpu-clock'"},
      {"sched:zz*", "no event matches 'sched:zz*'"},
      {"sched:..", "unknown event"},
  }));
  CHECK_THAT(error_of([&list = list] { return parse(list); }), Contains(message));
}

TEST_CASE("only tracepoints take a filter") {
  CHECK(parse("sched:*", "pid == 1").at(1).filter == "pid == 1");
  CHECK_THAT(error_of([] { return parse("cs", "pid == 1"); }), Contains("no fields"));
}

TEST_CASE("lists of CPUs") {
  using trace::record::parse_cpu_list;
  CHECK(parse_cpu_list("4, 0-2,1\n") == std::vector{0, 1, 2, 4});
  for (const char* bad : {"", "1,", "2-1", "-1", "1-2-3", "x", "0-2000000000"}) {
    CHECK_FALSE(parse_cpu_list(bad));
  }
}

TEST_CASE("what is written is read back, and inject keeps it") {
  const std::uint64_t count = GENERATE(0, 1, 100000);
  const int compression = GENERATE(0, 1);
  Scratch folder;
  write_recording(folder.path("a"), count, compression);
  data::Reader original(folder.path("a"));
  CHECK(trace::record::inject(original, {.output = folder.path("b")}) == count);
  data::Reader copy(folder.path("b"));
  Numbers expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK((addresses_in(copy) == expected));
  CHECK(copy.warnings().empty());
  CHECK(copy.metadata().events().at(0).name == "chosen");
  CHECK(copy.metadata().text(data::kFeatureHostname) == "host");
}

TEST_CASE("a file that is cut anywhere after its preamble keeps its formats and whole samples") {
  Scratch folder;
  const std::string path = folder.path("cut");
  write_recording(path, 10, 0);
  const data::Section records = data::Reader(path).header()->data;
  for (std::uint64_t size = std::filesystem::file_size(path) - 1; size >= records.offset; --size) {
    CAPTURE(size);
    std::filesystem::resize_file(path, size);
    data::Reader reader(path);
    REQUIRE(addresses_in(reader).size() ==
            std::min<std::uint64_t>((size - records.offset) / 16, 10));
    REQUIRE(reader.metadata().feature(data::kFeatureTracingData).value().rest() == "formats!");
    REQUIRE(reader.metadata().events().at(0).name == "chosen");
    REQUIRE_FALSE(reader.warnings().empty());
  }
}

TEST_CASE("the build-id cache keeps copies, and is not used if others can write to it") {
  Scratch folder;
  const elf::BuildIdCache cache(folder.path("cache"));
  cache.add({"abcdef", "/../usr/bin/app"}, folder.write("app", "contents"));
  CHECK(base::read_file(folder.path("cache/.build-id/ab/cdef/elf")) == "contents");
  CHECK(cache.entries().at(0).path == "/usr/bin/app");
  ::chmod(cache.root().c_str(), 0777);
  CHECK_FALSE(cache.find("abcdef"));
  ::chmod(cache.root().c_str(), 0700);
  CHECK(cache.remove("abcdef"));
  CHECK(cache.entries().empty());
}

}  // namespace
}  // namespace tests

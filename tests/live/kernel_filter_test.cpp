#include "live/kernel_filter.h"

#include "tests/support/scratch.h"
#include "tests/support/test.h"
#include "trace/record/features.h"

namespace tests {
namespace {

constexpr const char* kFormat =
    "name: read\nID: 5\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:s32 retval;\toffset:8;\tsize:4;\tsigned:1;\n"
    "\tfield:u8 flags;\toffset:12;\tsize:1;\tsigned:0;\n"
    "\tfield:__data_loc char[] name;\toffset:16;\tsize:4;\tsigned:1;\n"
    "\tfield:const char * path;\toffset:24;\tsize:8;\tsigned:0;\n\n"
    "print fmt: \"%d\", REC->retval\n";

std::string filter_for(const std::string& where) {
  Scratch root;
  root.write("events/header_page", "");
  root.write("events/header_event", "");
  trace::record::Plan plan;
  plan.tracefs.emplace(root.path());
  trace::record::Event& event = plan.events.emplace_back();
  event.tracepoint = {"test", "read"};
  event.format = kFormat;
  event.attr.type = PERF_TYPE_TRACEPOINT;
  event.attr.config = 5;
  event.attr.sample_type = PERF_SAMPLE_RAW;
  plan.events.emplace_back().is_tracker = true;
  const trace::data::Metadata metadata = describe_plan(plan);
  trace::model::Session session(metadata, {});
  session.learn_types();
  return live::kernel_filter(
      trace::model::bind_test(trace::format::parse_expression(where), session), session.types()[0],
      trace::format::read_declaration(kFormat, std::endian::native, sizeof(long)));
}

TEST_CASE("the kernel gets the part of a condition that it evaluates truly") {
  const auto [where, filter] = GENERATE(table<std::string, std::string>({
      {"0 > retval", "retval < 0"},
      {"retval == -EINVAL", "retval == -22"},
      {"!(retval < 0 || flags & 4)", "(retval >= 0 && !(flags & 4))"},
      {"name ~ 'lib*' && comm == 'cat'", R"((name ~ "lib*" && COMM == "cat"))"},
      {"retval % 2 == 1 && flags", "flags >= 1"},
      {"retval != 3", "retval != 3"},
      {"path != 0", ""},  // The kernel would compare its text.
      {"retval % 2 == 1 || flags", ""},
      {"flags < 256", ""},  // The kernel would cut the number to 0.
      {"name == 'a\"b'", ""},
  }));
  CAPTURE(where);
  CHECK(filter_for(where) == filter);
}

}  // namespace
}  // namespace tests

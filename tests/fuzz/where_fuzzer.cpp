// A --where condition, and after a NUL the payload that it is tried on.
#include "tests/fuzz/fuzzer.h"
#include "trace/data/encode.h"
#include "trace/data/file_layout.h"
#include "trace/model/condition.h"

namespace {

using namespace std::string_view_literals;

constexpr std::string_view kFormat = R"(name: event
ID: 1
format:
	field:int n;	offset:0;	size:4;	signed:1;
	field:__data_loc char[] name;	offset:4;	size:4;	signed:1;
	field:void * p;	offset:8;	size:8;	signed:0;
	field:u8 tag[4];	offset:16;	size:4;	signed:0;

print fmt: ""
)";

trace::data::Metadata one_event() {
  constexpr std::uint64_t kNoText = 0;
  constexpr std::uint32_t kNone = 0, kOne = 1, kPage = 4096;
  std::string formats("\x17\x08\x44tracing0.6\0\0\x08"sv);
  trace::data::append(formats, kPage, "header_page", kNoText, "header_event", kNoText, kOne,
                      std::uint64_t{kFormat.size()});
  trace::data::append(formats += kFormat, kNone, kNone, kNone);
  trace::data::Metadata metadata("one event");
  metadata.add_event({.type = PERF_TYPE_TRACEPOINT, .config = 1, .sample_type = PERF_SAMPLE_RAW},
                     {});
  metadata.set_feature(trace::data::kFeatureTracingData, formats);
  return metadata;
}

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const trace::data::Metadata metadata = one_event();
  trace::model::Session session(metadata, {});
  session.learn_types();
  return tests::fuzz(data, size, [&](std::string_view input) {
    const std::string text(trace::data::until_nul(input));
    trace::model::Event event;
    event.raw = input.substr(std::min(text.size() + 1, input.size()));
    event.type = &session.types().front();
    event.thread = &session.machine().thread(0, 0);
    (void)trace::model::judge(
        trace::model::bind_test(trace::format::parse_expression(text), session), event);
  });
}

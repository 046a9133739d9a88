#include "tests/live/samples.h"

#include <fmt/core.h>

#include "trace/data/encode.h"
#include "trace/record/features.h"

namespace tests {
namespace {

constexpr std::uint64_t kFirstId = 100;

}  // namespace

Samples::Samples() {
  tracefs_.write("events/header_page", "");
  tracefs_.write("events/header_event", "");
  plan_.tracefs.emplace(tracefs_.path());
}

std::size_t Samples::add_event(const std::string& name, const std::vector<std::string>& fields) {
  const std::size_t index = plan_.events.size();
  trace::record::Event& event = plan_.events.emplace_back();
  event.name = "test:" + name;
  event.tracepoint = {"test", name};
  event.attr.type = PERF_TYPE_TRACEPOINT;
  event.attr.config = kFirstId + index;
  event.attr.sample_type = trace::record::kSampleIdentity | PERF_SAMPLE_IP | PERF_SAMPLE_RAW;
  event.format = fmt::format(
      "name: {}\nID: {}\nformat:\n"
      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
      name, kFirstId + index);
  std::size_t offset = 0;
  for (const std::string& field : fields) {
    event.format +=
        fmt::format("\tfield:s64 {};\toffset:{};\tsize:8;\tsigned:1;\n", field, offset += 8);
  }
  event.format += "\nprint fmt: \"\"\n";
  return index;
}

std::vector<std::vector<std::uint64_t>> Samples::ids() const {
  std::vector<std::vector<std::uint64_t>> ids(plan_.events.size());
  for (std::size_t index = 0; index < ids.size(); ++index) ids[index] = {kFirstId + index};
  return ids;
}

trace::model::Session& Samples::session() {
  if (session_) return *session_;
  trace::record::Event& tracker = plan_.events.emplace_back();
  tracker.is_tracker = true;
  tracker.attr.type = PERF_TYPE_SOFTWARE;
  tracker.attr.config = PERF_COUNT_SW_DUMMY;
  tracker.attr.sample_type = trace::record::kSampleIdentity;
  session_.emplace(metadata_.emplace(describe_plan(plan_, ids())), trace::model::SessionOptions{});
  session_->learn_types();
  return *session_;
}

trace::data::Record Samples::make(std::size_t event, std::uint64_t time,
                                  const std::vector<std::int64_t>& values, int pid) {
  using trace::data::append;
  constexpr std::uint64_t kIp = 0;
  constexpr std::uint64_t kCpu = 0;
  std::string payload;
  append(payload, static_cast<std::uint32_t>(kFirstId + event), pid);
  for (const std::int64_t value : values) append(payload, value);
  append(payload, std::uint32_t{0});  // With its size, it ends on a multiple of 8.
  std::string body;
  append(body, std::uint64_t{kFirstId + event}, kIp, pid, pid, time, kCpu,
         static_cast<std::uint32_t>(payload.size()));
  body += payload;
  block_.bytes.clear();
  append(block_.bytes,
         perf_event_header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                           static_cast<std::uint16_t>(sizeof(perf_event_header) + body.size())});
  block_.bytes += body;
  return trace::data::Record::at(block_, block_.bytes.data());
}

void Collected::sample(const trace::model::Event& event) {
  std::string& line = lines.emplace_back();
  for (const trace::format::Field& field : event.type->format->fields()) {
    const trace::format::Value value = field.read(event.raw);
    line += fmt::format("{}{}={}", line.empty() ? "" : " ", field.name,
                        value.is_number() ? fmt::format("{}", value.number()) : "?");
  }
  if (event.duration) line += fmt::format(" in {}", *event.duration);
}

}  // namespace tests

#include "graph/recorder.h"

#include <cstring>

#include "trace/data/encode.h"
#include "trace/format/probe_format.h"

namespace graph {
namespace {

constexpr const char* kRecordedResult = "retval";
constexpr const char* kRecordedDepth = "depth";

class SampleWriter {
 public:
  SampleWriter(const RootCall& root, Tracer& tracer, live::Stream& stream)
      : root_(root),
        tracer_(tracer),
        stream_(stream),
        type_(*std::ranges::find(stream.session().types(), trace::format::kGraphCallEvent,
                                 &trace::model::EventType::name)),
        is_in_program_(tracer.root().target->is_program()) {}

  /// Callees come first, since a sample has the time of its return.
  void add(const Call& call);

 private:
  [[nodiscard]] std::string payload_of(const Call& call) const;

  const RootCall& root_;
  Tracer& tracer_;
  live::Stream& stream_;
  const trace::model::EventType& type_;
  bool is_in_program_;
  std::vector<std::uint64_t> stack_;
};

std::string SampleWriter::payload_of(const Call& call) const {
  std::string payload(trace::format::kCommonSize, '\0');
  const auto put = [&](const char* name, std::uint64_t word) {
    const trace::format::Field& field = *type_.format->find(name);
    payload.resize(std::max<std::size_t>(payload.size(), field.offset + field.size));
    std::memcpy(&payload[field.offset], &word, field.size);
  };
  put("common_type", type_.attr->attr.config);
  put("common_pid", root_.tid);
  put(trace::format::kProbeIpField, call.function);
  put(trace::format::kEntryTimeField, call.begin);
  put(kRecordedResult, tracer_.signature_of(call.function).number_returned(call));
  put(kRecordedDepth, stack_.size() - 1);
  payload.resize((payload.size() + 4 + 7) / 8 * 8 - 4);
  return payload;
}

void SampleWriter::add(const Call& call) {
  stack_.push_back(call.function);
  std::uint64_t own_time = call.duration().value_or(0);
  for (const Call& callee : call.calls) {
    own_time -= std::min(own_time, callee.duration().value_or(0));
    add(callee);
  }
  if (call.end) {
    const std::uint64_t context = is_in_program_ ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
    const std::string payload = payload_of(call);
    std::string body;
    trace::data::append(body, type_.attr->ids.front(), call.function, root_.pid, root_.tid,
                        *call.end, static_cast<std::uint64_t>(root_.cpu), own_time,
                        stack_.size() + 1, context);
    for (auto frame = stack_.rbegin(); frame != stack_.rend(); ++frame)
      trace::data::append(body, *frame);
    trace::data::append(body, static_cast<std::uint32_t>(payload.size()));
    body += payload;
    for (const std::uint64_t absent : {PERF_SAMPLE_REGS_USER, PERF_SAMPLE_STACK_USER}) {
      if (type_.attr->samples(absent)) trace::data::append(body, std::uint64_t{0});
    }
    stream_.keep(trace::data::encode_record(
        PERF_RECORD_SAMPLE, body,
        is_in_program_ ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL));
  }
  stack_.pop_back();
}

}  // namespace

live::Subject recorded_subject(probe::Target& target) {
  const probe::Shape number{.style = probe::Shape::Style::signed_decimal};
  probe::Tap tap = why::tap_at(
      target,
      {{.outputs = {{.name = kRecordedResult, .shape = number, .display = schema::Display::error},
                    {.name = kRecordedDepth, .shape = number}}}});
  const std::string_view name = trace::format::kGraphCallEvent;
  tap.plan.event = {std::string(name.substr(0, name.find(':'))),
                    std::string(name.substr(name.find(':') + 1))};
  tap.entry = why::tap_at(target, {probe::PlanSite()}).plan;  // It gives the event a duration.
  return {.tap = std::move(tap), .hooking = {.kind = bpf::Hooking::Kind::nowhere}};
}

void record_tree(const RootCall& root, Tracer& tracer, live::Stream& stream) {
  SampleWriter(root, tracer, stream).add(root.call);
}

}  // namespace graph

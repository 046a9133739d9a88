#include "trace/script/json_printer.h"

#include <fmt/core.h>

#include "trace/format/json.h"

namespace trace::script {
namespace {

using format::Buffer;

/// Opens the object. What the record does not say is null.
void add_time_and_cpu(Buffer& out, const data::Stamp& stamp) {
  out.add("{\"time\":");
  format::add_json_value(
      out, stamp.time != 0 ? format::Value::of_unsigned(stamp.time) : format::Value());
  out.add(",\"cpu\":");
  format::add_json_value(out,
                         stamp.cpu >= 0 ? format::Value::of_signed(stamp.cpu) : format::Value());
}

void add_frame_members(Buffer& out, const model::Frame& frame) {
  out.add("\"ip\":\"0x");
  out.add_hex(frame.ip);
  if (frame.symbol != nullptr) {
    out.add("\",\"symbol\":");
    format::add_json_text(out, frame.symbol->name);
    out.add(",\"offset\":");
    out.add_decimal(frame.offset);
  } else {
    out.add("\",\"symbol\":null,\"offset\":null");
  }
  out.add(",\"dso\":");
  format::add_json_value(
      out, frame.image != nullptr ? format::Value::of_text(frame.image->path) : format::Value());
  if (frame.is_inlined) out.add(",\"inlined\":true");
}

/// Strings are cut only in events of this size, so others are spared the search.
constexpr std::size_t kLeastCutPayload = 256;

void add_cut_names(Buffer& out, const format::EventFormat& event, std::string_view payload) {
  bool has_any = false;
  for (const format::Field& field : event.fields()) {
    const bool has_length = field.kind == format::Value::Kind::text || field.length_offset != 0;
    if (!has_length || !field.is_cut(payload)) continue;
    out.add(std::exchange(has_any, true) ? "," : ",\"cut\":[");
    format::add_json_text(out, field.name);
  }
  if (has_any) out.add(']');
}

}  // namespace

const EventJson::Keys& EventJson::keys_of(const model::EventType& type) {
  while (keys_.size() <= type.index) {
    const model::EventType& next = session_.types()[keys_.size()];
    Keys& keys = keys_.emplace_back(Keys{
        format::Snippet(fmt::format(",\"event\":{},\"fields\":{{", format::json_text(next.name)))});
    if (next.format == nullptr) continue;
    for (const format::Field& field : next.format->fields()) {
      keys.fields.emplace_back(
          fmt::format("{}{}:", keys.fields.empty() ? "" : ",", format::json_text(field.name)));
      if (field.length_offset != 0 || field.display == schema::Display::path)
        keys.may_cut_short_text = true;
    }
  }
  return keys_[type.index];
}

void EventJson::add(Buffer& out, const model::Event& event) {
  const model::EventType& type = *event.type;
  const Keys& keys = keys_of(type);
  add_time_and_cpu(out, event);
  out.add(",\"pid\":");
  out.add_signed(event.pid);
  out.add(",\"tid\":");
  out.add_signed(event.tid);
  out.add(",\"comm\":");
  format::add_json_text(out, event.comm());
  out.add(keys.name);
  for (std::size_t index = 0; index < keys.fields.size(); ++index) {
    out.add(keys.fields[index]);
    format::add_json_field(out, type.format->fields()[index], event.raw);
  }
  out.add('}');
  if ((keys.may_cut_short_text || event.raw.size() >= kLeastCutPayload) && type.format != nullptr)
    add_cut_names(out, *type.format, event.raw);
  if (event.duration) {
    out.add(",\"duration\":");
    out.add_decimal(*event.duration);
  } else if (type.has_duration) {
    out.add(",\"unpaired\":true");
  }
  if (type.attr->attr.type != PERF_TYPE_TRACEPOINT) {
    out.add(",\"period\":");
    out.add_decimal(event.period);
    out.add(',');
    add_frame_members(out, session_.frame_of(event));
  }
  if (show_stacks_ && type.attr->samples(PERF_SAMPLE_CALLCHAIN)) add_stack(out, event);
  out.add('}');
}

void EventJson::add_frames(Buffer& out, const model::Stack& stack) {
  out.add(",\"stack\":[");
  for (const model::Frame& frame : stack.frames) {
    out.add(&frame == stack.frames.data() ? "{" : ",{");
    add_frame_members(out, frame);
    out.add('}');
  }
  out.add(']');
}

void EventJson::add_stack(Buffer& out, const model::Event& event) {
  const model::Stack& stack = session_.stack_of(event);
  out.add(stacks_.get(stack, [&](std::string& text) {
    const std::size_t start = out.size();
    add_frames(out, stack);
    text = out.view().substr(start);
    out.truncate(start);
  }));
}

void EventJson::add(Buffer& out, const model::Loss& loss) {
  add_time_and_cpu(out, loss);
  out.add(",\"lost\":");
  out.add_decimal(loss.count);
  out.add('}');
}

void JsonPrinter::sample(const model::Event& event) {
  json_.add(out_, event);
  out_.add('\n');
  out_.flush_if_full();
}

void JsonPrinter::lost(const model::Loss& loss) {
  EventJson::add(out_, loss);
  out_.add('\n');
}

}  // namespace trace::script

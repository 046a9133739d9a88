#include "trace/summary/key.h"

#include <fmt/ranges.h>

#include "trace/data/encode.h"
#include "trace/format/field_text.h"
#include "trace/format/json.h"

namespace trace::summary {

using format::Value;
using model::Event;

Key::Key(model::Session& session, std::vector<std::string> names)
    : session_(session),
      names_(std::move(names)),
      has_user_stack_(std::erase(names_, kStack) > 0),
      has_stack_(std::erase(names_, kKernelStack) > 0 || has_user_stack_) {
  for (const std::string& name : names_) columns_.emplace_back(session, name);
}

namespace {

void append_value(std::string& bytes, const Value& value) {
  // A number is the same whatever its type, so that two events can be matched by it.
  if (value.is_number()) return data::append(bytes, value.number() < 0 ? '-' : '+', value.bits);
  data::append(bytes, value.kind, value.is_cut(), static_cast<std::uint32_t>(value.bytes.size()));
  bytes += value.bytes;
}

}  // namespace

bool Key::read(const Event& event, std::string& bytes) {
  bytes.clear();
  bool is_whole = true;
  for (const model::Column& column : columns_) {
    const Value value = column.read(event);
    is_whole = is_whole && value.kind != Value::Kind::fault;
    if (value.kind != Value::Kind::list) {
      append_value(bytes, value);
      continue;
    }
    // The fault past its end closes it.
    for (std::uint64_t index = 0; index <= value.bits; ++index) {
      append_value(bytes, column.field(*event.type)->element(event.raw, value, index));
    }
  }
  if (has_stack_) {
    bytes += stacks_.get(session_.stack_of(event), [&](std::string& text) {
      text = fmt::format("{}", fmt::join(frames(event), "\n"));
    });
  }
  return is_whole;
}

Label Key::label(const Event& event) const {
  Label label{.texts = texts(event), .frames = frames(event)};
  label.json = json(event, label.frames);
  return label;
}

std::vector<std::string> Key::texts(const Event& event) const {
  std::vector<std::string> texts;
  for (const model::Column& column : columns_) {
    format::Buffer out;
    const Value value = column.read(event);
    if (value.kind == Value::Kind::text) {
      out.add_escaped(value.bytes);
      if (value.is_cut()) out.add("...(cut)");
    } else if (const format::Field* field = column.field(*event.type)) {
      add_field(out, *field, event.raw, event.type->format->kernel());
    } else if (value.kind == Value::Kind::fault) {
      out.add('-');
    } else {
      out.add(value.kind == Value::Kind::pointer ? fmt::format("{:#x}", value.bits)
                                                 : fmt::format("{}", value.number()));
    }
    texts.emplace_back(out.view());
  }
  return texts;
}

std::vector<std::string> Key::frames(const Event& event) const {
  std::vector<std::string> names;
  if (!has_stack_) return names;
  for (const model::Frame& frame : session_.stack_of(event).frames) {
    if (!has_user_stack_ && frame.cpu_mode != PERF_RECORD_MISC_KERNEL) break;
    names.push_back(frame.symbol != nullptr
                        ? fmt::format("{}+{:#x}", frame.symbol->name, frame.offset)
                        : fmt::format("{:#x} ({})", frame.address, frame.image_name()));
  }
  return names;
}

std::string Key::json(const Event& event, std::vector<std::string> frames) const {
  std::vector<std::string> members;
  std::vector<std::string> cut;
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    format::Buffer out;
    if (const format::Field* field = columns_[index].field(*event.type)) {
      add_json_field(out, *field, event.raw);
    } else {
      add_json_value(out, columns_[index].read(event));
    }
    members.push_back(fmt::format("{}:{}", format::json_text(names_[index]), out.view()));
    if (columns_[index].read(event).is_cut()) cut.push_back(format::json_text(names_[index]));
  }
  if (!cut.empty()) members.push_back(fmt::format("\"$cut\":[{}]", fmt::join(cut, ",")));
  if (has_stack_) {
    for (std::string& frame : frames) frame = format::json_text(frame);
    members.push_back(fmt::format("\"stack\":[{}]", fmt::join(frames, ",")));
  }
  return fmt::format("{{{}}}", fmt::join(members, ","));
}

}  // namespace trace::summary

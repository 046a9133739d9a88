#include "trace/summary/key.h"

#include <fmt/ranges.h>

#include "trace/data/encode.h"
#include "trace/format/json.h"
#include "trace/format/json_writer.h"
#include "trace/model/column_text.h"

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

/// By what it says, since padding and what follows an address or a string may hold anything.
void append_block(std::string& bytes, const format::Field& field, std::string_view payload) {
  format::Buffer meaning;
  format::add_json_field(meaning, field, payload);
  append_value(bytes,
               {Value::Kind::text, field.is_cut(payload) ? Value::kLacksEnd : 0, meaning.view()});
  if (field.display == schema::Display::packet) bytes += field.read(payload).bytes;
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
    const format::Field& field = *column.field(*event.type);
    if (is_block(field.display)) {
      append_block(bytes, field, event.raw);
      continue;
    }
    // The fault past its end closes it.
    for (std::uint64_t index = 0; index <= value.bits; ++index) {
      append_value(bytes, field.element(event.raw, value, index));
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
    if (!add_column_text(out, column, event)) out.add('-');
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

std::string Key::json(const Event& event, const std::vector<std::string>& frames) const {
  format::Buffer out;
  format::JsonWriter json(out);
  std::vector<std::string> cut;
  json.begin_object();
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    add_column_json(json.key(names_[index]).next_value(), columns_[index], event);
    const format::Field* field = columns_[index].field(*event.type);
    if (field != nullptr && field->is_cut(event.raw)) cut.push_back(names_[index]);
  }
  const auto add_list = [&](std::string_view key, const std::vector<std::string>& texts) {
    json.key(key).begin_array();
    for (const std::string& text : texts) json.value(text);
    json.end_array();
  };
  if (!cut.empty()) add_list("$cut", cut);
  if (has_stack_) add_list("stack", frames);
  json.end_object();
  return std::string(out.view());
}

}  // namespace trace::summary

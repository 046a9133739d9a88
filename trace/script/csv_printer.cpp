#include "trace/script/csv_printer.h"

#include <algorithm>

#include "base/text.h"
#include "trace/format/field_text.h"
#include "trace/format/json.h"

namespace trace::script {

using format::Value;

namespace {

/// Each member of a struct gets a column.
void add_column_names(const std::vector<format::Field>& fields,
                      std::vector<std::string_view>& names) {
  for (const format::Field& field : fields) {
    if (field.has_members()) {
      add_column_names(field.members, names);
    } else if (std::ranges::count(names, field.name) == 0) {
      names.emplace_back(field.name);
    }
  }
}

}  // namespace

void CsvPrinter::begin() {
  if (!columns_.empty()) {
    throw base::Error({.message = "the recording gains events midway, which CSV has no columns for",
                       .hint = "use --format json"});
  }
  std::vector<std::string_view> names;
  bool has_stacks = false;
  for (const model::EventType& type : session_.types()) {
    has_stacks = has_stacks || type.attr->samples(PERF_SAMPLE_CALLCHAIN);
    has_counters_ =
        has_counters_ || (type.attr->attr.type != PERF_TYPE_TRACEPOINT && !type.attr->is_dummy());
    has_durations_ = has_durations_ || type.has_duration;
    if (type.format != nullptr) add_column_names(type.format->fields(), names);
  }
  show_stacks_ = show_stacks_ && has_stacks;
  for (const model::EventType& type : session_.types()) {
    auto& fields = columns_.emplace_back();
    for (const std::string_view name : names) {
      fields.push_back(type.format != nullptr ? format::find_field(type.format->fields(), name)
                                              : nullptr);
    }
  }
  std::string heading = "time,cpu,pid,tid,comm,event";
  if (has_counters_) heading += ",period,ip,symbol,dso";
  if (has_durations_) heading += ",duration";
  if (show_stacks_) heading += ",stack";
  out_.add(heading);
  const std::vector<std::string_view> taken = base::split(heading, ',');
  for (const std::string_view name : names) {
    out_.add(',');
    add_text((std::ranges::count(taken, name) != 0 ? "fields." : "") + std::string(name));
  }
  out_.add('\n');
}

void CsvPrinter::add_text(std::string_view text) {
  // A spreadsheet would run a cell that starts like a formula.
  const std::string_view visible = base::trim(text);
  const bool is_formula =
      !visible.empty() && std::string_view("=+-@").find(visible[0]) != std::string_view::npos;
  if (!is_formula && !text.empty() && text.find_first_of(",;") == std::string_view::npos &&
      out_.add_if_plain(text))
    return;
  out_.add(is_formula ? "\"'" : "\"");
  for (const char letter : base::printable(text)) {
    if (letter == '"') out_.add('"');
    out_.add(letter);
  }
  out_.add('"');
}

void CsvPrinter::add_field(const format::Field& field, const model::Event& event) {
  const Value value = field.read(event.raw);
  if (value.kind == Value::Kind::text) {
    add_text(value.bytes);
  } else if (value.kind == Value::Kind::pointer) {
    out_.add("0x");
    out_.add_hex(value.bits);
  } else if (value.is_number()) {
    format::add_json_value(out_, value);
  } else if (value.kind == Value::Kind::list && !format::add_if_spelled(out_, value, field)) {
    cell_.clear();
    format::add_json_field(cell_, field, event.raw);
    add_text(cell_.view());
  }
}

void CsvPrinter::sample(const model::Event& event) {
  if (event.time != 0) out_.add_decimal(event.time);
  for (const std::int32_t id : {event.cpu, event.pid, event.tid}) {
    out_.add(',');
    if (id != -1) out_.add_signed(id);
  }
  for (const std::string* text : {&event.comm(), &event.type->name}) {
    out_.add(',');
    add_text(*text);
  }
  if (has_counters_) {
    const model::Frame frame = session_.frame_of(event);
    out_.add(',');
    out_.add_decimal(event.period);
    out_.add(",0x");
    out_.add_hex(event.ip);
    out_.add(',');
    if (frame.symbol != nullptr) add_text(frame.symbol->name);
    out_.add(',');
    if (frame.image != nullptr) add_text(frame.image->path);
  }
  if (has_durations_) out_.add(',');
  if (has_durations_ && event.duration) out_.add_decimal(*event.duration);
  if (show_stacks_) {
    cell_.clear();
    for (const model::Frame& frame : session_.stack_of(event).frames) {
      if (cell_.size() > 0) cell_.add(';');
      cell_.add(frame.symbol_name());
    }
    out_.add(',');
    add_text(cell_.view());
  }
  for (const format::Field* field : columns_[event.type->index]) {
    out_.add(',');
    if (field != nullptr) add_field(*field, event);
  }
  out_.add('\n');
  out_.flush_if_full();
}

}  // namespace trace::script

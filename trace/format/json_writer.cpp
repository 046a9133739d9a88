#include "trace/format/json_writer.h"

#include <fmt/core.h>

#include "trace/format/json.h"

namespace trace::format {

Buffer& JsonWriter::next_value() {
  if (needs_comma_) out_.add(',');
  needs_comma_ = true;
  return out_;
}

JsonWriter& JsonWriter::open(char bracket) {
  next_value().add(bracket);
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  out_.add(bracket);
  needs_comma_ = true;
  return *this;
}

void JsonWriter::end_line() {
  out_.add('\n');
  needs_comma_ = false;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  add_json_text(next_value(), name);
  out_.add(':');
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  add_json_text(next_value(), text);
  return *this;
}

JsonWriter& JsonWriter::value(std::nullopt_t /*null*/) {
  return value(Verbatim{"null"});
}

JsonWriter& JsonWriter::value(Wide number) {
  if (number < INT64_MIN || number > INT64_MAX) return value(Verbatim{fmt::format("{}", number)});
  next_value().add_signed(static_cast<std::int64_t>(number));
  return *this;
}

JsonWriter& JsonWriter::value(Percent percent) {
  return value(Verbatim{fmt::format("{:.4f}", percent.value)});
}

JsonWriter& JsonWriter::value(Verbatim verbatim) {
  next_value().add(verbatim.json);
  return *this;
}

}  // namespace trace::format

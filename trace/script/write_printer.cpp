#include "trace/script/write_printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "dwarf/lines.h"
#include "elf/symbols.h"
#include "trace/format/field_text.h"
#include "trace/format/json.h"
#include "trace/format/json_writer.h"

namespace trace::script {

std::vector<WritePrinter::Place> WritePrinter::places_of(const model::Event& event) {
  const model::Frame frame = session_.frame_of(event);
  Place outermost;
  if (frame.symbol != nullptr) outermost.function = elf::source_name(frame.symbol->name);
  std::vector<Place> places;
  for (const model::SourceLine& line : session_.machine().source_of(frame))
    places.push_back({line.inlined != nullptr ? line.inlined->name : outermost.function, &line});
  if (places.empty()) places.push_back(outermost);
  return places;
}

void WritePrinter::add_place(std::string_view preposition, const Place& place,
                             const model::Event& event) {
  const std::string name =
      place.function ? std::string(*place.function) : fmt::format("{:#x}", event.ip);
  lines_.add(2, fmt::format("{} {}", preposition, base::printable(name)));
  if (place.line != nullptr) lines_.add(1, "at " + base::printable(short_place(*place.line)));
}

void WritePrinter::print_text(const model::Event& event) {
  const format::EventFormat& format = *event.type->format;
  lines_.start(event);
  piece_.clear();
  piece_.add(options_.name + ": ");
  format::add_field(piece_, *format.find("old"), event.raw, format.kernel());
  lines_.add(0, piece_.view());
  piece_.clear();
  piece_.add("-> ");
  format::add_field(piece_, *format.find("new"), event.raw, format.kernel());
  lines_.add(1, piece_.view());

  // A header's helper, such as set_bit(), says little without the line that uses it.
  const std::vector<Place> places = places_of(event);
  const auto user = std::ranges::find_if(places, [](const Place& place) {
    return place.line == nullptr || !place.line->file->path.ends_with(".h");
  });
  add_place("in", places.front(), event);
  if (user != places.begin() && user != places.end()) add_place("from", *user, event);
  lines_.finish(event);
}

void WritePrinter::print_json(const model::Event& event) {
  format::JsonWriter json(out_);
  const auto add_members = [&](const Place& place) {
    json.member("function", place.function);
    if (place.line != nullptr) {
      json.member("file", place.line->file->path).member("line", place.line->line);
    } else {
      json.member("file", std::nullopt).member("line", std::nullopt);
    }
  };
  json.begin_object().member("time", event.time).member("cpu", event.cpu);
  json.member("pid", event.pid).member("tid", event.tid).member("comm", event.comm());
  for (const format::Field& field : event.type->format->fields())
    format::add_json_field(json.key(field.name).next_value(), field, event.raw);
  const std::vector<Place> places = places_of(event);
  add_members(places.front());
  json.key("inlined_into").begin_array();
  for (const Place& place : std::span(places).subspan(1)) {
    json.begin_object();
    add_members(place);
    json.end_object();
  }
  json.end_array();
  if (event.has_stack()) json_.add_stack(out_, event);
  json.end_object().end_line();
  out_.flush_if_full();
}

void WritePrinter::sample(const model::Event& event) {
  if (options_.is_json) return print_json(event);
  print_text(event);
}

void WritePrinter::lost(const model::Loss& loss) {
  if (!options_.is_json) return lines_.add_loss(loss);
  EventJson::add(out_, loss);
  out_.add('\n');
}

}  // namespace trace::script

#include "trace/format/sheet.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace trace::format {
namespace {

struct AsText {
  std::string operator()(std::monostate /*nothing*/) const { return {}; }
  std::string operator()(std::integral auto number) const { return std::to_string(number); }
  std::string operator()(const std::string& text) const { return base::printable(text); }
  std::string operator()(const Sheet::Spelt& value) const { return base::printable(value.text); }
  std::string operator()(Sheet::Duration time) const {
    return fmt::format("{}.{:03} ms", time.nanoseconds / 1'000'000, time.nanoseconds / 1000 % 1000);
  }
  std::string operator()(Sheet::Moment time) const {
    return fmt::format("{}.{:06}", time.nanoseconds / 1'000'000'000,
                       time.nanoseconds / 1000 % 1'000'000);
  }
  std::string operator()(Sheet::Percent share) const {
    return fmt::format("{}{:.2f}%", share.is_change && share.value >= 0 ? "+" : "", share.value);
  }
};

struct AsJson {
  void operator()(std::monostate /*nothing*/) const { json.value(std::nullopt); }
  void operator()(std::integral auto number) const { json.value(number); }
  void operator()(const std::string& text) const { json.value(text); }
  void operator()(const Sheet::Spelt& value) const { json.value(JsonWriter::Verbatim{value.json}); }
  void operator()(Sheet::Duration time) const { json.value(time.nanoseconds); }
  void operator()(Sheet::Moment time) const { json.value(time.nanoseconds); }
  void operator()(Sheet::Percent share) const { json.value(JsonWriter::Percent{share.value}); }

  JsonWriter& json;
};

bool is_aligned_left(const Sheet::Cell& cell) {
  return std::holds_alternative<std::string>(cell) || std::holds_alternative<Sheet::Spelt>(cell);
}

}  // namespace

std::string Sheet::text(const Cell& cell) {
  return std::visit(AsText(), cell);
}

std::string Sheet::text() const {
  std::vector<std::string> lines(rows_.size() + 1);
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    std::vector<std::string> cells{columns_[column].heading};
    bool is_text = false;
    for (const Cells& row : rows_) {
      cells.push_back(text(row[column]));
      if (is_aligned_left(row[column])) is_text = true;
    }
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const std::string gap(width - cells[index].size(), ' ');
      lines[index] += (is_text ? cells[index] + gap : gap + cells[index]) + "  ";
    }
  }
  std::string result;
  for (const std::string& line : lines) {
    result += line.substr(0, line.find_last_not_of(' ') + 1);
    result += '\n';
  }
  return result;
}

void Sheet::write(JsonWriter& json, const Cells& row) const {
  json.begin_object();
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    std::visit(AsJson{json.key(columns_[column].key)}, row[column]);
  }
  json.end_object();
}

void Sheet::write(JsonWriter& json) const {
  json.begin_array();
  for (const Cells& row : rows_) write(json, row);
  json.end_array();
}

}  // namespace trace::format

#include "trace/format/sheet.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "trace/format/json.h"

namespace trace::format {
namespace {

struct AsText {
  std::string operator()(std::monostate /*nothing*/) const { return {}; }
  std::string operator()(std::integral auto number) const { return std::to_string(number); }
  std::string operator()(const std::string& text) const { return base::printable(text); }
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
  std::string operator()(std::monostate /*nothing*/) const { return "null"; }
  std::string operator()(std::integral auto number) const { return std::to_string(number); }
  std::string operator()(const std::string& text) const { return json_text(text); }
  std::string operator()(Sheet::Duration time) const { return std::to_string(time.nanoseconds); }
  std::string operator()(Sheet::Moment time) const { return std::to_string(time.nanoseconds); }
  std::string operator()(Sheet::Percent share) const { return fmt::format("{:.4f}", share.value); }
};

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
      is_text = is_text || std::holds_alternative<std::string>(row[column]);
    }
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const std::string gap(width - cells[index].size(), ' ');
      lines[index] += (is_text ? cells[index] + gap : gap + cells[index]) + "  ";
    }
  }
  std::string result;
  for (const std::string& line : lines)
    result.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  return result;
}

std::string Sheet::json(const Cells& row) const {
  std::string result = "{";
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    result += fmt::format("{}{}:{}", column > 0 ? "," : "", json_text(columns_[column].key),
                          std::visit(AsJson(), row[column]));
  }
  return result + '}';
}

std::string Sheet::json() const {
  std::string result = "[";
  for (const Cells& row : rows_) result += (&row == rows_.data() ? "" : ",") + json(row);
  return result + ']';
}

}  // namespace trace::format

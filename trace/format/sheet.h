#pragma once
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "trace/format/json_writer.h"

namespace trace::format {

/// A small table of results, for people or for programs.
class Sheet {
 public:
  /// Nanoseconds in JSON; in text, milliseconds.
  struct Duration {
    std::uint64_t nanoseconds = 0;
  };
  /// Nanoseconds in JSON; in text, seconds.
  struct Moment {
    std::uint64_t nanoseconds = 0;
  };
  struct Percent {
    double value = 0;
    bool is_change = false;  // Text shows its sign.
  };
  /// A value that is spelt differently in the two.
  struct Spelt {
    std::string text;
    std::string json;
  };
  /// Nothing is blank in text and null in JSON.
  using Cell = std::variant<std::monostate, std::int64_t, std::uint64_t, Duration, Moment, Percent,
                            std::string, Spelt>;
  using Cells = std::vector<Cell>;

  struct Column {
    std::string key;      // In JSON.
    std::string heading;  // In text.
  };

  explicit Sheet(std::vector<Column> columns) : columns_(std::move(columns)) {}

  /// One cell for each column.
  void add(Cells row) { rows_.push_back(std::move(row)); }

  /// Aligned, and safe to send to a terminal.
  [[nodiscard]] std::string text() const;
  /// As an array of objects.
  void write(JsonWriter& json) const;
  /// One row as an object; it need not have been added.
  void write(JsonWriter& json, const Cells& row) const;

  [[nodiscard]] static std::string text(const Cell& cell);

 private:
  std::vector<Column> columns_;
  std::vector<Cells> rows_;
};

}  // namespace trace::format

#pragma once
#include <cstdint>
#include <span>

#include "trace/format/output.h"
#include "trace/summary/hist.h"

namespace trace::summary {

struct HistLayout {
  bool is_json = false;
  bool has_intervals = false;      // Each table then has its time, or in JSON its number.
  std::uint64_t top = UINT64_MAX;  // The most rows to print.
};

/// Prints the tables of one Hist.
class HistPrinter {
 public:
  /// `hist` and `out` must outlive this.
  HistPrinter(const Hist& hist, HistLayout layout, format::Output& out)
      : hist_(hist), layout_(layout), out_(out) {}

  void print(const HistTable& table);

 private:
  void print_text(const HistTable& table, std::span<const HistRow> rows);
  void print_json(const HistTable& table, std::span<const HistRow> rows);

  const Hist& hist_;
  HistLayout layout_;
  format::Output& out_;
  std::uint64_t tables_ = 0;
};

}  // namespace trace::summary

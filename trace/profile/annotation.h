#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "arch/listing.h"
#include "trace/profile/table.h"

namespace trace::profile {

/// One function, and where in it the samples were taken.
struct HotFunction {
  model::Image* image = nullptr;
  const model::Symbol* symbol = nullptr;
  Weight weight;
  std::map<std::uint64_t, Weight> by_offset;
};

/// The functions with samples of their own in these rows, heaviest first.
[[nodiscard]] std::vector<HotFunction> hot_functions(const Table& table, std::span<const Row> rows);

/// A function's code with its source, and each part's share of the function's samples.
struct Annotation {
  struct Instruction {
    std::uint64_t offset = 0;
    std::string text;
    Weight weight;
    std::string place;  // "fs/read_write.c:470"; empty without debuginfo.
  };
  struct Line {
    std::string text;  // Empty if the source was not found.
    Weight weight;
  };

  std::string symbol;
  std::string dso;
  Weight weight;
  std::vector<Instruction> instructions;
  std::map<std::string, Line> lines;       // By place.
  std::string probe;                       // The command that probes the hottest line.
  std::vector<base::Diagnostic> warnings;  // Of source files that could not be used.
  // For the caller to fill in.
  std::string event;
  std::uint64_t lost = 0;

  /// Safe to send to a terminal.
  [[nodiscard]] std::vector<std::string> text() const;
  [[nodiscard]] std::string json() const;
};

/// Source files are looked for under `source_folder`, and then in the usual places. Throws if the
/// function's code is not at hand.
[[nodiscard]] Annotation annotate(const HotFunction& function, model::Machine& machine,
                                  const std::string& source_folder,
                                  arch::Syntax syntax = arch::Syntax::intel);

}  // namespace trace::profile

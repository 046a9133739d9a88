#pragma once
#include <optional>
#include <string>
#include <vector>

#include "elf/kallsyms.h"
#include "probe/pairs.h"
#include "trace/format/event_format.h"

namespace live {

/// Values of the running kernel's memory, read once.
class Readings {
 public:
  /// `tap` is from probe::plan_snapshot.
  explicit Readings(const probe::Tap& tap);

  /// A fault if the tap has no such output.
  [[nodiscard]] trace::format::Value value(std::string_view name) const;

  /// "NAME = VALUE", a line for each.
  void print_text(trace::format::Buffer& out) const;
  /// One object, by name.
  void print_json(trace::format::Buffer& out) const;

 private:
  [[nodiscard]] std::optional<trace::format::Function> symbol_at(std::uint64_t address);

  std::optional<elf::Kallsyms> kallsyms_;  // Read only if an address is to be named.
  trace::format::TracedKernel kernel_;
  std::optional<trace::format::EventFormat> format_;
  std::string payload_;
};

}  // namespace live

#pragma once
#include <cstdint>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "probe/target/target.h"

namespace probe {

/// The functions that the running kernel lists as having an ftrace site. It takes a good part of a
/// second to print them all, so the list is read only as far as the questions need.
class FtraceFunctions {
 public:
  /// False also if the list cannot be read.
  [[nodiscard]] bool lacks(std::string_view symbol);

 private:
  std::ifstream list_{"/sys/kernel/tracing/available_filter_functions"};
  std::set<std::string, std::less<>> read_;
};

/// Knows where the kernel lets no probe sit, and why. The kernel itself only says "Invalid
/// argument" and complains in its log, or for a uprobe says nothing at all. Reasons complete
/// "cannot probe PLACE: ...".
class Barriers {
 public:
  explicit Barriers(const Target& target);

  /// `address` must start an instruction.
  [[nodiscard]] std::optional<std::string> at(std::uint64_t address);
  /// Whether kprobes are kept from there only because the function is notrace. The CPU's
  /// breakpoints are not.
  [[nodiscard]] bool lacks_only_ftrace_site(std::uint64_t address);

 private:
  /// A table of places that the linker gathers.
  struct Table {
    std::string_view section;  // In a module.
    std::string_view name;     // In the kernel it lies between __start_NAME and __stop_NAME.
    unsigned entry_size = 0;
    bool is_relative = false;  // An entry starts with a distance from itself, not an address.
  };

  [[nodiscard]] elf::Range bounds(std::string_view start, std::string_view end) const;
  /// Ascending.
  [[nodiscard]] std::vector<std::uint64_t> read(const Table& table);
  [[nodiscard]] std::optional<std::string> in_section(std::uint64_t address) const;
  [[nodiscard]] bool is_notrace(const std::vector<elf::Symbol>& symbols);
  [[nodiscard]] std::optional<std::string> at_instruction(std::uint64_t address) const;

  const Target& target_;
  std::map<std::string_view, std::uint64_t> marks_;  // The linker's symbols.
  std::map<const elf::Section*, std::vector<elf::Relocation>> relocations_;
  std::vector<std::uint64_t> blacklist_;
  std::vector<std::uint64_t> ftrace_sites_;
  std::vector<std::uint64_t> jump_labels_;
  std::vector<std::uint64_t> static_calls_;
  std::optional<FtraceFunctions> listed_;  // In place of ftrace_sites_, if there is no file.
};

/// The same from the lists that the running kernel publishes, which are slow to read.
class PublishedBarriers {
 public:
  PublishedBarriers();

  [[nodiscard]] std::optional<std::string> at(std::string_view symbol);

 private:
  std::set<std::string, std::less<>> blacklist_;
  FtraceFunctions traceable_;
};

}  // namespace probe

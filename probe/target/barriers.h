#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "probe/target/target.h"

namespace probe {

/// Knows where the kernel lets no probe sit, and why. The kernel itself only says "Invalid
/// argument", or for a uprobe nothing at all. Reasons complete "cannot probe PLACE: ...".
class Barriers {
 public:
  explicit Barriers(const Target& target);

  /// What the target's files show. `address` must start an instruction.
  [[nodiscard]] std::optional<std::string> at(std::uint64_t address);

 private:
  [[nodiscard]] std::optional<std::string> in_program(std::uint64_t address) const;
  [[nodiscard]] elf::Range bounds(std::string_view start, std::string_view end) const;
  /// The addresses in a table that the linker gathers.
  [[nodiscard]] std::vector<std::uint64_t> table(std::string_view section, std::string_view name,
                                                 unsigned entry_size, bool is_relative) const;

  const Target& target_;
  std::map<std::string_view, std::uint64_t> marks_;  // The linker's symbols.
  std::vector<std::uint64_t> blacklist_;
  std::vector<std::uint64_t> traceable_;
  std::vector<std::uint64_t> jump_labels_;
  std::vector<std::uint64_t> static_calls_;
};

/// The same from the lists that the running kernel publishes, which are slow to read.
class PublishedBarriers {
 public:
  PublishedBarriers();

  [[nodiscard]] std::optional<std::string> at(std::string_view symbol) const;

 private:
  std::set<std::string, std::less<>> blacklist_;
  std::set<std::string, std::less<>> traceable_;
};

}  // namespace probe

#pragma once
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dwarf/die.h"

namespace dwarf {

struct SourceFile {
  std::string path;       // From the folder of the build, if it lies within: "fs/read_write.c".
  std::string full_path;  // With that folder.

  /// Whether `typed` names this file. Paths match from their ends, on whole components.
  [[nodiscard]] bool is_named(std::string_view typed) const;
};

/// The code from `address` on belongs to this line.
struct Row {
  std::uint64_t address = 0;
  const SourceFile* file = nullptr;
  unsigned line = 0;
  unsigned column = 0;
  unsigned view = 0;  // How many rows before it have the same address.
  bool is_statement = false;
  bool ends_prologue = false;
};

/// Reads line tables when they are first needed. Each SourceFile exists once, and lives as long as
/// this object, like the rows.
class Lines {
 public:
  /// In address order.
  [[nodiscard]] std::span<const Row> rows(const Die& unit);
  [[nodiscard]] std::span<const Row> rows(const Die& unit, elf::Range range);
  /// The row of the instruction at `address`, or null.
  [[nodiscard]] const Row* row_at(const Die& unit, std::uint64_t address);

  /// The file that DW_AT_decl_file or DW_AT_call_file names, or null.
  [[nodiscard]] const SourceFile* file_of(const Die& die, unsigned attribute = DW_AT_decl_file);

  /// The file, which may be null, and the line in which a copy of a function is defined.
  [[nodiscard]] std::pair<const SourceFile*, unsigned> declaration_of(const Die& function);

  /// Where an out-of-line function has set up its frame.
  [[nodiscard]] std::uint64_t body_of(const Die& function);

 private:
  const SourceFile* intern(const Die& unit, const char* name);

  std::map<std::string, SourceFile> files_;
  std::unordered_map<const char*, const SourceFile*> by_name_;
  std::unordered_map<const void*, std::vector<Row>> tables_;
};

}  // namespace dwarf

#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dwarf/die.h"
#include "dwarf/location.h"
#include "elf/file.h"

namespace dwarf {

/// The compilation units of a file. A split unit stands in for its skeleton.
class Units {
 public:
  /// Throws if the file has no usable DWARF.
  explicit Units(std::shared_ptr<const elf::File> file);

  [[nodiscard]] const elf::File& file() const { return *file_; }

  /// The entry at this offset of .debug_info.
  [[nodiscard]] Die die_at(std::uint64_t offset);
  /// The unit whose first entry lies there. None if it is split and its file is missing.
  [[nodiscard]] Die unit_at_offset(std::uint64_t offset);
  /// The unit whose code includes `address`, or none.
  [[nodiscard]] Die unit_at(std::uint64_t address);
  /// All units whose line table may name a file with this last component, and a few others.
  [[nodiscard]] std::vector<Die> mentioning(std::string_view file_name);

  /// The files of split units that were needed and could not be opened.
  [[nodiscard]] const std::vector<std::string>& missing_files() const { return missing_files_; }

 private:
  void read_headers_up_to(std::uint64_t offset);
  [[nodiscard]] Die without_skeleton(const Die& unit);
  const std::vector<Die>& all();

  std::shared_ptr<const elf::File> file_;
  std::string_view info_;
  Die latest_;  // The unit that die_at was last in.
  std::uint64_t headers_read_ = 0;
  std::optional<std::vector<Die>> all_;
  std::vector<std::string> missing_files_;
};

}  // namespace dwarf

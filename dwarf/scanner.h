#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "elf/file.h"

namespace dwarf {

enum class NameKind : std::uint8_t { function, variable, type, enumerator };

/// The definitions of one kind at the top level of a file's C units.
struct NameList {
  /// Set in a name that is an offset into `inline_names`, not into .debug_str.
  static constexpr std::uint32_t kInline = 1U << 31;

  struct Entry {
    std::uint32_t name = 0;
    std::uint32_t die = 0;  // For an enumerator, its enum. An offset into .debug_info.

    bool operator==(const Entry&) const = default;
  };

  /// A type or an extern variable that many units repeat stands here for only a few of them.
  std::vector<Entry> entries;
  std::string inline_names;
  /// The first entries of the units left to libdw: other languages, split units, and those that
  /// refer to other units.
  std::vector<std::uint64_t> other_units;
  /// If this is a name, entries of other names may be missing.
  std::string only;
  /// Whether it is certain that the other units define nothing of that name, and copy none of it.
  bool other_units_lack_it = false;

  /// An empty `name` stands for all.
  [[nodiscard]] bool covers(std::string_view name) const { return only.empty() || only == name; }
};

struct Sections {
  std::string_view info;
  std::string_view abbreviations;
  std::string_view string_offsets;
};

/// A section's bytes once libdw has opened the file, and so decompressed it.
[[nodiscard]] std::string_view debug_section(const elf::File& file, std::string_view name);

/// Finds names several times faster than libdw, by skipping all that it does not need. What the
/// entries mean is left to libdw. Asking for `only` one name halves the time.
[[nodiscard]] NameList scan(const elf::File& file, NameKind kind, std::string_view only = {});
/// The same on bare sections, in one thread.
[[nodiscard]] NameList scan(const Sections& sections, NameKind kind);

}  // namespace dwarf

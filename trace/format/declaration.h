#pragma once
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/format/field.h"

namespace trace::format {

/// What the lines of an event's format file declare. It is known even where libtraceevent gives
/// up, as it does on a probe's array of strings.
struct Declaration {
  /// What the kernel's own filters take a field for.
  struct Type {
    bool is_signed = false;
    bool is_filtered_as_number = false;  // They follow a pointer to char, and compare its text.
  };

  std::string name;
  std::vector<Field> fields;  // All of them, common_* first.
  std::vector<Type> types;    // For each field.
  bool is_probe = false;
  /// Whether the fields' notations say all that the "print fmt" does, as a probe's usually do.
  bool prints_as_fields = false;
};

/// The number after "ID:".
[[nodiscard]] std::optional<std::uint64_t> declared_id(std::string_view format);

/// Throws if a field's line is malformed.
[[nodiscard]] Declaration read_declaration(std::string_view format, std::endian order,
                                           unsigned long_size);

}  // namespace trace::format

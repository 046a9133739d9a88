#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

namespace dwarf {

/// The offsets in `section` from which `name` and a NUL follow. A linker lets "read" share the end
/// of "vfs_read", so they need not start a string.
[[nodiscard]] std::vector<std::uint32_t> places_of(std::string_view name, std::string_view section);

/// Every x86-64 and arm64 has vectors of 16 bytes. The wide ones are AVX2's.
enum class Vectors : std::uint8_t { narrow, wide };
[[nodiscard]] Vectors widest_vectors();

/// Tells at the speed of memory that a unit has no entry of some name, without decoding it.
class NameSieve {
 public:
  /// Lets all pass.
  NameSieve() = default;
  /// For units whose names stand in them, or in `strings` at an offset that stands in them.
  NameSieve(std::string_view name, std::string_view strings, Vectors vectors = widest_vectors());

  [[nodiscard]] bool may_hold(std::string_view unit) const;
  /// Whether a unit that fails has no "NAME<int>" either.
  [[nodiscard]] bool covers_templates() const { return covers_templates_; }

 private:
  std::vector<std::uint32_t> patterns_;  // Four bytes, of which such a unit has at least one.
  bool covers_templates_ = false;
  Vectors vectors_ = Vectors::narrow;
};

}  // namespace dwarf

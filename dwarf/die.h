#pragma once
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "elf/file.h"

namespace dwarf {

/// How deep entries may nest, and chains of references run, before the file counts as damaged.
constexpr unsigned kMaxDepth = 512;

[[noreturn]] void fail_damaged(std::string_view problem);

/// One entry of the debuginfo, or none. It and its views live as long as the file.
///
/// An entry inherits the attributes of its abstract origin and its declaration, except where a
/// function says "own".
class Die {
 public:
  Die() = default;
  explicit Die(const Dwarf_Die& raw) : raw_(raw) {}

  explicit operator bool() const { return raw_.addr != nullptr; }
  bool operator==(const Die& other) const { return raw_.addr == other.raw_.addr; }
  /// Differs between entries, and ascends within a unit.
  [[nodiscard]] const void* id() const { return raw_.addr; }
  [[nodiscard]] Dwarf_Die* raw() const { return *this ? &raw_ : nullptr; }

  [[nodiscard]] int tag() const;
  [[nodiscard]] std::string_view name() const { return text(DW_AT_name); }
  [[nodiscard]] std::string_view linkage_name() const;
  [[nodiscard]] bool has_own(unsigned attribute) const;
  [[nodiscard]] bool flag(unsigned attribute) const;
  [[nodiscard]] std::string_view text(unsigned attribute) const;
  [[nodiscard]] std::optional<std::uint64_t> number(unsigned attribute) const;
  [[nodiscard]] Die reference(unsigned attribute) const;
  [[nodiscard]] Die own_reference(unsigned attribute) const;
  [[nodiscard]] unsigned declared_line() const;

  /// The entry that all copies of this function, block or variable share; itself if it is no copy.
  [[nodiscard]] Die origin() const;
  /// The origin's declaration within its class or namespace, or else the origin.
  [[nodiscard]] Die declaration() const;
  [[nodiscard]] Die unit() const;
  /// Whether its unit is in C, where names have no scopes and functions do not nest.
  [[nodiscard]] bool is_in_c() const;

  /// Without empty ones.
  [[nodiscard]] std::vector<elf::Range> ranges() const;
  [[nodiscard]] bool has_code() const { return has_own(DW_AT_low_pc) || has_own(DW_AT_ranges); }
  [[nodiscard]] bool contains(std::uint64_t address) const;
  /// Where this copy of a function starts to run.
  [[nodiscard]] std::optional<std::uint64_t> entry() const;

  class Iterator;
  /// An entry is the range of its children.
  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

 private:
  mutable Dwarf_Die raw_{};  // libdw caches the abbreviation in it.
};

class Die::Iterator {
 public:
  explicit Iterator(const Die& first) : current_(first) {}

  const Die& operator*() const { return current_; }
  Iterator& operator++();
  bool operator==(std::default_sentinel_t /*end*/) const { return !current_; }

 private:
  Die current_;
};

}  // namespace dwarf

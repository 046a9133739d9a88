#pragma once
#include <memory>
#include <optional>

#include "dwarf/index.h"
#include "dwarf/lines.h"
#include "dwarf/location.h"
#include "dwarf/type.h"
#include "dwarf/units.h"

namespace dwarf {

/// The DWARF of one file. Each part is read when it is first needed. One thread uses it at a time.
class DebugInfo : public TypeSource {
 public:
  /// `image` is the file with the code, which may be `file` itself. Throws if the DWARF is
  /// unusable.
  DebugInfo(std::shared_ptr<const elf::File> file, std::shared_ptr<const elf::File> image);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo() override = default;

  [[nodiscard]] Units& units() { return units_; }
  [[nodiscard]] Index& index() { return index_; }
  [[nodiscard]] Lines& lines() { return lines_; }

  /// The out-of-line function whose code includes `address`, or none.
  [[nodiscard]] Die function_at(std::uint64_t address);
  /// How to compute the caller's stack pointer (the CFA) at `address`.
  [[nodiscard]] std::optional<Expression> frame_address(std::uint64_t address);

  /// The type that an entry describes, or a function's.
  [[nodiscard]] TypePtr as_type(const Die& die);
  [[nodiscard]] TypePtr type_of(const Die& variable) {
    return as_type(variable.reference(DW_AT_type));
  }

  [[nodiscard]] std::vector<TypePtr> find_types(std::string_view name) override;
  [[nodiscard]] TypePtr find_enum_with(std::string_view enumerator) override;
  [[nodiscard]] std::vector<std::string_view> type_names() override;
  [[nodiscard]] std::vector<std::string_view> enumerator_names() override;

 private:
  std::shared_ptr<const elf::File> image_;
  Units units_;
  Index index_;
  Lines lines_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> exception_frames_;
};

/// "put" for "app::Store<a::b>::put".
[[nodiscard]] std::string_view last_component(std::string_view name);

/// Whether `typed` is all of `qualified` or its last components. Spaces do not count, and template
/// arguments only where `typed` has them.
[[nodiscard]] bool names_match(std::string_view typed, std::string_view qualified);

}  // namespace dwarf

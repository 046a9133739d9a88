#pragma once
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dwarf/type.h"

struct btf;

namespace dwarf {

/// The types and function prototypes that a kernel or a module carries with it.
class Btf : public TypeSource {
 public:
  /// `path` holds raw BTF, or is an ELF file with a .BTF section. A module's BTF builds on the
  /// kernel's, which must outlive it. Throws if it cannot be read.
  explicit Btf(const std::string& path, const Btf* base = nullptr);

  /// The types of the functions of this name that this file, not its base, describes.
  [[nodiscard]] std::vector<TypePtr> find_functions(std::string_view name) const;
  [[nodiscard]] std::vector<std::string_view> function_names() const;
  /// Null if there is not exactly one. Most kernels describe only their per-CPU variables.
  [[nodiscard]] TypePtr find_variable(std::string_view name) const;
  /// A struct or union that `other` has too, but lays out differently. This file may leave members
  /// out, as one that was cut down for a BPF program does.
  [[nodiscard]] std::optional<std::string_view> find_disagreement(const Btf& other) const;

  [[nodiscard]] std::vector<TypePtr> find_types(std::string_view name) override;
  [[nodiscard]] TypePtr find_enum_with(std::string_view enumerator) override;
  [[nodiscard]] std::vector<std::string_view> type_names() override;
  [[nodiscard]] std::vector<std::string_view> enumerator_names() override;

 private:
  std::unique_ptr<btf, void (*)(btf*)> handle_;
  unsigned first_own_ = 1;
};

}  // namespace dwarf

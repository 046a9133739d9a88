#pragma once
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "elf/symbols.h"

namespace elf {

/// The symbols of a running kernel, from /proc/kallsyms or a copy of it.
class Kallsyms {
 public:
  explicit Kallsyms(std::string text);
  Kallsyms(const Kallsyms&) = delete;
  Kallsyms& operator=(const Kallsyms&) = delete;
  ~Kallsyms() = default;

  /// By module, the kernel itself being "". Each list is in address order, and a symbol's size
  /// reaches to the next one.
  [[nodiscard]] const std::map<std::string_view, std::vector<Symbol>>& modules() const {
    return modules_;
  }
  /// False if the kernel showed zeros, as it does to a reader without privilege.
  [[nodiscard]] bool has_addresses() const { return has_addresses_; }
  /// Whether it lists more than functions, which takes CONFIG_KALLSYMS_ALL.
  [[nodiscard]] bool has_variables() const;

 private:
  std::string text_;
  std::map<std::string_view, std::vector<Symbol>> modules_;
  bool has_addresses_ = false;
};

}  // namespace elf

#pragma once
#include <string>
#include <string_view>

namespace elf {

enum class Parameters { omit, show };

/// A C++ or Rust symbol as its source spells it. Any other name comes back as it is.
[[nodiscard]] std::string demangle(std::string_view symbol, Parameters parameters);

}  // namespace elf

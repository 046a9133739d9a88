#pragma once
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace trace::format {

struct Function {
  std::string_view name;  // Must stay valid while formats print.
  std::uint64_t start = 0;
};

/// What printing needs to know of the kernel that made the events.
struct TracedKernel {
  std::endian order = std::endian::native;
  unsigned long_size = sizeof(long);
  /// Constant strings, of which events store only the address.
  std::unordered_map<std::uint64_t, std::string> strings;
  /// The function that holds an address. May be unset.
  std::function<std::optional<Function>(std::uint64_t)> function_at;
  /// The same, in the process whose event is being printed.
  std::function<std::optional<Function>(std::uint64_t)> user_function_at;
};

}  // namespace trace::format

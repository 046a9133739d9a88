#include "trace/script/duration_text.h"

#include <fmt/core.h>

namespace trace::script {

std::string duration_text(std::uint64_t nanoseconds) {
  if (nanoseconds < 1000) return fmt::format("{}ns", nanoseconds);
  auto value = static_cast<double>(nanoseconds) / 1000;
  const char* unit = "us";
  for (const char* larger : {"ms", "s"}) {
    if (value < 999.5) break;
    value /= 1000;
    unit = larger;
  }
  int decimals = 0;  // For three digits in all, after rounding.
  if (value < 99.95) decimals = 1;
  if (value < 9.995) decimals = 2;
  return fmt::format("{:.{}f}{}", value, decimals, unit);
}

}  // namespace trace::script

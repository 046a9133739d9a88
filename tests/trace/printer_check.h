#pragma once
#include <string>
#include <string_view>

namespace tests {

/// Prints seeded random payloads with our printer and with libtraceevent's. Returns the first pair
/// of texts that differ, or "" if none does. Nothing is compared for a format that is not compiled;
/// `compared` counts those that are.
[[nodiscard]] std::string printer_difference(const std::string& system, std::string_view format,
                                             int rounds, int& compared);

}  // namespace tests

#pragma once
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.h"

/// What each fuzzer defines. Any input must end normally or in a base::Error.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace tests {

/// The body of a fuzzer: gives `take` the input, and lets it refuse.
template <typename Take>
int fuzz(const std::uint8_t* data, std::size_t size, const Take& take) {
  try {
    take(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const base::Error& error) {
    (void)base::render(error.diagnostic());
  }
  return 0;
}

}  // namespace tests

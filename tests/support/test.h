#pragma once
#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>

#include "base/error.h"

namespace tests {

#if CATCH_VERSION_MAJOR >= 3
inline auto Contains(const std::string& part) {
  return Catch::Matchers::ContainsSubstring(part);
}
#else
using Catch::Matchers::Contains;
#endif

/// What the user would read if `action` throws an Error, or "no error".
template <typename Action>
std::string error_of(const Action& action) {
  try {
    (void)action();
  } catch (const base::Error& error) {
    return base::render(error.diagnostic());
  }
  return "no error";
}

}  // namespace tests

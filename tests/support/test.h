#pragma once
#include <catch2/catch.hpp>
#include <string>

#include "base/error.h"

namespace tests {

using Catch::Matchers::Contains;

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

#include "tests/support/fixtures.h"

#include <fmt/core.h>

namespace tests {

std::string fixture(std::string_view name) {
  return fmt::format("{}/tests/fixtures/{}", BUILD_FOLDER, name);
}

std::string fixture_source(std::string_view name) {
  return fmt::format("{}/tests/fixtures/{}", SOURCE_FOLDER, name);
}

std::string built_tool(std::string_view name) {
  return fmt::format("{}/bin/{}", BUILD_FOLDER, name);
}

}  // namespace tests

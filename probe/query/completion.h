#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "probe/target/targets.h"

namespace probe {

struct NextWords {
  std::size_t start = 0;  // Of the word that the text ends in.
  std::vector<std::string> words;
};

/// The functions, markers, variables, members or types that can stand where `text`, the start of a
/// spec, ends. Some of them may not begin like its last word. Throws if what comes before is wrong.
[[nodiscard]] NextWords complete(std::string_view text, Targets& targets);

}  // namespace probe

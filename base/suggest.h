#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace base {

/// "did you mean 'f_mode'?" for the candidates nearest to `typed`, or "" if none is near.
[[nodiscard]] std::string did_you_mean(std::string_view typed,
                                       const std::vector<std::string_view>& candidates);
[[nodiscard]] std::string did_you_mean(std::string_view typed,
                                       const std::vector<std::string>& candidates);

}  // namespace base

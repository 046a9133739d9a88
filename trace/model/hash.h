#pragma once
#include <cstdint>

namespace trace::model {

/// Folds `word` into `hash`. All bits of the result are good.
[[nodiscard]] constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  const __uint128_t product = __uint128_t{hash ^ word ^ 0x2d358dccaa6c78a5} * 0x9e3779b97f4a7c15;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

}  // namespace trace::model

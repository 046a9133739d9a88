#include "dwarf/name_sieve.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>

#include "base/byte_reader.h"

namespace dwarf {
namespace {

/// With more signs than this, decoding the units is quicker.
constexpr std::size_t kMostSigns = 5;

/// Whether either word stands in `bytes`, at any alignment. Wherever it does, its first two bytes
/// or its middle two lie at an even offset, so only those offsets need a look.
bool has_word(std::string_view bytes, std::uint32_t first, std::uint32_t second) {
  // Every x86-64 and arm64 has vectors of this size.
  using Halves = std::uint16_t __attribute__((vector_size(16)));
  constexpr std::size_t kBlock = 128;
  const auto is_at = [&](std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end && at + 4 <= bytes.size(); ++at) {
      const auto word = base::load<std::uint32_t>(bytes.data() + at);
      if (word == first || word == second) return true;
    }
    return false;
  };
  const auto half = [](std::uint32_t word) { return static_cast<std::uint16_t>(word); };
  std::size_t at = 0;
  for (; at + kBlock <= bytes.size(); at += kBlock) {
    __builtin_prefetch(bytes.data() + at + 2048);
    __builtin_prefetch(bytes.data() + at + 2048 + 64);
    Halves hits = {};
#pragma GCC unroll 8
    for (std::size_t part = 0; part < kBlock; part += sizeof(Halves)) {
      Halves halves;
      std::memcpy(&halves, bytes.data() + at + part, sizeof halves);
      hits |= (halves == half(first)) | (halves == half(first >> 8)) | (halves == half(second)) |
              (halves == half(second >> 8));
    }
    const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(hits);
    if ((words[0] | words[1]) != 0 && is_at(at - (at > 0 ? 1 : 0), at + kBlock)) return true;
  }
  return is_at(at - (at > 0 ? 1 : 0), bytes.size());
}

}  // namespace

std::vector<std::uint32_t> places_of(std::string_view name, std::string_view section) {
  std::vector<std::uint32_t> places;
  const std::string needle = std::string(name) + '\0';
  const char* end = section.data() + section.size();
  for (const char* at = section.data(); at != end; ++at) {
    at = static_cast<const char*>(::memmem(at, end - at, needle.data(), needle.size()));
    if (at == nullptr) break;
    places.push_back(static_cast<std::uint32_t>(at - section.data()));
  }
  return places;
}

NameSieve::NameSieve(std::string_view name, std::string_view strings) {
  if (name.size() < 3) return;
  signs_ = places_of(name, strings);
  signs_.push_back(base::load<std::uint32_t>(std::string(name).c_str()));
  if (signs_.size() > kMostSigns) signs_.clear();
}

bool NameSieve::may_hold(std::string_view unit) const {
  for (std::size_t index = 0; index < signs_.size(); index += 2) {
    if (has_word(unit, signs_[index], signs_[std::min(index + 1, signs_.size() - 1)])) return true;
  }
  return signs_.empty();
}

}  // namespace dwarf

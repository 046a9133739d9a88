#include "dwarf/name_sieve.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/byte_reader.h"

namespace dwarf {
namespace {

/// With more signs than this, decoding the units is quicker.
constexpr std::size_t kMostSigns = 5;

/// Whether either word stands in `bytes`, at any alignment.
bool has_word(std::string_view bytes, std::uint32_t first, std::uint32_t second) {
  // Every x86-64 and arm64 has vectors of this size.
  using Words = std::uint32_t __attribute__((vector_size(16)));
  Words hits = {};
  std::size_t at = 0;
  for (; at + sizeof(Words) + 3 <= bytes.size(); at += sizeof(Words)) {
    __builtin_prefetch(bytes.data() + at + 2048);
#pragma GCC unroll 4
    for (std::size_t shift = 0; shift < 4; ++shift) {
      Words words;
      std::memcpy(&words, bytes.data() + at + shift, sizeof words);
      hits |= (words == first) | (words == second);
    }
  }
  for (; at + 4 <= bytes.size(); ++at) {
    const auto word = base::load<std::uint32_t>(bytes.data() + at);
    if (word == first || word == second) return true;
  }
  return (hits[0] | hits[1] | hits[2] | hits[3]) != 0;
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

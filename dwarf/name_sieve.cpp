#include "dwarf/name_sieve.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>

#include "base/byte_reader.h"

namespace dwarf {
namespace {

/// With more patterns than this, decoding the units is quicker.
constexpr std::size_t kMostPatterns = 5;
constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kBytesAhead = 2048;  // For prefetching.

/// Whether either word stands in `bytes`, at any alignment. Wherever it does, its first two bytes
/// or its middle two lie at an even offset, so only those offsets need a look. Vectors compare a
/// block's pairs of bytes with those four pairs, and a block with a match is searched byte by byte.
template <typename Halves>
[[gnu::always_inline]] inline bool has_word(std::string_view bytes, std::uint32_t first,
                                            std::uint32_t second) {
  constexpr std::size_t kBlock = 2 * kCacheLine;
  // A word whose middle starts a block begins one byte before it.
  const auto is_at = [&](std::size_t begin, std::size_t end) {
    for (std::size_t at = begin == 0 ? 0 : begin - 1; at < end && at + 4 <= bytes.size(); ++at) {
      const auto word = base::load<std::uint32_t>(bytes.data() + at);
      if (word == first || word == second) return true;
    }
    return false;
  };
  const auto half = [](std::uint32_t word) { return static_cast<std::uint16_t>(word); };
  std::size_t at = 0;
  for (; at + kBlock <= bytes.size(); at += kBlock) {
    __builtin_prefetch(bytes.data() + at + kBytesAhead);
    __builtin_prefetch(bytes.data() + at + kBytesAhead + kCacheLine);
    Halves hits = {};
#pragma GCC unroll 8
    for (std::size_t part = 0; part < kBlock; part += sizeof(Halves)) {
      Halves halves;
      std::memcpy(&halves, bytes.data() + at + part, sizeof halves);
      hits |= (halves == half(first)) | (halves == half(first >> 8)) | (halves == half(second)) |
              (halves == half(second >> 8));
    }
    std::uint64_t any = 0;
#pragma GCC unroll 4
    for (const auto word : std::bit_cast<std::array<std::uint64_t, sizeof hits / 8>>(hits))
      any |= word;
    if (any != 0 && is_at(at, at + kBlock)) return true;
  }
  return is_at(at, bytes.size());
}

bool has_word_narrow(std::string_view bytes, std::uint32_t first, std::uint32_t second) {
  using Halves = std::uint16_t __attribute__((vector_size(16)));
  return has_word<Halves>(bytes, first, second);
}

#ifdef __x86_64__
[[gnu::target("avx2")]]
#endif
bool has_word_wide(std::string_view bytes, std::uint32_t first, std::uint32_t second) {
  using Halves = std::uint16_t __attribute__((vector_size(32)));
  return has_word<Halves>(bytes, first, second);
}

std::vector<std::uint32_t> occurrences(std::string_view needle, std::string_view section) {
  std::vector<std::uint32_t> places;
  const char* end = section.data() + section.size();
  for (const char* at = section.data(); at != end; ++at) {
    at = static_cast<const char*>(::memmem(at, end - at, needle.data(), needle.size()));
    if (at == nullptr) break;
    places.push_back(static_cast<std::uint32_t>(at - section.data()));
  }
  return places;
}

}  // namespace

Vectors widest_vectors() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return Vectors::wide;
#endif
  return Vectors::narrow;
}

std::vector<std::uint32_t> places_of(std::string_view name, std::string_view section) {
  return occurrences(std::string(name) + '\0', section);
}

NameSieve::NameSieve(std::string_view name, std::string_view strings, Vectors vectors)
    : vectors_(vectors) {
  // An entry holds the offset of its name, or the name itself, which with its NUL must fill a word.
  if (name.size() + 1 < sizeof(std::uint32_t)) return;
  covers_templates_ = name.size() >= sizeof(std::uint32_t);
  for (const std::uint32_t place : occurrences(name, strings)) {
    const std::string_view rest = strings.substr(place + name.size());
    if (rest.starts_with('\0')) patterns_.push_back(place);
    if (rest.starts_with('<') || rest.starts_with(" <") || rest.starts_with('['))
      covers_templates_ = false;
  }
  patterns_.push_back(base::load<std::uint32_t>(std::string(name).c_str()));
  if (patterns_.size() > kMostPatterns) patterns_.clear();
}

bool NameSieve::may_hold(std::string_view unit) const {
  const auto has = vectors_ == Vectors::wide ? has_word_wide : has_word_narrow;
  for (std::size_t index = 0; index < patterns_.size(); index += 2) {
    if (has(unit, patterns_[index], patterns_[std::min(index + 1, patterns_.size() - 1)]))
      return true;
  }
  return patterns_.empty();
}

}  // namespace dwarf

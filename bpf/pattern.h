#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "bpf/frame.h"

namespace bpf {

/// A glob or a literal, as an automaton whose states are the bits of a word.
///
/// Bit N is set if the text so far can match the first N parts of the pattern that each take one
/// byte. A star lets the state before it stay. So for each byte,
///
///     states = ((states << 1) & table[byte]) | (states & stars)
///
/// and the text matches if the last state is set at its end. It needs no backtracking, which the
/// verifier would not follow.
struct Pattern {
  PatternTable table{};
  std::uint64_t stars = 0;
  unsigned length = 0;

  /// Nothing if there are too many parts, or a kind of bracket that is not known here.
  [[nodiscard]] static std::optional<Pattern> of_glob(const std::string& glob);
  [[nodiscard]] static std::optional<Pattern> of_literal(const std::string& text);
};

/// Writes the code that matches the r2 bytes at r3, up to a NUL. It goes to `open` if they are too
/// many to tell.
void match(Frame& frame, const Pattern& pattern, Label yes, Label no, Label open);

}  // namespace bpf

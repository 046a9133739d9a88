#pragma once
#include <map>

#include "why/state.h"

// What a function could have done, had it gone another way.
namespace why {

/// Branches that are taken to go the way they went, and where to.
using Pins = std::map<Place, Place>;

/// How the ways on from some places end.
struct Prospect {
  bool same = false;  // As the call did.
  bool other_error = false;
  bool anything = false;  // In a success, or in a way that is not known.
  bool is_complete = true;
  std::size_t visits = 0;  // The instructions that it took to find that out.

  /// `state` is the one at `start`, and `ending` the one in which the call did end.
  void add(const Code& code, Place start, const State& state, const Goal& goal, const State& ending,
           const Pins& pins);
};

/// Stands for whichever errno, since no code tests for it by its number.
constexpr std::int64_t kAnyErrno = -4000;

/// Whether the function may return what the call at `place` does, if that is `value`.
[[nodiscard]] bool may_pass_on(const Code& code, Place place, std::int64_t value);

}  // namespace why

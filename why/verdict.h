#pragma once
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "why/route.h"

namespace why {

/// A failing call's result.
struct Failure {
  std::int64_t value = 0;  // A negative errno, or 0 for NULL.
  unsigned size = 8;       // Of the return type.
  std::string_view name;   // "EINVAL", "NULL" or empty.
};

/// The instruction at which a call's result was decided.
struct Verdict {
  enum class Reason : std::uint8_t {
    condition,  // After this branch, or this choice by the flags, the error was certain.
    callee,     // This call returned it.
    stored,     // This call wrote it through a pointer.
    fault,      // This access to memory faulted.
    computed,   // It was loaded or computed here, and never tested.
    always,     // No branch could have avoided it.
    argument,   // The caller gave it.
  };

  Reason reason = Reason::condition;
  std::size_t step = 0;  // In the route.
  /// If the deciding branch only chose among errors, the one after which some error was certain.
  std::optional<std::size_t> doomed;
  /// Later branches that may also have mattered: what lies behind their other side is too tangled.
  std::vector<std::size_t> doubts;
  unsigned argument = 0;  // The register in which it came, if it did.
};

/// Nothing if the route cannot have ended with `failure`.
[[nodiscard]] std::optional<Verdict> judge(const Code& code, const Route& route,
                                           const std::vector<NodeHit>& node_hits, Failure failure);

/// Whether the function may return what the call at `place` does.
[[nodiscard]] bool may_pass_on(const Code& code, Place place, Failure failure);

/// Without a route: the branches that lead straight to this error, and the calls that may return
/// it.
[[nodiscard]] std::vector<Place> suspects(const Code& code, Failure failure);

}  // namespace why

#pragma once
#include <optional>
#include <string_view>

#include "probe/pairs.h"

namespace probe {

/// What it takes to see each write to one number in the kernel's memory.
struct Watchpoint {
  // The outputs of `finder`.
  static constexpr const char* kAddress = "address";
  static constexpr const char* kContents = "contents";
  // The outputs of `writes`, and the numbers of the Expr::Kind::argument that they are made of:
  // what the memory held before a write, and after it.
  static constexpr const char* kOld = "old";
  static constexpr const char* kNew = "new";
  static constexpr std::uint64_t kOldWord = 0;
  static constexpr std::uint64_t kNewWord = 1;

  base::Span span;    // What the user wrote for it.
  std::string name;   // As a field would be called.
  unsigned size = 0;  // Of the memory. For a bit field, that of the unit which holds it.
  Tap writes;
  /// Says where the memory lies: at the first hit if `needs_hit`, and else as a snapshot.
  Tap finder;
  bool needs_hit = false;
  std::vector<base::Diagnostic> warnings;
};

/// `expression` is over globals, or over the variables at the point `at`. If it cannot be read at a
/// function's start, the first line is taken at which it can. Throws unless it is one number in
/// memory. `decodes_unasked` is as in Options.
[[nodiscard]] Watchpoint plan_watchpoint(std::string_view expression,
                                         const std::optional<std::string>& at, Targets& targets,
                                         bool decodes_unasked);

}  // namespace probe

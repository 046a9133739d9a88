#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/ktrace/live_flags.h"
#include "why/inquiry.h"

namespace cli::ktrace {

struct WhyFlags {
  LiveFlags live;
  why::Question question;
  std::optional<trace::format::Expression> where;
  std::string system_call;
  std::vector<std::string> into;
  bool has_depth = false;
  bool may_rerun = false;
  std::uint64_t limit = UINT64_MAX;

  [[nodiscard]] bool has_callees() const { return has_depth || !into.empty(); }
  /// "2 of 5 calls failed", for the closing line.
  [[nodiscard]] std::string count_text(std::uint64_t failures, std::uint64_t calls,
                                       std::string_view noun, std::uint64_t unjudged) const;
};

/// `why` where it finds the callees by itself. Returns the exit status.
[[nodiscard]] int descend(WhyFlags& flags, probe::Targets& targets);

}  // namespace cli::ktrace

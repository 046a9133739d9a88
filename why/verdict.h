#pragma once
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "why/survey.h"

namespace why {

/// The instruction at which a call's result was decided, on some of the ways that it can have gone.
struct Verdict {
  enum class Reason : std::uint8_t {
    condition,  // After this branch, or this choice by the flags, the error was certain.
    callee,     // This call returned it.
    stored,     // This call wrote it through a pointer.
    fault,      // This access to memory faulted.
    computed,   // It was computed here, or taken from a table.
    always,     // No branch could have avoided it.
    argument,   // The caller gave it.
    loaded,     // It was read here from an object, in which it existed already.
  };

  Reason reason = Reason::condition;
  Step step;
  Word word;  // The value itself, which says more of its origin.
  /// If the deciding branch only chose among errors, the one after which some error was certain.
  std::optional<Place> doomed;
  std::optional<Step> doomed_by_call;  // The call whose result that one is about.
  /// Later branches that may also have mattered: what lies behind their other side is too tangled.
  std::vector<Place> doubts;
  std::optional<Step> tested_call;  // The call whose result the condition is about.
  /// The last test on the way that has found another errno, which this one may be a conversion of.
  struct Found {
    Place test = 0;
    std::int64_t error = 0;
    std::vector<Word> words;  // Each that may have held it.
  };
  std::optional<Found> found;
  std::optional<Word> found_same;  // What an earlier test has found to be this same errno.
  std::vector<Step> path;          // The forks and calls of one such way, up to `step`.
};

struct Verdicts {
  std::vector<Verdict> all;  // Empty if no way fits. Those that are nearer to the entry come first.
  /// The forks of which the evidence does not tell the side, on the ways that fit.
  std::vector<Place> open_forks;
  std::set<Step> stores;      // Of a Goal::Store: the last such store of each way that makes one.
  std::size_t vertices = 0;   // Of the survey, as a measure of the work.
  bool is_cut = false;        // There may be more.
  bool is_sure_store = true;  // Of a Goal::Store: each way that fits makes such a store.
};

/// The verdict that a word's origin gives by itself.
[[nodiscard]] Verdict source_of(const Word& word);

[[nodiscard]] Verdicts judge(const Code& code, const Evidence& evidence, const Goal& goal);

}  // namespace why

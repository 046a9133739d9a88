#include "why/corrections.h"

#include <algorithm>

#include "why/lines.h"

namespace why {
namespace {

using Reason = Verdict::Reason;

/// False only if the call was seen to return something else.
bool may_have_returned(const Call& call, Step step, const Failure& failure) {
  const std::vector<Clue>& clues = call.evidence.clues;
  if (step.clues >= clues.size()) return true;
  const Clue& clue = clues[step.clues];
  return clue.place != step.place || !clue.is_return || failure.as_int().is_in(clue.value);
}

/// A compiler puts a constant in place of a variable whose value it knows: from an earlier test, or
/// since a callee has only that one errno. The source then shows that the branch does not choose
/// the error, and this gives the verdict on the variable. Any other verdict stays as it is.
Verdict past_known_value(const Call& call, const Verdict& verdict, const Failure& failure) {
  const bool may_be_known = verdict.tested_call || verdict.found_same;
  if (verdict.reason != Reason::condition || failure.value >= 0 || !may_be_known) return verdict;
  const FollowedFunction& function = *call.function;
  const Lines::Part part = function.lines->part_of(function, verdict.step.place, failure.name);
  if (part != Lines::Part::forwards && part != Lines::Part::none) return verdict;
  std::optional<Word> word = verdict.found_same;
  if (part == Lines::Part::forwards && verdict.tested_call &&
      may_have_returned(call, *verdict.tested_call, failure)) {
    word = Word{.origin = Word::Origin::result, .step = *verdict.tested_call};
  }
  if (!word) return verdict;
  Verdict source = source_of(*word);
  const auto is_later = [&](Step step) {
    return step == word->step || step.clues > word->step.clues;
  };
  source.path.assign(verdict.path.begin(), std::ranges::find_if(verdict.path, is_later));
  source.path.push_back(word->step);
  return source;
}

/// "if (copy_to_user(...)) ret = -EFAULT" could have replaced an error, and yet has not chosen it.
/// Nor has "if (stale) return -ECHILD" just before the error's own return. Where the source shows
/// that, the verdict is the branch after which some error was certain.
Verdict past_replacement(const Call& call, Verdict verdict, const Failure& failure) {
  if (verdict.reason != Reason::condition || !verdict.doomed) return verdict;
  const auto part_of = [&](Place place) {
    return call.function->lines->part_of(*call.function, place, failure.name);
  };
  std::vector<Step>& path = verdict.path;
  const auto doomed = std::ranges::find(path.rbegin(), path.rend(), *verdict.doomed, &Step::place);
  const Lines::Part part = part_of(verdict.step.place);
  if (doomed == path.rend() || (part != Lines::Part::none && part != Lines::Part::lets_pass) ||
      part_of(*verdict.doomed) != Lines::Part::may_choose) {
    return verdict;
  }
  return {.step = *doomed,
          .word = verdict.word,
          .tested_call = verdict.doomed_by_call,
          .path = {path.begin(), doomed.base()}};
}

}  // namespace

Verdict corrected(const Call& call, const Verdict& verdict, const Failure& failure) {
  return past_replacement(call, past_known_value(call, verdict, failure), failure);
}

}  // namespace why

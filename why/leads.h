#pragma once
#include <map>
#include <set>
#include <string>
#include <vector>

#include "why/calls.h"
#include "why/verdict.h"

namespace why {

/// One way in which a failure can have come about, from the failing call to where it was decided.
struct Lead {
  /// One call's part in it.
  struct Link {
    Call* call = nullptr;
    Verdict verdict;
    Failure failure;
    std::optional<Goal::Store> store;  // Set if the call has stored it, and not returned it.
    /// If the call can have gone other ways, the forks at which probes would tell.
    std::vector<Place> open_forks;

    [[nodiscard]] Goal goal() const { return {failure, store}; }
    /// Whether the call stores it in any case, as the value that holds unless another is stored.
    [[nodiscard]] bool is_default() const {
      return store && verdict.reason == Verdict::Reason::always;
    }
  };

  std::vector<Link> links;  // Never empty, unless the failing call's code is not known.
  /// The innermost call that was seen to have the error, which may lie below the last link's.
  const Call* innermost = nullptr;
  std::string doubt;  // Why the last link is not the end of it.
};

/// The places that earlier runs of the same failure have left possible, by function, caller and
/// value. The probes of one run need then only tell these apart.
using Suspects =
    std::map<std::tuple<const FollowedFunction*, std::string, std::int64_t>, std::set<Place>>;

struct Leads {
  std::vector<Lead> all;
  bool is_cut = false;      // A search has reached its limit, so there may be more.
  bool has_misfit = false;  // What was seen of some call fits no way through its code.
  Suspects suspects;        // What is still possible now.
};

/// How far an answer is expected to go.
enum class Reach : std::uint8_t {
  asked,   // To the functions that the user named. A callee of theirs is an answer.
  origin,  // To the line that made the error.
};

/// All that fit the calls. It goes into each callee that Calls offers, from a load to the store,
/// and from a conversion to the errno that it has found.
[[nodiscard]] Leads find_leads(Calls& calls, Call& from, Failure failure, Reach reach,
                               const Suspects& earlier = {});

}  // namespace why

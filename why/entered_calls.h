#pragma once
#include <deque>
#include <functional>

#include "why/calls.h"

namespace why {

/// For a trail in which each followed function has a probe at its entry. Their returns need none:
/// the next hit's stack pointer shows them.
class EnteredCalls final : public Calls {
 public:
  /// Names the function at an address of the running code; "" if it cannot.
  using Namer = std::function<std::string(std::uint64_t)>;

  /// The first hit is the entry of `root`, unless the trail has a doubt. `closed` are the callees
  /// in which the kernel allows no probes. All must outlive this.
  EnteredCalls(const Trail& trail, FollowedFunction& root,
               const std::vector<FollowedFunction*>& closed, Namer name_of);

  [[nodiscard]] Call& root() override { return calls_.front(); }
  void open(Call& /*call*/) override {}
  [[nodiscard]] Call* callee_at(Call& call, Step step) override;
  [[nodiscard]] std::string callee_name(const Call& call, Step step) override;

 private:
  void split();
  Call& add_unseen(FollowedFunction& function, Call* caller);

  const std::vector<FollowedFunction*>& closed_;
  Namer name_of_;
  std::deque<Call> calls_;
};

}  // namespace why

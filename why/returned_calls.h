#pragma once
#include <deque>
#include <set>

#include "why/calls.h"
#include "why/kernel_code.h"

namespace why {

/// The kernel's functions whose returns had a probe in one run, by their running addresses.
using Watched = std::set<std::uint64_t>;

/// Throws if the kernel has neither of the two ways to find a function's callees.
void require_way_to_callees(const probe::Target& target);

/// Null if the function has no debuginfo, or cannot be decoded.
[[nodiscard]] FollowedFunction* code_of(KernelCode& kernel, Functions& functions,
                                        const KernelCode::Symbol& function);

/// Whether a probe can be put on the function's return.
[[nodiscard]] bool can_watch(KernelCode& kernel, Functions& functions,
                             const KernelCode::Symbol& function);

/// For a trail of the kernel's, with the returns of any functions and no entries.
///
/// Read from its end, such a trail has each call before all that it has called. A return says where
/// it leads and with which stack pointer, and so whose callee it was. If that function has had no
/// probe itself, a call of it is made up, which is not "seen".
class ReturnedCalls final : public Calls {
 public:
  /// `root` is the function that has failed. All that is passed must outlive this.
  ReturnedCalls(const Trail& trail, const KernelCode::Symbol& root, const Watched& watched,
                KernelCode& kernel, Functions& functions);

  [[nodiscard]] Call& root() override { return *root_; }
  void open(Call& call) override;
  [[nodiscard]] Call* callee_at(Call& call, Step step) override;
  [[nodiscard]] std::string callee_name(const Call& call, Step step) override;
  [[nodiscard]] std::vector<Call*> calls_before(std::size_t order) override;
  [[nodiscard]] bool are_all_known() const override { return KernelCode::can_sweep(); }
  [[nodiscard]] Call* likely_source(const Call& call, const Failure& failure) override;

  /// In no order.
  [[nodiscard]] const std::deque<Call>& all() const { return calls_; }
  /// The function that an open call calls at this step, if that is known.
  [[nodiscard]] const KernelCode::Symbol* target_of(const Call& call, Step step);

 private:
  void split();
  Call& add(const KernelCode::Symbol* function, Call* caller, std::size_t order);
  Call& holder_of(const KernelCode::Symbol* function, std::uint64_t stack, std::size_t order,
                  std::vector<Call*>& open);
  [[nodiscard]] bool is_tail(std::size_t order, std::vector<Call*>& open);
  [[nodiscard]] Call* seen_callee(const Call& call, Step step) const;
  Call& unseen_call(const KernelCode::Symbol& function, Call* caller, std::size_t begin,
                    std::size_t end);
  void add_return_clue(Call& call, const Call::Event& event);
  void find_exits(Call& call);

  const Watched& watched_;
  KernelCode& kernel_;
  Functions& functions_;
  std::deque<Call> calls_;
  Call* root_ = nullptr;
};

}  // namespace why

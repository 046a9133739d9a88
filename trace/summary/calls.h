#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "trace/summary/gaps.h"
#include "trace/summary/pending.h"

namespace trace::summary {

/// The calls that were seen to begin and not yet to end. Each key, such as a thread or a stack
/// pointer, has its own stack of them. Some never end, so memory is bounded: the oldest are
/// abandoned.
template <typename Key, typename Item, typename Hash = std::hash<Key>>
class Calls {
 public:
  struct Call {
    std::uint64_t time = 0;  // Of its entry.
    Item item{};
  };
  struct Limits {
    std::size_t keys = 0;   // As Pending's capacity.
    std::size_t depth = 0;  // Of one key's stack. With 1, a call replaces the one before it.
  };
  using Abandon = std::function<void(const Call&)>;

  /// `abandon` is told of each call that is given up. `gaps` must outlive this.
  Calls(
      const Gaps& gaps, Limits limits, Abandon abandon = [](const Call&) {})
      : gaps_(gaps),
        depth_(limits.depth),
        abandon_(abandon),
        stacks_(limits.keys,
                [abandon](const Stack& stack) { std::ranges::for_each(stack, abandon); }) {}

  /// The result, like that of open(), is valid until the next change.
  Item& enter(const Key& key, std::uint64_t time) {
    Stack& stack = stacks_.put(key);
    if (stack.size() == depth_) {
      abandon_(stack.front());
      stack.erase(stack.begin());
    }
    return stack.emplace_back(Call{time}).item;
  }

  /// Outermost first.
  [[nodiscard]] std::span<Call> open(const Key& key) {
    Stack* stack = stacks_.find(key);
    return stack != nullptr ? std::span<Call>(*stack) : std::span<Call>();
  }

  /// Takes out the innermost call, or the innermost of those for which `is_meant` holds.
  std::optional<Call> leave(const Key& key, const std::function<bool(const Call&)>& is_meant = {}) {
    Stack* stack = stacks_.find(key);
    if (stack == nullptr) return std::nullopt;
    const auto found =
        is_meant ? std::find_if(stack->rbegin(), stack->rend(), is_meant) : stack->rbegin();
    if (found == stack->rend()) return std::nullopt;
    Call call = std::move(*found);
    stack->erase(std::prev(found.base()));
    if (stack->empty()) stacks_.erase(key);
    return call;
  }

  /// Whether events were lost since its entry, so that what happens `now` may be another call's.
  [[nodiscard]] bool is_in_doubt(const Call& call, std::uint64_t now) const {
    return call.time != now && gaps_.between(call.time, now);
  }

  void abandon_all() { stacks_.drop_all(); }

 private:
  using Stack = std::vector<Call>;

  const Gaps& gaps_;
  std::size_t depth_;
  Abandon abandon_;
  Pending<Key, Stack, Hash> stacks_;
};

}  // namespace trace::summary

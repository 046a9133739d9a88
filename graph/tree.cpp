#include "graph/tree.h"

#include <algorithm>

namespace graph {

Tree::Tree(const Entry& root, unsigned depth) : depth_(depth), latest_(root.time) {
  open_.push_back({{root.function, root.arguments, root.time}, root.frame, root.return_address});
}

void Tree::count_hit(std::uint64_t time) {
  constexpr std::size_t kGaps = 4096;
  ++hits_;
  if (gaps_.size() < kGaps) gaps_.push_back(time - std::min(time, latest_));
  latest_ = time;
}

void Tree::close_last(bool is_kept) {
  Call call = std::move(open_.back().call);
  open_.pop_back();
  if (!is_kept || open_.size() > depth_) return;
  // A call that has callees is kept in any case, so that those are not lost with it.
  if (size_ >= room_ && call.calls.empty()) {
    ++dropped_;
    return;
  }
  ++size_;
  open_.back().call.calls.push_back(std::move(call));
}

void Tree::enter(const Entry& entry) {
  count_hit(entry.time);
  const auto is_over = [&](const Open& open) {
    return open.frame < entry.frame ||
           (open.frame == entry.frame &&
            (open.return_address != entry.return_address || open.call.function == entry.function));
  };
  while (open_.size() > 1 && is_over(open_.back())) close_last(true);
  open_.push_back(
      {{entry.function, entry.arguments, entry.time}, entry.frame, entry.return_address});
}

void Tree::leave(const Exit& exit) {
  count_hit(exit.time);
  const auto is_it = [&](const Open& open) {
    return open.frame == exit.frame &&
           exit.function.value_or(open.call.function) == open.call.function;
  };
  const auto first = open_.begin() + (exit.is_of_root ? 0 : 1);
  const auto found = std::find_if(first, open_.end(), is_it);
  for (const auto index = found - open_.begin(); std::ssize(open_) > index;) {
    Open& last = open_.back();
    if (last.frame == exit.frame) {
      last.call.end = exit.time;
      last.call.result = exit.result;
    }
    if (open_.size() == 1) return;
    close_last(!exit.is_foreign);
  }
}

std::optional<std::uint64_t> Tree::caller_of_last() const {
  return open_.size() > 1 ? std::optional(open_[open_.size() - 2].call.function) : std::nullopt;
}

Call Tree::finish() {
  while (open_.size() > 1) close_last(true);
  return std::move(open_.front().call);
}

/// Most hits follow one another with next to no work of the traced code between them. So the short
/// gaps are what one hit costs.
std::optional<std::uint64_t> Tree::overhead() const {
  constexpr std::size_t kFewestGaps = 4;
  if (gaps_.size() < kFewestGaps) return std::nullopt;
  std::vector<std::uint64_t> gaps = gaps_;
  const auto quartile = gaps.begin() + std::ssize(gaps) / 4;
  std::ranges::nth_element(gaps, quartile);
  return std::min(*quartile * hits_, latest_ - begin());
}

}  // namespace graph

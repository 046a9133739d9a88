#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>

namespace trace::summary {

/// Things that wait for their other half. Some never meet it, so those that have waited longest are
/// dropped once there are many.
template <typename Key, typename Item, typename Hash = std::hash<Key>>
class Pending {
 public:
  /// At least `capacity` are kept, and at most twice that. `on_drop` is told of the others.
  explicit Pending(std::size_t capacity, std::function<void(const Item&)> on_drop = {})
      : capacity_(capacity), on_drop_(std::move(on_drop)) {}

  /// The place for `key`, which may hold an earlier item. Valid until the next change.
  Item& put(const Key& key) {
    if (const auto found = young_.find(key); found != young_.end()) return found->second;
    auto earlier = old_.extract(key);
    if (young_.size() >= capacity_) age();
    return earlier ? young_.insert(std::move(earlier)).position->second : young_[key];
  }

  [[nodiscard]] Item* find(const Key& key) {
    for (auto* items : {&young_, &old_}) {
      if (const auto found = items->find(key); found != items->end()) return &found->second;
    }
    return nullptr;
  }

  void erase(const Key& key) {
    if (young_.erase(key) == 0) old_.erase(key);
  }

  void drop_all() {
    age();
    age();
  }

  /// How many have had to make room.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }
  [[nodiscard]] std::size_t size() const { return young_.size() + old_.size(); }

 private:
  /// Drops the old, and makes the young old.
  void age() {
    dropped_ += old_.size();
    if (on_drop_) {
      for (const auto& [key, item] : old_) on_drop_(item);
    }
    old_ = std::exchange(young_, {});
  }

  std::size_t capacity_;
  std::function<void(const Item&)> on_drop_;
  std::uint64_t dropped_ = 0;
  std::unordered_map<Key, Item, Hash> young_;
  std::unordered_map<Key, Item, Hash> old_;
};

}  // namespace trace::summary

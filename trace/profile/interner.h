#pragma once
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace trace::profile {

using Id = std::uint32_t;

/// Two ids as one key of a map.
[[nodiscard]] constexpr std::uint64_t pair_of(Id first, Id second) {
  return std::uint64_t{first} << 32 | second;
}

/// Numbers strings of bytes from 0 up, in the order in which they first appear.
class Interner {
 public:
  struct Result {
    Id id = 0;
    bool is_new = false;
  };

  Result add(std::string_view bytes) {
    if (const auto found = ids_.find(bytes); found != ids_.end()) return {found->second, false};
    const Id id = static_cast<Id>(texts_.size());
    ids_.emplace(texts_.emplace_back(bytes), id);
    return {id, true};
  }

  /// For a struct or an array without padding.
  template <typename Plain>
  Result add_object(const Plain& object) {
    static_assert(std::has_unique_object_representations_v<Plain>);
    return add({reinterpret_cast<const char*>(&object), sizeof object});
  }

  /// Lives as long as this.
  [[nodiscard]] const std::string& operator[](Id id) const { return texts_[id]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Id> ids_;
};

}  // namespace trace::profile

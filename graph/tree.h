#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace graph {

/// As many as any architecture passes in registers.
using Arguments = std::array<std::uint64_t, 8>;

/// One call, with those that it has made.
struct Call {
  std::uint64_t function = 0;  // Where it runs.
  Arguments arguments{};
  std::uint64_t begin = 0;
  std::optional<std::uint64_t> end;  // Nothing if it was not seen to return.
  std::uint64_t result = 0;
  std::vector<Call> calls;

  [[nodiscard]] std::optional<std::uint64_t> duration() const {
    return end ? std::optional(*end - begin) : std::nullopt;
  }
};

/// Makes the tree under one call from the entries and returns of its task.
///
/// A call is known by its frame, which is its caller's stack pointer. A tail call has the frame of
/// the function that it replaces, and counts as that one's callee.
class Tree {
 public:
  static constexpr std::size_t kMaxCalls = 100'000;

  struct Entry {
    std::uint64_t time = 0;
    std::uint64_t function = 0;
    std::uint64_t frame = 0;
    /// If it is known, it tells a tail call from the next call after an exception.
    std::optional<std::uint64_t> return_address;
    Arguments arguments{};
  };
  struct Exit {
    std::uint64_t time = 0;
    std::optional<std::uint64_t> function;  // Without it, all calls of that frame return.
    std::uint64_t frame = 0;
    std::uint64_t result = 0;
    bool is_of_root = false;  // No other probe ends the root.
    bool is_foreign = false;  // It was no callee of the call around it, and is to be left out.
  };

  /// Calls that lie more than `depth` below the root are left out.
  Tree(const Entry& root, unsigned depth);

  void enter(const Entry& entry);
  void leave(const Exit& exit);
  /// Ends the calls that are still open, as ones that have not returned, and gives the root.
  [[nodiscard]] Call finish();

  [[nodiscard]] std::uint64_t frame() const { return open_.front().frame; }
  [[nodiscard]] std::uint64_t begin() const { return open_.front().call.begin; }
  [[nodiscard]] bool has_returned() const { return open_.front().call.end.has_value(); }
  /// Of the innermost call that is open: the function around it, whether it is within the depth,
  /// and whether that function has jumped to it.
  [[nodiscard]] std::optional<std::uint64_t> caller_of_last() const;
  [[nodiscard]] bool is_last_shown() const { return open_.size() <= depth_ + 1; }
  [[nodiscard]] bool is_last_a_tail() const {
    return open_.size() > 1 && open_.back().frame == open_[open_.size() - 2].frame;
  }
  void keep_no_more() { room_ = 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The calls within the depth for which there was no room.
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }
  /// About how much of the root's duration its probes have taken. Nothing with too few of them.
  [[nodiscard]] std::optional<std::uint64_t> overhead() const;

 private:
  struct Open {
    Call call;
    std::uint64_t frame = 0;
    std::optional<std::uint64_t> return_address;
  };

  void count_hit(std::uint64_t time);
  void close_last(bool is_kept);

  unsigned depth_;
  std::vector<Open> open_;
  std::size_t size_ = 1;
  std::size_t room_ = kMaxCalls;
  std::uint64_t dropped_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t latest_ = 0;
  std::vector<std::uint64_t> gaps_;  // Between the first hits.
};

}  // namespace graph

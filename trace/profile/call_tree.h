#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/profile/table.h"

namespace trace::profile {

/// What `-g TYPE,THRESHOLD,ORDER,KEY,VALUE` asks for.
struct GraphOptions {
  enum class Type : std::uint8_t { graph, fractal, flat, folded, none };
  enum class Order : std::uint8_t { automatic, caller, callee };
  enum class Key : std::uint8_t { function, address };
  enum class Value : std::uint8_t { percent, period, count };

  Type type = Type::graph;
  double threshold = 0.5;  // In percent. Lighter branches are left out.
  Order order = Order::automatic;
  Key key = Key::function;
  Value value = Value::percent;
};

/// "2.5" or "2.5%", from 0 to 100.
[[nodiscard]] std::optional<double> parse_percent(std::string_view text);

/// The words may come in any order. Throws for an unknown one.
[[nodiscard]] GraphOptions parse_graph_options(std::string_view text);

struct CallNode {
  Id name = 0;   // See CallTrees::name.
  Id place = 0;  // One of those that it stands for.
  Weight weight;
  Weight own;                      // Of the paths that end here.
  std::vector<CallNode> children;  // Heaviest first.

  /// Whether all of its paths go on to the same frame.
  [[nodiscard]] bool is_straight() const {
    return children.size() == 1 && children.front().weight.samples == weight.samples;
  }
};

/// Merges stacks into trees.
class CallTrees {
 public:
  /// A stack or a part of one, from the root of the tree to a leaf.
  struct Path {
    const Id* next = nullptr;
    std::int32_t step = 1;     // 1 goes outward in a chain, and -1 inward.
    std::uint32_t length = 0;  // How many frames are left.
    Weight weight;
    Id name = 0;  // Of the next frame, once the paths are grouped.

    /// At the end `next` stays on the last frame.
    void advance() {
      --length;
      if (length > 0) next += step;
    }
  };

  /// `profile` must outlive this.
  CallTrees(const Profile& profile, GraphOptions options) : profile_(profile), options_(options) {}

  [[nodiscard]] const GraphOptions& options() const { return options_; }

  /// The paths through a row, under a root that has no name. Branches below the threshold are left
  /// out.
  [[nodiscard]] CallNode of(const Table& table, const Row& row);
  /// The text of a node, as the recording has it.
  [[nodiscard]] const std::string& name(const CallNode& node) const { return names_[node.name]; }
  /// "12.50%", or the period or the count, for a branch of a node that weighs `parent`.
  [[nodiscard]] std::string figure(const Weight& weight, const Weight& parent,
                                   const Table& table) const;

 private:
  Id add_name(Id place);
  [[nodiscard]] double share_of(const Weight& weight, const Weight& parent,
                                const Table& table) const;
  void group_by_next_name(std::span<Path> paths);
  void grow(CallNode& node, std::span<Path> paths, const Table& table);

  const Profile& profile_;
  GraphOptions options_;
  Interner names_;
  std::vector<Id> name_ids_;  // By place.
  // Room for group_by_next_name().
  std::vector<std::size_t> tallies_;
  std::vector<std::size_t> used_tallies_;
  std::vector<Path> ungrouped_;
};

}  // namespace trace::profile

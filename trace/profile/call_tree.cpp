#include "trace/profile/call_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.h"

namespace trace::profile {
namespace {

constexpr Id kUnnamed = UINT32_MAX;

/// `names` are in the order of the enumerators.
template <typename Enum>
bool take_word(std::string_view word, std::initializer_list<std::string_view> names, Enum& result) {
  const auto* found = std::ranges::find(names, word);
  if (found == names.end()) return false;
  result = static_cast<Enum>(found - names.begin());
  return true;
}

}  // namespace

std::optional<double> parse_percent(std::string_view text) {
  if (text.ends_with('%')) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value >= 0 && value <= 100 ? std::optional(value) : std::nullopt;
}

GraphOptions parse_graph_options(std::string_view text) {
  GraphOptions options;
  bool has_threshold = false;
  for (std::string_view word : base::split(text, ',')) {
    word = base::trim(word);
    const std::optional<double> threshold = parse_percent(word);
    if (threshold && std::exchange(has_threshold, true)) {
      throw base::Error({.message = "-g takes one number, the threshold",
                         .hint = "--max-stack cuts stacks, and --percent-limit leaves out rows"});
    }
    options.threshold = threshold.value_or(options.threshold);
    if (word.empty() || threshold ||
        take_word(word, {"graph", "fractal", "flat", "folded", "none"}, options.type) ||
        take_word(word, {"", "caller", "callee"}, options.order) ||
        take_word(word, {"function", "address"}, options.key) ||
        take_word(word, {"percent", "period", "count"}, options.value)) {
      continue;
    }
    throw base::Error({.message = fmt::format("-g cannot have '{}'", word),
                       .hint =
                           "it takes graph, fractal, flat, folded or none; a threshold in percent; "
                           "caller or callee; function or address; percent, period or count"});
  }
  return options;
}

Id CallTrees::add_name(Id place) {
  const model::Frame& frame = profile_.places()[place];
  std::string name = function_name(frame);
  if (options_.key == GraphOptions::Key::address)
    name += ' ' + source_line_name(frame, profile_.machine());
  name_ids_[place] = names_.add(name).id;
  return name_ids_[place];
}

double CallTrees::share_of(const Weight& weight, const Weight& parent, const Table& table) const {
  return options_.type == GraphOptions::Type::fractal ? percent_of(weight, parent)
                                                      : table.percent(weight);
}

std::string CallTrees::figure(const Weight& weight, const Weight& parent,
                              const Table& table) const {
  using Value = GraphOptions::Value;
  if (options_.value == Value::count) return std::to_string(weight.samples);
  if (options_.value == Value::period) return std::to_string(weight.period);
  return fmt::format("{:.2f}%", share_of(weight, parent, table));
}

CallNode CallTrees::of(const Table& table, const Row& row) {
  using Order = GraphOptions::Order;
  const bool from_callers =
      options_.order == Order::automatic ? table.has_children() : options_.order == Order::caller;
  const auto is_arc = [&](const Share& share) {
    return table.event().buckets[share.bucket].is_arc;
  };
  const bool has_arcs = std::ranges::any_of(row.shares, is_arc);
  std::vector<Path> paths;
  CallNode root;
  for (const Share& share : row.shares) {
    if (is_arc(share) != has_arcs) continue;
    const Bucket& bucket = table.event().buckets[share.bucket];
    const std::span<const Id> chain = profile_.chain(bucket.chain);
    const auto size = static_cast<std::uint32_t>(chain.size());
    // A function's own samples show how it was reached; the others show what it called.
    const std::uint32_t top = share.depth == 0 ? size - 1 : share.outer_depth;
    paths.push_back(from_callers ? Path{&chain[top], -1, top + 1, bucket.weight}
                                 : Path{&chain[share.depth], 1, size - share.depth, bucket.weight});
    root.weight += bucket.weight;
  }
  name_ids_.resize(profile_.places().size(), kUnnamed);
  tallies_.resize(name_ids_.size() + 1);
  grow(root, paths, table);
  return root;
}

/// A counting sort, whose groups stand in the order in which their names first appear.
void CallTrees::group_by_next_name(std::span<Path> paths) {
  const auto tally_of = [](const Path& path) { return path.name == kUnnamed ? 0 : path.name + 1; };
  used_tallies_.clear();
  for (Path& path : paths) {
    path.name = path.length == 0 ? kUnnamed : name_ids_[*path.next];
    if (path.length > 0 && path.name == kUnnamed) path.name = add_name(*path.next);
    if (tallies_[tally_of(path)]++ == 0) used_tallies_.push_back(tally_of(path));
  }
  if (used_tallies_.size() > 1) {
    std::size_t start = 0;
    for (const std::size_t used : used_tallies_) start += std::exchange(tallies_[used], start);
    ungrouped_.assign(paths.begin(), paths.end());
    for (const Path& path : ungrouped_) paths[tallies_[tally_of(path)]++] = path;
  }
  for (const std::size_t used : used_tallies_) tallies_[used] = 0;
}

/// Groups the paths by the name of their next frame, so that each group is one child of `node`. Its
/// paths then advance by a frame, and grow that child in turn. Paths that have ended are the node's
/// own weight. A child that is too light is not followed, which spares most of the work.
void CallTrees::grow(CallNode& node, std::span<Path> paths, const Table& table) {
  if (table.view().hide_unresolved) {
    for (Path& path : paths) {
      while (path.length > 0 && profile_.places()[*path.next].symbol == nullptr) path.advance();
    }
  }
  group_by_next_name(paths);
  while (!paths.empty()) {
    CallNode child{.name = paths.front().name, .place = *paths.front().next};
    std::size_t count = 0;
    while (count < paths.size() && paths[count].name == child.name) {
      child.weight += paths[count].weight;
      ++count;
    }
    const std::span<Path> branch = paths.first(count);
    paths = paths.subspan(count);
    if (child.name == kUnnamed) {
      node.own = child.weight;
    } else if (share_of(child.weight, node.weight, table) >= options_.threshold) {
      for (Path& path : branch) path.advance();
      grow(child, branch, table);
      node.children.push_back(std::move(child));
    }
  }
  std::ranges::sort(node.children, [&](const CallNode& a, const CallNode& b) {
    return std::tie(b.weight.period, b.weight.samples, name(a)) <
           std::tie(a.weight.period, a.weight.samples, name(b));
  });
}

}  // namespace trace::profile

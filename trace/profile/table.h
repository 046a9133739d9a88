#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "trace/model/selection.h"
#include "trace/profile/profile.h"
#include "trace/profile/sort_key.h"

namespace trace::profile {

/// How to look at a profile.
struct View {
  std::vector<SortKey> keys;
  bool children = false;  // Whether callers get the weight of what they call.
  bool hide_unresolved = false;
  /// Only its threads, images and symbols count. Shares are still of all samples, unless
  /// `relative`.
  model::Selection filter;
  bool relative = false;
  /// Picks the functions that can be a parent; the innermost of a stack is it.
  std::function<bool(std::string_view symbol)> is_parent;
  bool exclude_other = false;  // Leaves out the samples without a parent.
};

/// A matcher for View::is_parent. Throws if `pattern` is no extended regular expression.
[[nodiscard]] std::function<bool(std::string_view)> symbol_matcher(const std::string& pattern);

/// How a bucket counts towards a row: by the frame at `depth` of its chain.
struct Share {
  Id bucket = 0;
  std::uint16_t depth = 0;
  std::uint16_t outer_depth = 0;  // Differs under recursion.
};

struct Row {
  std::vector<const Cell*> cells;  // One for each key.
  Weight self;
  Weight total;   // With children, if the view has them.
  Id origin = 0;  // One of those that it stands for.
  Id place = 0;
  std::vector<Share> shares;
};

/// One event of a profile, grouped by the keys of a view. Both must outlive it.
class Table {
 public:
  Table(const Profile& profile, const Profile::Event& event, const View& view);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const Profile::Event& event() const { return event_; }
  [[nodiscard]] const View& view() const { return view_; }
  /// Heaviest first.
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  [[nodiscard]] bool has_children() const { return view_.children && event_.has_stacks; }
  /// Of all that counts as 100%.
  [[nodiscard]] double percent(const Weight& weight) const;

 private:
  static constexpr Id kHidden = UINT32_MAX;
  static constexpr Id kUnseen = UINT32_MAX - 1;

  /// Origins or places with equal cells form one group.
  struct Groups {
    Interner ids;
    std::deque<std::vector<Cell>> cells;
    std::vector<Id> of;  // By the id of the origin or the place.

    Id add(std::vector<Cell> group, std::string key);
  };

  [[nodiscard]] bool has_key(SortKey::Kind kind) const;
  Id origin_group(Id origin);
  Id place_group(Id place);
  Id parent_group(std::span<const Id> chain);
  Row& row_for(const Bucket& bucket, Id place, Id setting, Id parent);
  void add(Id bucket_id);
  void sort();

  const Profile& profile_;
  const Profile::Event& event_;
  const View& view_;
  Groups origins_;
  Groups places_;
  Groups parents_;
  std::unordered_map<std::uint64_t, Id> settings_;  // An origin's group with a parent's.
  std::unordered_map<std::uint64_t, Id> row_ids_;
  std::vector<Row> rows_;
  Weight whole_;
};

/// `part` in percent of `whole`, by periods or, where those are all 0, by samples.
[[nodiscard]] double percent_of(const Weight& part, const Weight& whole);

}  // namespace trace::profile

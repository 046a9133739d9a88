#include "trace/profile/table.h"

#include <fmt/core.h>
#include <regex.h>

#include <algorithm>
#include <array>

#include "trace/format/json.h"

namespace trace::profile {
namespace {

constexpr Id kNoParent = 0;

Cell parent_cell(std::string_view name) {
  return {std::string(name), format::json_text(name)};
}

}  // namespace

std::function<bool(std::string_view)> symbol_matcher(const std::string& pattern) {
  auto compiled = std::make_unique<regex_t>();
  if (const int code = ::regcomp(compiled.get(), pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> reason{};
    ::regerror(code, compiled.get(), reason.data(), reason.size());
    throw base::Error(
        {.message = fmt::format("'{}' is not a regular expression: {}", pattern, reason.data()),
         .hint = "write one as for grep -E, such as '^vfs_(read|write)$'"});
  }
  const std::shared_ptr<regex_t> regex(compiled.release(), [](regex_t* owned) {
    ::regfree(owned);
    delete owned;
  });
  return [regex](std::string_view name) {
    return ::regexec(regex.get(), std::string(name).c_str(), 0, nullptr, 0) == 0;
  };
}

double percent_of(const Weight& part, const Weight& whole) {
  const auto percent = [](std::uint64_t some, std::uint64_t all) {
    return 100 * static_cast<double>(some) / static_cast<double>(all);
  };
  if (whole.period > 0) return percent(part.period, whole.period);
  return whole.samples > 0 ? percent(part.samples, whole.samples) : 0;
}

Id Table::Groups::add(std::vector<Cell> group, std::string key) {
  for (const Cell& cell : group) key += cell.text + '\0' + cell.json + '\0';
  const auto [id, is_new] = ids.add(key);
  if (is_new) cells.push_back(std::move(group));
  return id;
}

Table::Table(const Profile& profile, const Profile::Event& event, const View& view)
    : profile_(profile), event_(event), view_(view) {
  origins_.of.resize(profile.origins().size(), kUnseen);
  places_.of.resize(profile.places().size(), kUnseen);
  parents_.of.resize(profile.places().size(), kUnseen);
  parents_.add({parent_cell("[other]")}, {});
  for (Id bucket = 0; bucket < event.buckets.size(); ++bucket) add(bucket);
  if (!view.relative) whole_ = event.total;
  sort();
}

double Table::percent(const Weight& weight) const {
  return percent_of(weight, whole_);
}

bool Table::has_key(SortKey::Kind kind) const {
  return std::ranges::count(view_.keys, kind, &SortKey::kind) != 0;
}

Id Table::origin_group(Id origin) {
  Id& group = origins_.of[origin];
  if (group != kUnseen) return group;
  const Origin& value = profile_.origins()[origin];
  const bool is_shown = view_.filter.allows_thread(*value.comm, value.pid, value.tid);
  group = is_shown ? origins_.add(origin_cells(view_.keys, value, profile_), {}) : kHidden;
  return group;
}

Id Table::place_group(Id place) {
  Id& group = places_.of[place];
  if (group != kUnseen) return group;
  const model::Frame& frame = profile_.places()[place];
  if (!view_.filter.allows_place(frame) || (view_.hide_unresolved && frame.symbol == nullptr)) {
    group = kHidden;
    return group;
  }
  // Two functions may have one name, and two images one address.
  const void* identity = nullptr;
  if (has_key(SortKey::Kind::symbol)) {
    identity = frame.symbol;
    if (identity == nullptr) identity = frame.image;
  }
  group =
      places_.add(place_cells(view_.keys, frame, profile_.machine()), fmt::format("{} ", identity));
  return group;
}

Id Table::parent_group(std::span<const Id> chain) {
  if (!view_.is_parent) return kNoParent;
  for (const Id place : chain) {
    Id& group = parents_.of[place];
    if (group == kUnseen) {
      const model::Symbol* symbol = profile_.places()[place].symbol;
      const bool matches = symbol != nullptr && view_.is_parent(symbol->name);
      group = matches ? parents_.add({parent_cell(symbol->name)}, {}) : kNoParent;
    }
    if (group != kNoParent) return group;
  }
  return kNoParent;
}

Row& Table::row_for(const Bucket& bucket, Id place, Id setting, Id parent) {
  const auto [entry, is_new] =
      row_ids_.try_emplace(pair_of(setting, places_.of[place]), rows_.size());
  if (!is_new) return rows_[entry->second];
  Row& row = rows_.emplace_back(Row{.origin = bucket.origin, .place = place});
  const Cell* of_origin = origins_.cells[origins_.of[bucket.origin]].data();
  const Cell* of_place = places_.cells[places_.of[place]].data();
  for (const SortKey& key : view_.keys) {
    if (key.is_of_origin()) {
      row.cells.push_back(of_origin++);
    } else if (key.is_of_place()) {
      row.cells.push_back(of_place++);
    } else {
      row.cells.push_back(&parents_.cells[parent].front());
    }
  }
  return row;
}

/// A bucket counts towards the row of its first frame. With children it also counts towards the
/// total of each caller's row, but only once if recursion meets that row again. A row is known by
/// the groups of its origin, its parent and its place.
void Table::add(Id bucket_id) {
  const Bucket& bucket = event_.buckets[bucket_id];
  const std::span<const Id> chain = profile_.chain(bucket.chain);
  const Id origin = origin_group(bucket.origin);
  if (origin == kHidden || (view_.hide_unresolved && profile_.places()[chain[0]].symbol == nullptr))
    return;
  Id parent = parent_group(chain);
  if (view_.exclude_other && parent == kNoParent) return;
  if (!has_key(SortKey::Kind::parent)) parent = kNoParent;
  const Id setting = settings_.try_emplace(pair_of(origin, parent), settings_.size()).first->second;
  const std::size_t reach = has_children() ? std::min<std::size_t>(chain.size(), UINT16_MAX) : 1;
  for (std::uint16_t depth = 0; depth < reach; ++depth) {
    if (place_group(chain[depth]) == kHidden) continue;
    Row& row = row_for(bucket, chain[depth], setting, parent);
    if (!row.shares.empty() && row.shares.back().bucket == bucket_id) {
      row.shares.back().outer_depth = depth;
      continue;
    }
    row.shares.push_back({bucket_id, depth, depth});
    if (bucket.is_arc) continue;
    row.total += bucket.weight;
    if (depth > 0) continue;
    row.self += bucket.weight;
    whole_ += bucket.weight;
  }
}

void Table::sort() {
  std::ranges::sort(rows_, [](const Row& a, const Row& b) {
    // Of two with the same total, the caller comes first.
    const auto rank = [](const Row& row) {
      return std::tuple(row.total.period, row.total.samples, ~row.self.period);
    };
    if (rank(a) != rank(b)) return rank(a) > rank(b);
    const auto text = [](const Cell* cell) -> const std::string& { return cell->text; };
    return std::ranges::lexicographical_compare(a.cells, b.cells, {}, text, text);
  });
}

}  // namespace trace::profile

#include "trace/profile/sort_key.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/suggest.h"
#include "trace/format/json.h"
#include "trace/model/column.h"

namespace trace::profile {
namespace {

using Kind = SortKey::Kind;

struct Known {
  std::string_view name;
  Kind kind;
  std::string_view heading;
};

constexpr auto kKeys = std::to_array<Known>({
    {"comm", Kind::comm, "Command"},
    {"pid", Kind::pid, "Pid:Command"},
    {"tid", Kind::tid, "Tid:Command"},
    {"cpu", Kind::cpu, "CPU"},
    {"trace", Kind::trace, "Trace output"},
    {"dso", Kind::dso, "Shared Object"},
    {"symbol", Kind::symbol, "Symbol"},
    {"srcline", Kind::srcline, "Source:Line"},
    {"srcfile", Kind::srcfile, "Source File"},
    {"parent", Kind::parent, "Parent symbol"},
});

Cell plain(std::string_view text) {
  return {std::string(text), format::json_text(text)};
}

/// The letter by which perf shows whose code it is.
char privilege_letter(unsigned cpu_mode) {
  switch (cpu_mode) {
    case PERF_RECORD_MISC_KERNEL:
      return 'k';
    case PERF_RECORD_MISC_USER:
      return '.';
    case PERF_RECORD_MISC_GUEST_KERNEL:
      return 'g';
    case PERF_RECORD_MISC_GUEST_USER:
      return 'u';
    default:
      return 'H';
  }
}

}  // namespace

std::vector<SortKey> parse_sort_keys(const std::vector<std::string>& names) {
  std::vector<SortKey> keys;
  for (const std::string& typed : names) {
    const std::string name = typed == "sym" ? "symbol" : typed;
    if (std::ranges::count(keys, name, &SortKey::name) != 0) continue;
    if (const auto* known = std::ranges::find(kKeys, name, &Known::name); known != kKeys.end()) {
      keys.push_back({known->kind, name, std::string(known->heading)});
    } else {
      // perf writes EVENT.FIELD.
      const std::string field = name.substr(name.rfind('.') + 1);
      keys.push_back({Kind::field, name, field, field});
    }
  }
  return keys;
}

void check_field_key(const SortKey& key, const model::Session& session) {
  if (model::Column::exists(session, key.field)) return;
  std::vector<std::string_view> names;
  names.reserve(kKeys.size());
  for (const Known& known : kKeys) names.push_back(known.name);
  const std::string all =
      fmt::format("there are {}, and the events' fields", fmt::join(names, ", "));
  for (const model::EventType& type : session.types()) {
    if (type.format == nullptr) continue;
    for (const format::Field& field : type.format->fields()) names.emplace_back(field.name);
  }
  const std::string hint = base::did_you_mean(key.field, names);
  throw base::Error(
      {.message = fmt::format("cannot sort by '{}'", key.name), .hint = hint.empty() ? all : hint});
}

std::vector<Cell> origin_cells(const std::vector<SortKey>& keys, const Origin& origin,
                               const Profile& profile) {
  std::vector<Cell> cells;
  std::size_t fields = 0;
  for (const SortKey& key : keys) {
    if (key.kind == Kind::comm) {
      cells.push_back(plain(*origin.comm));
    } else if (key.kind == Kind::pid || key.kind == Kind::tid) {
      const std::int32_t id = key.kind == Kind::pid ? origin.pid : origin.tid;
      cells.push_back({fmt::format("{:7}:{}", id, profile.comm_of(id)), std::to_string(id)});
    } else if (key.kind == Kind::cpu) {
      cells.push_back(
          {fmt::format("{:03}", origin.cpu), origin.cpu < 0 ? "null" : std::to_string(origin.cpu)});
    } else if (key.is_of_origin()) {
      cells.push_back(profile.fields(origin.fields).at(fields++));
    }
  }
  return cells;
}

std::string function_name(const model::Frame& place) {
  if (place.symbol == nullptr) return fmt::format("{:#018x}", place.address);
  return std::string(place.symbol->name) + (place.is_inlined ? " (inlined)" : "");
}

std::string source_line_name(const model::Frame& place, model::Machine& machine) {
  if (const model::SourceLine* line = machine.line_of(place)) return line->text();
  if (place.symbol != nullptr) return fmt::format("{}+{}", place.symbol->name, place.offset);
  return fmt::format("{}[{:x}]", place.image_name(), place.address);
}

std::vector<Cell> place_cells(const std::vector<SortKey>& keys, const model::Frame& place,
                              model::Machine& machine) {
  std::vector<Cell> cells;
  for (const SortKey& key : keys) {
    if (key.kind == Kind::dso) {
      cells.push_back(plain(place.image_name()));
    } else if (key.kind == Kind::symbol) {
      Cell& cell = cells.emplace_back(plain(function_name(place)));
      cell.text.insert(0, fmt::format("[{}] ", privilege_letter(place.cpu_mode)));
    } else if (key.kind == Kind::srcline) {
      cells.push_back(plain(source_line_name(place, machine)));
    } else if (key.kind == Kind::srcfile) {
      const model::SourceLine* line = machine.line_of(place);
      cells.push_back(plain(line != nullptr ? line->file_name() : "[unknown]"));
    }
  }
  return cells;
}

}  // namespace trace::profile

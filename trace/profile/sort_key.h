#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/session.h"
#include "trace/profile/profile.h"

namespace trace::profile {

/// One column by which samples are grouped.
struct SortKey {
  enum class Kind : std::uint8_t {
    // From the origin.
    comm,
    pid,
    tid,
    cpu,
    trace,
    field,
    // From the place.
    dso,
    symbol,
    srcline,
    srcfile,
    // From the whole stack.
    parent,
  };

  Kind kind = Kind::comm;
  std::string name;  // As JSON has it.
  std::string heading;
  std::string field;

  [[nodiscard]] bool is_of_origin() const { return kind <= Kind::field; }
  [[nodiscard]] bool is_of_place() const { return kind > Kind::field && kind < Kind::parent; }
};

/// A name that is no key of ours is taken for a field, and so is "fields.NAME".
[[nodiscard]] std::vector<SortKey> parse_sort_keys(const std::vector<std::string>& names);

/// Throws, with a suggestion, unless an event of the session has the key's field.
void check_field_key(const SortKey& key, const model::Session& session);

/// One for each key of the origin, in their order.
[[nodiscard]] std::vector<Cell> origin_cells(const std::vector<SortKey>& keys, const Origin& origin,
                                             const Profile& profile);
/// One for each key of the place.
[[nodiscard]] std::vector<Cell> place_cells(const std::vector<SortKey>& keys,
                                            const model::Frame& place, model::Machine& machine);

/// The symbol, or else the address.
[[nodiscard]] std::string function_name(const model::Frame& place);
/// "read_write.c:470", or else "vfs_read+18".
[[nodiscard]] std::string source_line_name(const model::Frame& place, model::Machine& machine);

}  // namespace trace::profile

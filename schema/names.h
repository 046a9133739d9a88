#pragma once
#include <compare>
#include <cstddef>
#include <string>

// The names of events and fields. Every engine keeps to tracefs's limits, so that a spec gives the
// same names everywhere.
namespace schema {

constexpr std::size_t kMaxEventName = 63;
constexpr std::size_t kMaxFieldName = 32;

struct EventName {
  std::string group;
  std::string name;

  /// "probe:vfs_read"
  [[nodiscard]] std::string text() const { return group + ':' + name; }
  auto operator<=>(const EventName&) const = default;
};

}  // namespace schema

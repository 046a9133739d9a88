#pragma once
#include <string>
#include <vector>

#include "tracefs/probes/temporary_group.h"
#include "why/inquiry.h"

namespace why {

// The fields of the two events. Only that of returns has the last.
constexpr const char* kPointField = "point";  // An index into Inquiry::points().
constexpr const char* kStackField = "stack";
constexpr const char* kValueField = "value";
constexpr const char* kStackTopField = "top";  // At an exit, the return address.

/// An inquiry's probes in tracefs, for as long as this lives: one event for entries and nodes, and
/// one for returns.
class Probes {
 public:
  explicit Probes(Inquiry& inquiry);

  /// As for `record -e`.
  [[nodiscard]] std::vector<std::string> events() const;

 private:
  tracefs::Tracefs tracefs_;
  std::optional<tracefs::TemporaryGroup> group_;
};

}  // namespace why

#pragma once
#include <string>
#include <vector>

#include "trace/format/sheet.h"
#include "trace/profile/table.h"

namespace trace::profile {

struct Difference {
  std::string event;
  /// Each row's share before and after, the largest change first.
  format::Sheet sheet;
};

/// One for each event that has samples in both; a sole event is compared whatever its name. Throws
/// if there is none.
[[nodiscard]] std::vector<Difference> compare(const Profile& before, const Profile& after,
                                              const View& view);

}  // namespace trace::profile

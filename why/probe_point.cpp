#include "why/probe_point.h"

#include <algorithm>

namespace why {

void drop_repeats(std::vector<Hit>& hits) {
  const auto is_repeated = [](const Hit& one, const Hit& next) {
    return one.point != nullptr && one.point == next.point && one.point->is_breakpoint &&
           one.point->function->code.machine->repeats_breakpoints && one.stack == next.stack &&
           one.value == next.value;
  };
  hits.erase(std::unique(hits.begin(), hits.end(), is_repeated), hits.end());
}

}  // namespace why

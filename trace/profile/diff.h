#pragma once
#include "trace/format/output.h"
#include "trace/profile/table.h"

// Each row's share before and after, the largest change first. There is a table for each event that
// has samples in both profiles; a sole event is compared whatever its name. Both functions throw if
// there is none.
namespace trace::profile {

void print_diff(const Profile& before, const Profile& after, const View& view, format::Output& out);
void print_diff_json(const Profile& before, const Profile& after, const View& view,
                     format::Output& out);

}  // namespace trace::profile

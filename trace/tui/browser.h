#pragma once
#include <functional>
#include <string>

#include "trace/profile/report.h"

namespace trace::tui {

struct BrowserOptions {
  profile::View view;
  profile::ReportOptions report;
  std::string source_folder;
  /// Set for a live profile, and called ten times a second. Returns the profile to show from now
  /// on, which may be the same, or null to end. The one before must live until the next call.
  std::function<const profile::Profile*()> refresh;
};

/// Shows a profile on the terminal until the user leaves.
void browse(const profile::Profile& profile, BrowserOptions options);

}  // namespace trace::tui

#pragma once
#include <optional>

#include "tracefs/tracefs.h"

// What the running kernel's probes can do. Distributions carry features and fixes back to old
// releases, so each is asked about or tried, and no version number is read.
namespace tracefs {

/// Whether an event can have several sites. Otherwise a second one silently replaces the first.
/// This came with Linux 5.4, and is the newest of the features that every probe may need.
[[nodiscard]] bool has_multi_site_events(const Tracefs& tracefs);

/// Whether a uprobe's "@+OFFSET" reads that offset of its file; many kernels add it twice. This
/// tries one on the calling process, and removes it again. Nothing if that cannot be done.
[[nodiscard]] std::optional<bool> reads_file_offsets(Tracefs& tracefs);

}  // namespace tracefs

#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "tracefs/probes/probe.h"

// Resolved probes as a text file, for machines without debuginfo. docs/kprobe.md gives the format.
namespace tracefs {

/// Throws if an image has no build-id by which it could be recognized.
[[nodiscard]] std::string to_saved(const std::vector<Probe>& probes);

/// Throws if the text is damaged, cut short, or of a later version. `name` is for errors.
[[nodiscard]] std::vector<Probe> parse_saved(std::string_view text, std::string_view name);

/// Throws unless this machine has the very builds for which the probes were resolved.
void check_builds(const std::vector<Probe>& probes);

}  // namespace tracefs

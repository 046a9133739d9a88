#pragma once
#include <cstdint>
#include <map>
#include <string>

#include "trace/format/output.h"
#include "trace/model/selection.h"
#include "trace/profile/profile.h"

namespace trace::profile {

/// Weights by "comm;outermost;...;innermost". With several events, the event's name comes first.
/// The names are printable and hold no ';'.
using FoldedStacks = std::map<std::string, std::uint64_t>;

[[nodiscard]] FoldedStacks fold_stacks(const Profile& profile, const model::Selection& filter,
                                       std::uint64_t Weight::*measure);

/// One SVG file that needs nothing else. A click zooms, and Ctrl-F searches.
void print_flame_graph(const FoldedStacks& stacks, std::string_view title, format::Output& out);

/// A line for each stack, with its weight.
void print_folded(const FoldedStacks& stacks, format::Output& out);

}  // namespace trace::profile

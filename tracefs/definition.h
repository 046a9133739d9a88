#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/names.h"

namespace tracefs {

using schema::EventName;
using schema::kMaxEventName;

// The kernel's limits on a definition.
constexpr std::size_t kMaxFetchText = 63;  // "FETCH:TYPE"
constexpr std::size_t kMaxArguments = 128;
constexpr std::size_t kMaxArrayLength = 64;
constexpr std::size_t kMaxLine = 4094;

struct Argument {
  std::string name;
  std::string fetch;  // "+8(%di)"
  std::string type;   // "u32"; empty for the kernel's default

  bool operator==(const Argument&) const = default;
};

enum class ProbeKind { kprobe, uprobe };

/// One site of a probe event: a line of kprobe_events or uprobe_events.
struct Definition {
  ProbeKind kind = ProbeKind::kprobe;
  bool is_return = false;
  unsigned max_active =
      0;  // Calls that a kernel return probe can follow at once; 0 is the default.
  EventName event;
  std::string place;  // "_text+4096", "tun:tun_open+0", "/bin/sh:0x1040(0x4010)"
  std::vector<Argument> arguments;

  bool operator==(const Definition&) const = default;
};

[[nodiscard]] std::string to_text(const Definition& definition);

/// Nothing if `line` is not a definition.
[[nodiscard]] std::optional<Definition> parse_definition(std::string_view line, ProbeKind kind);

/// A path as it stands in a place. The kernel has no quoting, so blanks and '#' are written as
/// octal escapes, and Tracefs::add() reaches such a file by a descriptor.
[[nodiscard]] std::string escape_path(std::string_view path);
[[nodiscard]] std::string unescape_path(std::string_view text);

}  // namespace tracefs

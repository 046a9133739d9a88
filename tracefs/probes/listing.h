#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "tracefs/tracefs.h"

namespace tracefs {

/// A glob for events: "GROUP:EVENT", "GROUP/EVENT", or "EVENT" in any group.
struct EventPattern {
  explicit EventPattern(std::string_view text);

  [[nodiscard]] bool matches(const EventName& event) const;

  std::string group = "*";
  std::string name;
};

/// A probe event that the kernel has, whoever added it.
struct Listed {
  EventName event;
  std::vector<Definition> sites;
  std::vector<std::string> places;  // For each site: in the source's terms, or else a symbol's.
  std::vector<std::string> values;  // Their names.
  std::string spec;                 // Empty unless kprobe added it.
  std::optional<FileChange> file_change;
};

[[nodiscard]] std::vector<Listed> list_probes(const Tracefs& tracefs, const EventPattern& pattern);

}  // namespace tracefs

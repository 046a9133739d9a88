#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "tracefs/tracefs.h"

namespace probe {

/// A glob for events: "GROUP:EVENT", "GROUP/EVENT", or "EVENT" in any group.
struct EventPattern {
  explicit EventPattern(std::string_view text);

  [[nodiscard]] bool matches(const tracefs::EventName& event) const;

  std::string group = "*";
  std::string name;
};

/// A probe event that the kernel has, whoever added it.
struct Listed {
  tracefs::EventName event;
  std::vector<tracefs::Definition> sites;
  std::vector<std::string> places;  // For each site: in the source's terms, or else a symbol's.
  std::vector<std::string> values;  // Their names.
  std::string spec;                 // Empty unless kprobe added it.
};

[[nodiscard]] std::vector<Listed> list_probes(const tracefs::Tracefs& tracefs,
                                              const EventPattern& pattern);

}  // namespace probe

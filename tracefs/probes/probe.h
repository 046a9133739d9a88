#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "probe/plan.h"
#include "tracefs/definition.h"

namespace tracefs {

struct ProbeSite {
  Definition definition;
  std::string label;          // "vfs_read:12@fs/read_write.c"
  std::string symbol;         // Of the function that holds it; may be empty.
  std::uint64_t address = 0;  // As the target's symbols count.
};

/// One event in the kernel's syntax, ready to be added. It needs no debuginfo any more.
struct Probe {
  base::Span spec;
  probe::Image image;
  std::string kernel_build_id;  // Only if it sits in a module and reads the kernel's variables.
  bool is_from_glob = false;    // It may be skipped if the kernel refuses it.
  std::vector<ProbeSite> sites;
  std::vector<schema::Value> values;

  [[nodiscard]] const EventName& event() const { return sites.front().definition.event; }
  void rename(const EventName& name) {
    for (ProbeSite& site : sites) site.definition.event = name;
  }
};

/// Probes that are added together, with what their user should know.
struct ProbeSet {
  std::vector<Probe> probes;  // Their events have different names.
  std::vector<base::Diagnostic> warnings;
  std::vector<probe::Skipped> skipped;
};

}  // namespace tracefs

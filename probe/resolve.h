#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "probe/spec/spec.h"
#include "probe/target/targets.h"
#include "schema/value.h"
#include "tracefs/definition.h"

namespace probe {

struct Options {
  std::string group;  // In place of "probe" and "probe_BINARY".
  bool no_inlines =
      false;  // Only calls that are not inlined, which are those that a return probe sees.
  unsigned max_active = 0;  // Calls that a kernel return probe follows at once; 0 is our default.
  /// Also record the pointers through which each value is read: see schema::Value::guards.
  bool with_guards = false;
  /// Allow variables that are known only by a register's value at entry: see Probe::entry_sites.
  bool with_entry_values = false;
};

struct ProbeSite {
  tracefs::Definition definition;
  std::string label;          // "vfs_read:12@fs/read_write.c"
  std::string symbol;         // Of the function that holds it; may be empty.
  std::uint64_t address = 0;  // As the target's symbols count.
};

/// One event, ready to be added.
struct Probe {
  base::Span spec;
  Image image;
  std::string kernel_build_id;  // Only if it sits in a module and reads the kernel's variables.
  bool is_named = false;        // By its user.
  bool is_from_glob = false;    // It may be skipped if the kernel refuses it.
  std::vector<ProbeSite> sites;
  std::vector<schema::Value> values;
  /// Empty unless a formula reads fields called "entry__REGISTER". These sites, of an event of
  /// their own, record them at the entries of the functions that hold `sites`.
  std::vector<tracefs::Definition> entry_sites;

  [[nodiscard]] const tracefs::EventName& event() const { return sites.front().definition.event; }
  void rename(const tracefs::EventName& name);
};

/// A function that a glob matches, and that gets no probe.
struct Skipped {
  std::string function;
  std::string reason;
};

struct Resolution {
  std::vector<Probe> probes;  // Their events have different names.
  std::vector<base::Diagnostic> warnings;
  std::vector<Skipped> skipped;
};

/// Never touches the kernel's probes. Throws if one of the specs gives no probe.
[[nodiscard]] Resolution resolve(const std::vector<Spec>& specs, Targets& targets,
                                 const Options& options = {});

}  // namespace probe

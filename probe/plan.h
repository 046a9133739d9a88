#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probe/target/target.h"
#include "probe/value/output.h"
#include "schema/names.h"

// What a spec comes to: addresses, and what to read at each. No engine has had a say in its form.
namespace probe {

struct PlanSite {
  std::uint64_t address = 0;    // As the target's symbols count.
  std::uint64_t semaphore = 0;  // Of a marker.
  std::uint64_t function = 0;   // The entry of the function that holds it; 0 if unknown.
  std::string label;            // "vfs_read:12@fs/read_write.c"
  std::string symbol;           // Of the function that holds it; may be empty.
  std::vector<Output> outputs;  // They look alike at all sites of a plan.
  /// In a pair: a word that is the same throughout one call, and differs between the calls that are
  /// in flight in the kernel or in one process.
  std::optional<Expr> call;
  /// An exit that other functions use too, so that a hit counts only if its call is known.
  bool is_shared_exit = false;
};

/// One event.
struct Plan {
  base::Span spec;
  Target* target = nullptr;  // Lives as long as the Targets that it came from.
  schema::EventName event;
  bool is_named = false;      // By its user.
  bool is_from_glob = false;  // It may be skipped if the kernel refuses it.
  bool is_return = false;     // It fires when the functions that start at the sites return.
  std::vector<PlanSite> sites;

  [[nodiscard]] const std::vector<Output>& outputs() const { return sites.front().outputs; }
  [[nodiscard]] Placement placement(const PlanSite& site) const {
    return {*target, site.address, is_return};
  }
  /// Whether both read the same at the same places.
  [[nodiscard]] bool repeats(const Plan& other) const;
};

/// A function that a glob matches, and that gets no probe.
struct Skipped {
  std::string function;
  std::string reason;
};

}  // namespace probe

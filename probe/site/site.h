#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "arch/instructions.h"
#include "base/error.h"
#include "dwarf/lines.h"
#include "dwarf/location.h"
#include "dwarf/scopes.h"
#include "elf/debuginfod.h"
#include "elf/notes.h"
#include "probe/spec/spec.h"
#include "probe/target/target.h"

namespace probe {

/// One address at which a point is reached, and what is in scope there.
struct Site {
  enum class Kind : std::uint8_t {
    start,  // Of a function, or of a copy that was inlined.
    line,
    address,  // Also sees the variables of the functions that it was inlined into.
    return_,
  };

  Kind kind = Kind::address;
  std::uint64_t address = 0;
  dwarf::ProgramPoint described_at;  // Under which the debuginfo has the state at `address`.
  bool is_entry = false;             // Registers and stack are as the caller left them.
  dwarf::Scopes scopes;              // Empty without debuginfo.
  std::string function;              // As the source calls it.
  unsigned line = 0;                 // Of a line site.
  std::string label;                 // "vfs_read:12@fs/read_write.c"
  std::optional<elf::Marker> marker;
  /// Set at a tracepoint, which has no address.
  std::optional<std::vector<Object>> tracepoint_arguments;

  /// The innermost function or inlined call in `scopes`, or none.
  [[nodiscard]] dwarf::Die owner() const;
};

/// The sites that share an event.
struct SiteGroup {
  std::string name;  // What the event is named after.
  std::vector<Site> sites;
  std::vector<std::string> continuations;  // The ".part" symbols in which these calls go on.
};

using Warnings = std::vector<base::Diagnostic>;

struct SiteSearch {
  Target& target;
  Warnings& warnings;
  bool no_inlines = false;
  std::string source_folder;
  elf::Progress progress;
};

/// One group, or one for each function or marker that a glob matches. Sites are in address order.
/// Throws if there is none.
[[nodiscard]] std::vector<SiteGroup> find_sites(const Point& point, const SiteSearch& search);

/// Where calls of an out-of-line function arrive. That is where its debuginfo starts, except that
/// gcc 12 starts it after the no-ops of -fpatchable-function-entry, as in every arm64 kernel.
[[nodiscard]] std::uint64_t call_address(const dwarf::Die& function, const Target& target);

/// The out-of-line function that holds `address`, be it among those no-ops. It may be none.
[[nodiscard]] dwarf::Die function_described_at(std::uint64_t address, const Target& target);

/// The site at the start of a copy of a function. Nothing if it has no code.
[[nodiscard]] std::optional<Site> start_of(const dwarf::Instance& instance, Target& target);

/// The site at exactly this address.
[[nodiscard]] Site site_at(std::uint64_t address, Target& target);

/// "FUNCTION" + `suffix` + "@FILE"
[[nodiscard]] std::string label_of(const dwarf::Die& function, std::string_view suffix,
                                   Target& target);

}  // namespace probe

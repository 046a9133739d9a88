#pragma once
#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "why/root.h"
#include "why/taps.h"

namespace graph {

/// The fields with the registers of the arguments are this and a number from 0.
constexpr const char* kArgumentField = "why_argument";

/// The probes that follow the callees of a function. It changes nothing in the kernel.
struct Reach {
  live::Subject root_entries;
  std::vector<live::Subject> entries;
  std::vector<live::Subject> returns;  // A return probe names its function, and an exit does not.
  std::size_t functions = 0;
  std::vector<base::Diagnostic> blind_spots;
};

/// To `depth` calls below the root. Where each takes a probe of its own, of at most `budget`
/// functions.
[[nodiscard]] Reach reach_in_kernel(const why::Root& root, unsigned depth, std::size_t budget,
                                    why::KernelCode& kernel, why::Functions& functions);
[[nodiscard]] Reach reach_in_program(const why::Root& root, unsigned depth, std::size_t budget,
                                     why::Functions& functions);

}  // namespace graph

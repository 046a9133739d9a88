#pragma once
#include <string>

namespace trace::record {

/// A KSYMBOL record for each function of the BPF programs that are loaded now, under the name that
/// kallsyms and perf give it. Empty if this user may not list them.
[[nodiscard]] std::string synthesize_bpf_programs();

}  // namespace trace::record

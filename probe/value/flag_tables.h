#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "arch/architecture.h"
#include "schema/value.h"

// Flags that are macros, which no debuginfo has. Each function gives none for an unknown prefix.
namespace probe {

/// Those of the system call interface, which never change.
[[nodiscard]] std::vector<schema::Enumerator> abi_flags(std::string_view prefix,
                                                        const arch::Architecture& architecture);

/// Of the kernel's inner flags, those whose bits have meant nothing else since Linux 5.10.
[[nodiscard]] std::vector<schema::Enumerator> lasting_kernel_flags(std::string_view prefix);

/// The prefixes of both.
[[nodiscard]] std::vector<std::string> tabled_families();

}  // namespace probe

#pragma once
#include <optional>

#include "probe/target/target.h"
#include "probe/value/object.h"

// The kernel finds a CPU's copy of a variable by adding that CPU's entry of __per_cpu_offset.
namespace probe {

/// That entry, of `cpu` or else of the CPU that runs. Throws if the kernel does not say where it
/// is.
[[nodiscard]] Expr per_cpu_base(const std::optional<Object>& cpu, Target& target,
                                const base::Span& span);

/// Whether the type says that `pointer` is a per-CPU one. Most compilers leave that out.
[[nodiscard]] bool is_per_cpu_pointer(const dwarf::TypePtr& pointer);

/// What such a pointer leads to, which lies nowhere until a CPU is named.
[[nodiscard]] Object behind_per_cpu_pointer(const Object& pointer);

/// What this_cpu_ptr() makes of a per-CPU pointer.
[[nodiscard]] Expr per_cpu_address(const Expr& pointer, const Expr& base);

/// One CPU's copy of a per-CPU variable, of a part of one, or of what a per-CPU pointer leads to.
/// Throws for an ordinary variable.
[[nodiscard]] Object copy_on_cpu(Object object, const Expr& base);

}  // namespace probe

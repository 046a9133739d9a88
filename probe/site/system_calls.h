#pragma once
#include <optional>
#include <string>

#include "probe/site/site.h"
#include "probe/target/targets.h"

namespace probe {

/// The function through which programs make the system call that they know as `name`:
/// "__x64_sys_newstat" for "stat" or "sys_stat". Nothing if `kernel` has no such call.
[[nodiscard]] std::optional<std::string> system_call_function(std::string_view name,
                                                              const Target& kernel);

/// The other way: "stat" for the kernel's "newstat".
[[nodiscard]] std::string system_call_name(std::string_view defined, const Target& kernel);

/// If `point` is the plain name of a system call, such as "fsync", makes it that call's function
/// and returns true. A function of that name wins, and `warnings` then says how to name the call.
/// Throws for a call that only other architectures have.
bool take_as_system_call(Point& point, Targets& targets, Warnings& warnings);

}  // namespace probe

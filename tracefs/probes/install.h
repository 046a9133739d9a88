#pragma once
#include <vector>

#include "tracefs/probes/probe.h"
#include "tracefs/tracefs.h"

namespace tracefs {

enum class IfTaken { fail, take_free_name };

/// Adds the probes, and their notes, to the kernel: all of them, or none and throws. A signal that
/// ends the process meanwhile also leaves none.
///
/// Two kinds of refusal are not failures: of some of an event's sites, and of some of the functions
/// that a glob matched. They are taken out of `set`, and added to its warnings and skipped.
void install(Tracefs& tracefs, ProbeSet& set, IfTaken if_taken = IfTaken::fail);

/// "vfs_read@fs/read_write.c", "main@app.c in /bin/app"
[[nodiscard]] std::string place_of(const Probe& probe, const ProbeSite& site);

}  // namespace tracefs

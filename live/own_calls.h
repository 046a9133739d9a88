#pragma once
#include <optional>
#include <vector>

#include "live/subjects.h"
#include "trace/model/session.h"

// To tell a tracer of tasks and maps, the kernel calls functions of its own in the traced task. A
// probe on one of those would count them as that task's.
namespace live {

/// Whether the event's stack shows that it is such a call.
[[nodiscard]] bool is_own_call(const trace::model::Event& event, trace::model::Session& session);

/// Says so if a subject is known to be such a function. `are_left_out` is whether is_own_call() is
/// asked of every hit.
[[nodiscard]] std::optional<base::Diagnostic> warn_of_own_calls(
    const std::vector<Subject>& subjects, bool are_left_out);

}  // namespace live

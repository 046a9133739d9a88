#pragma once
#include <string>

#include "trace/model/session.h"

// Scripts to start from, with a handler that prints each event of a session that has begun.
namespace trace::script {

[[nodiscard]] std::string python_skeleton(const model::Session& session);
[[nodiscard]] std::string perl_skeleton(const model::Session& session);

}  // namespace trace::script

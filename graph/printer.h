#pragma once
#include <string>

#include "graph/tracer.h"

namespace graph {

/// A line for each call, indented by its depth. Callees that repeat are folded.
[[nodiscard]] std::string tree_text(const RootCall& root, Tracer& tracer);

/// One line of JSON, with every call.
[[nodiscard]] std::string tree_json(const RootCall& root, Tracer& tracer);

}  // namespace graph

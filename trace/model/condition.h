#pragma once
#include <optional>

#include "trace/model/test.h"

namespace trace::model {

/// Whether `test` holds for `event`; nothing if that is unknown.
[[nodiscard]] std::optional<bool> judge(const Test& test, const Event& event);

}  // namespace trace::model

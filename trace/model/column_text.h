#pragma once
#include "trace/format/buffer.h"
#include "trace/model/column.h"

// How a value is spelt where samples are grouped by it, as in a report or a histogram.
namespace trace::model {

/// As a person reads it, with text unquoted. Adds nothing, and returns false, if the event has no
/// such value.
bool add_column_text(format::Buffer& out, const Column& column, const Event& event);

/// As the sample's own JSON has it; null if the event has no such value.
void add_column_json(format::Buffer& out, const Column& column, const Event& event);

}  // namespace trace::model

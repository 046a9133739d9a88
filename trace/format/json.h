#pragma once
#include <string>
#include <string_view>

#include "trace/format/buffer.h"
#include "trace/format/field.h"

namespace trace::format {

/// With its quotes. A byte that is not UTF-8 becomes the four characters of "\xff".
void add_json_text(Buffer& out, std::string_view text);
[[nodiscard]] std::string json_text(std::string_view text);

/// A value that is no list: a true number, a pointer as a hex string, text, or null for a fault.
void add_json_value(Buffer& out, const Value& value);

/// What `field` holds in `payload`.
void add_json_field(Buffer& out, const Field& field, std::string_view payload);

}  // namespace trace::format

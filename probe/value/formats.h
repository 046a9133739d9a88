#pragma once
#include <array>
#include <string_view>

#include "probe/value/evaluate.h"
#include "probe/value/output.h"

// What the type after a value's colon, or the lack of one, makes of an object.
namespace probe {

/// What may follow a value's colon, apart from arrays and bit fields.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"u8",   "u16",  "u32", "u64",    "s8",      "s16",      "s32",    "s64",  "x8",
     "x16",  "x32",  "x64", "string", "ustring", "symbol",   "errno",  "enum", "be",
     "ipv4", "ipv6", "oct", "flags",  "path",    "sockaddr", "packet", "bytes"});

constexpr unsigned kMaxArrayLength = 64;

/// Chooses the shape and the display of a value. Throws if no probe can give its true value.
/// `decodes_unasked` is as in Options.
[[nodiscard]] Output make_output(const Wanted& wanted, const Format& format, Evaluator& evaluator,
                                 bool decodes_unasked);

}  // namespace probe

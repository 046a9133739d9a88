#pragma once
#include "probe/spec/spec.h"
#include "probe/value/object.h"

namespace probe {

/// `member` is one of the visible members of the record's type.
[[nodiscard]] Object member_object(const Object& record, const dwarf::Member& member);

/// The record's type must be complete. Throws, with a hint, if it has no such member.
[[nodiscard]] Object member_named(const Object& record, const Word& name);

}  // namespace probe

#pragma once
#include <cstdint>
#include <string_view>

#include "trace/format/buffer.h"
#include "trace/format/field.h"
#include "trace/format/traced_kernel.h"

// Values as a person reads them. All that is added is safe to send to a terminal.
namespace trace::format {

/// The kernel takes results from -kMaxErrno to -1 for errors.
constexpr int kMaxErrno = 4095;

/// "EINVAL" for 22; empty for a number without a name.
[[nodiscard]] std::string_view errno_name(int code);
[[nodiscard]] std::optional<int> errno_named(std::string_view name);
/// 22, if `field` may hold errors and `value` is -22 or the error pointer for it.
[[nodiscard]] std::optional<int> errno_in(const Value& value, const Field& field);

/// "vfs_read+0x1c", or the address if no function holds it.
void add_function(Buffer& out, std::uint64_t address, bool with_offset, const TracedKernel& kernel);

/// A value of `field` that is no list: -22 (EINVAL), 0x1f, "passwd" with its quotes, (fault).
void add_value(Buffer& out, const Value& value, const Field& field, const TracedKernel& kernel);

/// Adds `list` as "fe80::1" or "47455400" if `field` is an IPv6 address or a buffer, and says
/// whether it is.
bool add_if_spelled(Buffer& out, const Value& list, const Field& field);

/// What `field` holds in `payload`. A list is {1,2,3}, and a struct {a=1, b={c=2}} without its
/// zeros.
void add_field(Buffer& out, const Field& field, std::string_view payload,
               const TracedKernel& kernel);

}  // namespace trace::format

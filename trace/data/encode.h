#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "trace/data/metadata.h"

// Builds the bytes of records and features, in this machine's byte order.
namespace trace::data {

template <typename... Values>
requires(std::is_trivially_copyable_v<Values>&&...) void append(std::string& out,
                                                                const Values&... values) {
  (out.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

/// `text` and at least one NUL, up to a multiple of `alignment`.
void append_padded(std::string& out, std::string_view text, std::size_t alignment = 8);

/// A string as features store them.
[[nodiscard]] std::string encode_string(std::string_view text);

/// The most that a record can hold after its header.
constexpr std::size_t kMaxRecordBody = 0xfff8 - Record::kHeaderSize;

/// Throws if `body` is longer than kMaxRecordBody.
[[nodiscard]] std::string encode_record(std::uint32_t type, std::string_view body = {},
                                        unsigned misc = 0);

/// A BUILD_ID record, which is also an entry of the feature.
[[nodiscard]] std::string encode_build_id(const BuildId& entry);

}  // namespace trace::data

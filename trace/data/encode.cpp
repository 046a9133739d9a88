#include "trace/data/encode.h"

#include <fmt/core.h>

#include "base/error.h"

namespace trace::data {

void append_padded(std::string& out, std::string_view text, std::size_t alignment) {
  out += text;
  out.append(alignment - text.size() % alignment, '\0');
}

std::string encode_string(std::string_view text) {
  std::string padded;
  append_padded(padded, text, 64);
  std::string out;
  append(out, static_cast<std::uint32_t>(padded.size()));
  return out + padded;
}

std::string encode_record(std::uint32_t type, std::string_view body, unsigned misc) {
  if (body.size() > kMaxRecordBody) {
    throw base::Error({.message = fmt::format("{} bytes are too many for one {} record",
                                              body.size(), record_name(type))});
  }
  std::string out;
  append(out, perf_event_header{type, static_cast<std::uint16_t>(misc),
                                static_cast<std::uint16_t>(Record::kHeaderSize + body.size())});
  return out += body;
}

std::string encode_build_id(const BuildId& entry) {
  constexpr unsigned kHasSize = 1U << 15;
  std::array<char, 24> id{};
  id[20] = static_cast<char>(entry.id.copy(id.data(), 20));
  std::string body;
  append(body, entry.pid, id);
  append_padded(body, entry.path);
  body.append(4, '\0');  // The record ends on a multiple of 8.
  return encode_record(kRecordBuildId, body, entry.cpu_mode | kHasSize);
}

}  // namespace trace::data

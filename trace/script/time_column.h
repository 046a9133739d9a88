#pragma once
#include <fmt/core.h>

#include <cstdint>

#include "trace/format/buffer.h"

namespace trace::script {

/// Writes "   17.990664: ". The text of the last whole second is kept.
class TimeColumn {
 public:
  explicit TimeColumn(bool with_nanoseconds) : with_nanoseconds_(with_nanoseconds) {}

  [[gnu::always_inline]] void add(format::Buffer& out, std::uint64_t time) {
    if (time / kSecond != second_) [[unlikely]]
      begin_second(time / kSecond);
    const auto fraction = static_cast<std::uint32_t>(time % kSecond);
    char* at = second_text_.put(out.room(second_text_.room() + format::kDigitRoom));
    at = format::put_digits(at, fraction / 1'000'000);
    at = format::put_digits(at, fraction / 1000 % 1000);
    if (with_nanoseconds_) at = format::put_digits(at, fraction % 1000);
    *at++ = ':';
    *at++ = ' ';
    out.commit(at);
  }

 private:
  static constexpr std::uint64_t kSecond = 1'000'000'000;

  void begin_second(std::uint64_t second) {
    second_ = second;
    second_text_ = format::Snippet(fmt::format("{:5}.", second));
  }

  bool with_nanoseconds_;
  std::uint64_t second_ = UINT64_MAX;
  format::Snippet second_text_;
};

}  // namespace trace::script

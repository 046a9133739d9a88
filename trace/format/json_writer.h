#pragma once
#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>

#include "trace/format/buffer.h"
#include "trace/format/field.h"

namespace trace::format {

/// Writes JSON as it goes, and sees to the commas and the quotes. Text is spelt as in the samples
/// that `ktrace script` prints, whatever its bytes.
///
///     json.begin_object().member("lost", 0).key("rows").begin_array();
///     ...
///     json.end_array().end_object().end_line();
class JsonWriter {
 public:
  /// A number with four decimals.
  struct Percent {
    double value = 0;
  };
  /// One value that is JSON already.
  struct Verbatim {
    std::string_view json;
  };

  /// `out` must outlive this. It may be flushed at any time.
  explicit JsonWriter(Buffer& out) : out_(out) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  /// Ends a document; another may follow.
  void end_line();

  /// The next value belongs to this key.
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(std::nullopt_t /*null*/);
  JsonWriter& value(Wide number);
  JsonWriter& value(Percent percent);
  JsonWriter& value(Verbatim verbatim);
  JsonWriter& value(std::same_as<bool> auto truth) {
    return value(Verbatim{truth ? "true" : "false"});
  }
  template <typename Type>
  JsonWriter& value(const std::optional<Type>& maybe) {
    return maybe ? value(*maybe) : value(std::nullopt);
  }

  template <typename Type>
  JsonWriter& member(std::string_view name, const Type& its_value) {
    return key(name).value(its_value);
  }

  /// For a value that another printer writes: the buffer, to which it must add just that value.
  [[nodiscard]] Buffer& next_value();

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);

  Buffer& out_;
  bool needs_comma_ = false;
};

}  // namespace trace::format

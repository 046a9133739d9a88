#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "trace/format/buffer.h"
#include "trace/format/conversion.h"
#include "trace/format/field.h"
#include "trace/format/traced_kernel.h"

struct tep_print_arg;

namespace trace::format {

/// A name that a "print fmt" gives to values of a field.
struct Label {
  std::int64_t value = 0;
  std::string text;
};

/// Turns libtraceevent's trees for the arguments of a "print fmt" into functions of a payload. The
/// functions compute what the library would, and never read outside the payload if that holds all
/// fixed fields.
class ArgumentCompiler {
 public:
  struct Number {
    std::function<std::uint64_t(std::string_view payload)> compute;
    std::optional<std::uint64_t> constant;
  };
  using Limit = std::function<bool(std::string_view payload)>;
  using Text = std::function<void(std::string_view payload, const Conversion&, Buffer&)>;

  /// `fields` and `kernel` must outlive the functions.
  ArgumentCompiler(const std::vector<Field>& fields, const TracedKernel& kernel)
      : fields_(fields), kernel_(kernel) {}

  Number number(const tep_print_arg* argument);
  Text text(const tep_print_arg* argument);
  /// The field that `argument` is, apart from casts; null if it is anything else.
  [[nodiscard]] const Field* plain_field(const tep_print_arg* argument) const;
  /// The field of a __get_dynamic_array(), or null.
  [[nodiscard]] const Field* dynamic_field(const tep_print_arg& argument) const;

  /// Whether something was met that only the library can print.
  [[nodiscard]] bool needs_library() const { return needs_library_; }
  /// The library trusts counts, indexes and divisors. A payload within these cannot crash it.
  [[nodiscard]] const std::vector<Limit>& limits() const { return limits_; }
  void limit(const Number& number, std::uint64_t least, std::uint64_t most);
  /// Whether an argument names a field that does not exist.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

 private:
  void limit_to(const Field& source, const Number& count, std::uint64_t width);
  const Field* field(const char* name);
  const Field* array(const tep_print_arg* argument);
  Number load(const Field* source);
  Number operation(const tep_print_arg& argument);
  Number element(const tep_print_arg& argument);
  Text characters(const Field* source);
  Text flags(const tep_print_arg& argument);
  Text symbolic(const tep_print_arg& argument);
  Text hex_dump(const tep_print_arg& argument);
  Text number_list(const tep_print_arg& argument);

  const std::vector<Field>& fields_;
  const TracedKernel& kernel_;
  bool needs_library_ = false;
  std::vector<Limit> limits_;
  bool is_broken_ = false;
};

/// The labels of a __print_flags or a __print_symbolic. One whose value is not a number has -1.
[[nodiscard]] std::vector<Label> labels_of(const tep_print_arg& argument);

}  // namespace trace::format

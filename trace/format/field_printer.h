#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "trace/format/buffer.h"
#include "trace/format/field.h"
#include "trace/format/traced_kernel.h"

namespace trace::format {

/// Prints "(SITE) name=value name=value", as the kernel prints a probe.
class FieldPrinter {
 public:
  FieldPrinter() = default;
  /// All three must outlive the printer. `fixed_size` is where the last fixed field ends.
  FieldPrinter(const std::vector<Field>& site, const std::vector<Field>& fields,
               std::size_t fixed_size, const TracedKernel& kernel);

  void print(std::string_view payload, Buffer& out) const;

 private:
  /// The commonest kinds of field are written without a Value in between.
  enum class Way : std::uint8_t {
    general,
    hex64,
    unsigned64,
    signed64,
    hex32,
    unsigned32,
    signed32,
    string,
    nothing
  };
  struct Step {
    Snippet before;
    Way way = Way::nothing;
    std::uint32_t offset = 0;
    const Field* field = nullptr;
    bool is_site = false;
  };

  static Way way_for(const Field& field);
  static bool put_value(char*& at, const Step& step, std::string_view payload);
  void add_general(const Step& step, std::string_view payload, Buffer& out) const;

  std::vector<Step> steps_;
  std::size_t fixed_size_ = 0;
  std::size_t room_ = 0;
  const TracedKernel* kernel_ = nullptr;
};

}  // namespace trace::format

#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace/format/arguments.h"
#include "trace/format/buffer.h"
#include "trace/format/field.h"
#include "trace/format/field_printer.h"
#include "trace/format/library_format.h"
#include "trace/format/traced_kernel.h"

namespace trace::format {

/// Whether values are shown as they were meant, or as perf shows them.
enum class Decoding : std::uint8_t {
  full,
  raw,  // Without kprobe's computed values, and without the signs that libtraceevent drops.
};

/// The fields of one tracepoint or probe, and how to print them.
class EventFormat {
 public:
  /// The names that a "print fmt" gives to the values or the bits of a field.
  struct Labels {
    std::string field;
    bool are_flags = false;
    std::string separator;
    std::vector<Label> labels;
  };
  enum class Printer : std::uint8_t { fields, compiled, library };

  /// `text` is the event's format file, with any values that kprobe attached. `kernel` must outlive
  /// this. `is_parsable` is asked before libtraceevent gets the text. Throws if the fields are
  /// malformed.
  EventFormat(std::string system, std::string_view text, const TracedKernel& kernel,
              Decoding decoding = Decoding::full, const std::function<bool()>& is_parsable = {});
  EventFormat(const EventFormat&) = delete;
  EventFormat& operator=(const EventFormat&) = delete;

  [[nodiscard]] const std::string& system() const { return system_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const TracedKernel& kernel() const { return kernel_; }

  /// What the user sees: no common_* or __probe_*, and computed values in place of their operands.
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }
  /// A probe's __probe_ip, or its __probe_func and __probe_ret_ip. Empty for a tracepoint.
  [[nodiscard]] const std::vector<Field>& site_fields() const { return site_fields_; }
  /// Looks in fields(), then among all that were recorded. Null if there is none.
  [[nodiscard]] const Field* find(std::string_view name) const;
  /// Whether a spec has added values to this tracepoint.
  [[nodiscard]] bool has_added_values() const { return added_ > 0; }
  [[nodiscard]] const std::vector<Labels>& labels() const { return labels_; }

  /// Adds a sample's text, which is safe to send to a terminal. Any payload will do.
  void print(std::string_view payload, Buffer& out) const;
  /// Whether print() needs nothing but the payload, so that another thread may call it later.
  [[nodiscard]] bool prints_alone() const { return prints_alone_; }
  [[nodiscard]] Printer printer() const { return printer_; }
  /// False if a count, a width or a divisor in `payload` could crash libtraceevent.
  [[nodiscard]] bool suits_library(std::string_view payload) const;

 private:
  struct Step {
    Snippet before;
    std::function<void(std::string_view payload, Buffer&)> print;
  };

  void compile(std::string_view text, Decoding decoding);

  std::string system_;
  std::string name_;
  const TracedKernel& kernel_;
  std::vector<Field> recorded_;
  std::vector<Field> fields_;
  std::vector<Field> site_fields_;
  FieldPrinter field_printer_;
  std::vector<Labels> labels_;
  std::size_t fixed_size_ = 0;
  std::size_t added_ = 0;  // How many of the last fields a spec has added to a tracepoint.
  Printer printer_ = Printer::fields;
  bool prints_alone_ = true;
  std::vector<ArgumentCompiler::Limit> library_limits_;
  std::vector<Step> steps_;
  std::unique_ptr<LibraryFormat> library_;
};

}  // namespace trace::format

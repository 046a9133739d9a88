#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace/format/buffer.h"
#include "trace/format/traced_kernel.h"

struct tep_event;
struct tep_handle;
struct trace_seq;

namespace trace::format {

/// An event's format as libtraceevent parses and prints it. Its plug-ins are not loaded, so the
/// text does not depend on what is installed.
class LibraryFormat {
 public:
  /// `kernel` must outlive this.
  LibraryFormat(const std::string& system, std::string_view text, const TracedKernel& kernel);
  LibraryFormat(const LibraryFormat&) = delete;
  LibraryFormat& operator=(const LibraryFormat&) = delete;
  ~LibraryFormat();

  /// Null if the library cannot parse the format.
  [[nodiscard]] const tep_event* event() const { return event_; }

  /// Adds the library's text, made printable. The library trusts `payload`: offsets in it are made
  /// harmless here, but counts and divisors are not.
  void print(std::string_view payload, Buffer& out);

 private:
  static char* name_function(void* self, unsigned long long* address, char** module);
  void prepare_printing();

  const TracedKernel& kernel_;
  std::unique_ptr<tep_handle, void (*)(tep_handle*)> handle_;
  tep_event* event_ = nullptr;
  std::unique_ptr<trace_seq> text_;
  std::vector<char> padded_;
  std::string function_name_;
};

}  // namespace trace::format

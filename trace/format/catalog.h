#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/byte_reader.h"
#include "trace/format/event_format.h"
#include "trace/format/traced_kernel.h"

namespace trace::format {

/// The event formats that a recording carries. Each is parsed when it is first asked for.
class Catalog {
 public:
  /// `kernel` need only say how to name functions; the rest comes from the tracing data.
  Catalog(TracedKernel kernel, Decoding decoding)
      : kernel_(std::move(kernel)), decoding_(decoding) {}
  Catalog(const Catalog&) = delete;
  Catalog& operator=(const Catalog&) = delete;

  /// Adds the formats in a TRACING_DATA feature. Throws if it is damaged.
  void read(base::ByteReader in);

  /// Lives as long as the catalog; null for an unknown id. Throws if the format is damaged.
  [[nodiscard]] const EventFormat* find(std::uint64_t id);
  [[nodiscard]] const TracedKernel& kernel() const { return kernel_; }

 private:
  struct Entry {
    std::string system;
    std::string text;
    std::uint64_t offset = 0;
    std::unique_ptr<EventFormat> parsed;
    std::optional<bool> is_parsable;
  };

  void read_system(base::ByteReader& in, std::string_view system);
  void read_strings(std::string_view text);
  void try_library();

  TracedKernel kernel_;
  Decoding decoding_;
  std::string source_;
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace trace::format

#pragma once
#include <functional>
#include <string>
#include <vector>

#include "trace/data/reader.h"
#include "trace/data/writer.h"

// Makes one recording out of another.
namespace trace::record {

/// Copies a recording's records, without those that a Writer makes by itself.
class Copier {
 public:
  /// Reads on until the reader's metadata is complete. Throws for what cannot be rewritten.
  explicit Copier(data::Reader& reader);

  /// Shows each record to `inspect` before it is written.
  void copy_to(data::Writer& writer, const std::function<void(const data::Record&)>& inspect);

 private:
  std::optional<data::Record> next();

  data::Reader& reader_;
  data::Block held_;  // The records up to the first sample.
};

/// The build-id feature, with each entry once.
[[nodiscard]] std::string encode_build_ids(const std::vector<data::BuildId>& entries);

/// Reads a whole recording, and returns its build-ids, each once.
[[nodiscard]] std::vector<data::BuildId> read_build_ids(data::Reader& reader);

struct Injection {
  std::string output;
  bool build_ids = false;  // Those that the recording lacks are taken from this machine's files.
  int compression = 0;
};

/// Writes a finished copy of a recording of any form, and returns how many samples it has.
std::uint64_t inject(data::Reader& reader, const Injection& injection);

}  // namespace trace::record

#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/output_file.h"
#include "trace/data/metadata.h"

struct ZSTD_CCtx_s;

namespace trace::data {

/// Writes a recording as a perf.data file or, into a stream, in perf's pipe format.
///
/// perf keeps a file's features at its end, where a crash loses them. So they are also written
/// first, as the records that a pipe would start with:
///
///     header | ids | attrs | preamble | records | features
///
/// Until the file is finished, its data starts at the preamble and has size 0. Afterwards the data
/// is the records alone, and the header's otherwise unused `event_types` is the preamble.
class Writer {
 public:
  /// Writes all that is needed to decode the records. `compression` is a zstd level, or 0. `output`
  /// must outlive the writer.
  Writer(base::OutputFile& output, const Metadata& metadata, int compression = 0);

  /// Hands whole records to the kernel; nothing is buffered.
  void write(std::string_view records);

  /// Adds or replaces a feature that finish() will write. A stream has none at its end.
  void set_feature(std::uint32_t number, std::string bytes);
  void finish();

  /// The bytes written so far.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// The bytes that finish() would add now.
  [[nodiscard]] std::uint64_t closing_size() const;

 private:
  void put(std::string_view bytes);
  void compress(std::string_view records);
  [[nodiscard]] std::string start_file(const Metadata& metadata, std::string_view preamble);

  base::OutputFile& output_;
  FileHeader header_;
  std::map<std::uint32_t, std::string> features_;
  std::uint64_t size_ = 0;
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> compressor_;
};

}  // namespace trace::data

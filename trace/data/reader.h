#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "trace/data/metadata.h"
#include "trace/data/record_stream.h"

namespace trace::data {

/// Reads a recording: a perf.data file, finished or not, a pipe, or a directory of several streams.
class Reader {
 public:
  /// "-" is standard input. Throws if `path` is no recording or its header is damaged.
  explicit Reader(const std::string& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  /// In a pipe or an unfinished file, it is complete only once the first sample has been read.
  [[nodiscard]] const Metadata& metadata() const { return *metadata_; }

  /// The next record as written, valid until the next call. A directory's streams come one after
  /// another. A recording that is cut short just ends, with a warning; damage throws.
  std::optional<Record> next();

  /// For those who merge the streams themselves. The first is the one with the header.
  [[nodiscard]] std::size_t stream_count() const { return parts_.size(); }
  std::optional<Record> next_in(std::size_t stream) {
    const std::optional<Record> record = parts_[stream].records->next();
    if (!record) check_end(parts_[stream]);
    return record;
  }

  template <typename Take>
  void scan_in(std::size_t stream, const Take& take) {
    parts_[stream].records->scan(take);
  }

  /// Whether it starts with a pipe's header, wherever it is read from.
  [[nodiscard]] bool is_pipe() const { return !header_; }
  /// A file's header, in this machine's byte order.
  [[nodiscard]] const std::optional<FileHeader>& header() const { return header_; }
  /// Whether the same path can be opened and read a second time.
  [[nodiscard]] bool can_reopen() const { return can_reopen_; }
  /// The share of the bytes that has been read, from 0 to 1; nothing if the total is unknown.
  [[nodiscard]] std::optional<double> progress() const;
  /// What is missing from the recording. Complete once all records have been read.
  [[nodiscard]] const std::vector<base::Diagnostic>& warnings() const { return warnings_; }

 private:
  struct Part {
    base::Fd fd;
    std::unique_ptr<RecordStream> records;
    std::uint64_t end = 0;  // The offset at which its records should end; 0 if unknown.
    bool whole = false;     // Whether the header vouches for the bytes up to `end`.
    bool checked = false;   // Whether all has been said about how it ends.
  };

  void open_file(base::Fd fd, const std::string& name);
  void open_siblings(const std::string& directory);
  void check_end(Part& part);

  std::unique_ptr<Metadata> metadata_;
  std::optional<FileHeader> header_;
  std::vector<Part> parts_;
  std::size_t current_ = 0;
  bool can_reopen_ = false;
  std::vector<base::Diagnostic> warnings_;
};

}  // namespace trace::data

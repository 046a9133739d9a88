#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/output_file.h"
#include "trace/data/metadata.h"
#include "trace/data/writer.h"
#include "trace/record/mapped_files.h"

namespace trace::record {

struct RecordingOptions {
  std::string path = "perf.data";
  int compression = 0;  // A zstd level.
  bool append = false;
  bool build_ids = true;
  bool keep_files = true;  // In the build-id cache.
  std::optional<std::uint64_t> max_size;
};

/// Stores what a Capture hands over in one file. All that has been written survives a kill.
class Recording {
 public:
  /// `metadata` is the capture's, and must outlive this.
  Recording(RecordingOptions options, const data::Metadata& metadata);

  /// Until this is called, the previous file of that name stays in place.
  void publish() { output_.publish(!options_.append); }
  void write(std::string_view records);
  /// Says that every ring has been drained once.
  void end_round();
  /// Returns warnings.
  std::vector<base::Diagnostic> finish();

  [[nodiscard]] const base::OutputFile& output() const { return output_; }
  [[nodiscard]] std::uint64_t size() const { return writer_->size(); }
  /// Whether it has reached its largest size. Samples are then dropped.
  [[nodiscard]] bool is_full() const { return is_full_; }
  /// Whether the largest size would allow for a second file like this one.
  [[nodiscard]] bool has_room_for_another() const;
  [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

 private:
  void continue_earlier();
  void write_within_limit(std::string_view records);
  void store(std::string_view records);
  void note_sample(const char* sample);

  RecordingOptions options_;
  const data::Metadata& metadata_;
  base::OutputFile output_;
  std::optional<data::Writer> writer_;
  MappedFiles files_;
  std::string build_ids_;
  bool has_stacks_;
  std::uint64_t first_time_ = UINT64_MAX;
  std::uint64_t last_time_ = 0;
  bool round_is_empty_ = true;
  bool is_full_ = false;
  std::uint64_t dropped_ = 0;
};

}  // namespace trace::record

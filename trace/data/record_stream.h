#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "trace/data/byte_stream.h"
#include "trace/data/metadata.h"

namespace trace::data {

/// The records of one file or pipe in the order written. It unpacks compressed records, and teaches
/// `metadata` what the header records among them say.
class RecordStream {
 public:
  /// Reads `size` bytes, or to the end if there is no size, from the current position of `fd`,
  /// which is `origin`. `fd` and `metadata` must outlive the stream.
  RecordStream(int fd, const std::string& name, std::uint64_t origin,
               std::optional<std::uint64_t> size, Metadata& metadata);
  RecordStream(const RecordStream&) = delete;
  RecordStream& operator=(const RecordStream&) = delete;
  ~RecordStream();

  /// Valid until the next call. A compressed record comes just before those that it holds. The
  /// payloads of TRACING_DATA and AUXTRACE are consumed; the first becomes a feature.
  std::optional<Record> next() {
    const std::optional<Record> record = current_->next();
    if (record && record->type < kRecordAttr) return record;
    return handle(record);
  }

  /// A quicker way through the kernel's records; see ByteStream::scan.
  template <typename Take>
  void scan(const Take& take) {
    current_->scan([&](const Record& record) { return record.type < kRecordAttr && take(record); });
  }

  /// The offset in the file up to which records were read.
  [[nodiscard]] std::uint64_t offset() const { return outer_.offset(); }
  [[nodiscard]] const std::string& name() const { return outer_.name(); }
  /// After the end: whether it came in the middle of a record.
  [[nodiscard]] bool ends_within_record() const;
  /// After the end: whether the stream promised to mark its end, and did not.
  [[nodiscard]] bool lacks_end_mark() const { return awaits_end_mark_; }

 private:
  class Unpacker;

  std::optional<Record> handle(std::optional<Record> record);
  std::optional<Record> take_payload(const Record& record, std::uint64_t size, std::string* copy);
  void learn_feature(std::uint64_t number, std::string bytes, std::uint64_t origin);

  Metadata& metadata_;
  std::vector<std::uint32_t> final_features_;  // From the file's header, which knows best.
  ByteStream outer_;
  std::unique_ptr<Unpacker> unpacker_;
  ByteStream* current_ = &outer_;
  std::shared_ptr<Block> held_;  // Keeps a record valid while its payload is read.
  bool payload_cut_ = false;
  bool awaits_end_mark_ = false;
};

}  // namespace trace::data

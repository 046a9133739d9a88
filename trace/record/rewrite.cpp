#include "trace/record/rewrite.h"

#include <algorithm>
#include <set>

#include "elf/locate.h"
#include "trace/data/encode.h"
#include "trace/data/sideband.h"
#include "trace/record/mapped_files.h"

namespace trace::record {
namespace {

constexpr std::size_t kBatch = 256 << 10;

bool is_map(const data::Record& record) {
  return record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2;
}

std::vector<data::BuildId> distinct(const std::vector<data::BuildId>& entries) {
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<data::BuildId> kept;
  for (const data::BuildId& entry : entries) {
    if (seen.emplace(entry.path, entry.id).second) kept.push_back(entry);
  }
  return kept;
}

}  // namespace

Copier::Copier(data::Reader& reader) : reader_(reader) {
  const data::Metadata& metadata = reader.metadata();
  if (metadata.order() != std::endian::native) {
    throw base::Error({.message = metadata.name() + " has another byte order than this machine",
                       .hint = "it can be read here, but rewritten only on a machine of its kind"});
  }
  held_.name = metadata.name();
  while (const std::optional<data::Record> record = next()) {
    held_.bytes += record->bytes();
    if (record->type == PERF_RECORD_SAMPLE) break;
  }
}

std::optional<data::Record> Copier::next() {
  while (const std::optional<data::Record> record = reader_.next()) {
    switch (record->type) {
      case data::kRecordAuxtrace:
        throw base::Error({.message = reader_.metadata().name() + " holds a hardware trace",
                           .hint = "a copy would lose it; use 'perf inject'"});
      case data::kRecordAttr:
      case data::kRecordTracingData:
      case data::kRecordFeature:
      case data::kRecordCompressed:
      case data::kRecordCompressed2:
        break;
      case data::kRecordFinishedRound:
        if ((record->misc & (data::kRoundPromisesEnd | data::kRoundEndsStream)) != 0) break;
        return record;
      default:
        return record;
    }
  }
  return std::nullopt;
}

void Copier::copy_to(data::Writer& writer,
                     const std::function<void(const data::Record&)>& inspect) {
  std::string batch;
  const auto copy = [&](const data::Record& record) {
    inspect(record);
    batch += record.bytes();
    if (batch.size() < kBatch) return;
    writer.write(batch);
    batch.clear();
  };
  for (std::size_t at = 0; at < held_.bytes.size();) {
    const data::Record record = data::Record::at(held_, &held_.bytes[at]);
    copy(record);
    at += record.size;
  }
  while (const std::optional<data::Record> record = next()) copy(*record);
  writer.write(batch);
}

std::string encode_build_ids(const std::vector<data::BuildId>& entries) {
  std::string bytes;
  for (const data::BuildId& entry : distinct(entries)) bytes += data::encode_build_id(entry);
  return bytes;
}

std::vector<data::BuildId> read_build_ids(data::Reader& reader) {
  std::vector<data::BuildId> entries = reader.metadata().build_ids();
  if (!entries.empty()) return distinct(entries);  // A finished file has them all at its end.
  while (const std::optional<data::Record> record = reader.next()) {
    const data::MmapRecord map = is_map(*record) ? data::decode_mmap(*record) : data::MmapRecord();
    if (map.build_id.empty()) continue;
    entries.push_back({std::string(map.path), std::string(map.build_id), -1, record->cpu_mode()});
  }
  std::ranges::copy(reader.metadata().build_ids(), std::back_inserter(entries));
  return distinct(entries);
}

std::uint64_t inject(data::Reader& reader, const Injection& injection) {
  const data::Metadata& metadata = reader.metadata();
  base::OutputFile output(injection.output);
  Copier copier(reader);
  data::Writer writer(output, metadata, injection.compression);
  MappedFiles files;
  std::vector<data::BuildId> added;
  std::uint64_t samples = 0;
  const bool same_kernel = metadata.text(data::kFeatureOsRelease) == elf::running_release();
  copier.copy_to(writer, [&](const data::Record& record) {
    samples += record.type == PERF_RECORD_SAMPLE ? 1 : 0;
    if (!injection.build_ids || !is_map(record)) return;
    const data::BuildId* found = files.add(record.bytes());
    if (found == nullptr ||
        std::ranges::count(metadata.build_ids(), found->path, &data::BuildId::path) > 0) {
      return;
    }
    // A program is known by its inode; the kernel and its vDSO only by the release.
    if (!same_kernel && (found->cpu_mode != PERF_RECORD_MISC_USER || found->path[0] == '[')) return;
    added.push_back(*found);
    writer.write(data::encode_build_id(*found));
  });
  std::ranges::copy(metadata.build_ids(), std::back_inserter(added));
  if (!added.empty()) writer.set_feature(data::kFeatureBuildId, encode_build_ids(added));
  writer.finish();
  output.publish();
  return samples;
}

}  // namespace trace::record

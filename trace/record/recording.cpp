#include "trace/record/recording.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/data/encode.h"
#include "trace/data/reader.h"
#include "trace/record/plan.h"
#include "trace/record/rewrite.h"
#include "trace/record/ring.h"

namespace trace::record {
namespace {

/// Room that a bounded file keeps for its last records.
constexpr std::uint64_t kReserve = 4096;

std::string_view feature_bytes(const data::Metadata& metadata, std::uint32_t number) {
  const std::optional<base::ByteReader> feature = metadata.feature(number);
  const std::string_view bytes = feature ? feature->rest() : "";
  return bytes.substr(0, bytes.find_last_not_of('\0') + 1);  // A preamble pads them.
}

bool same_event(const data::EventAttr& a, const data::EventAttr& b) {
  return a.name == b.name && a.attr.type == b.attr.type && a.attr.config == b.attr.config &&
         a.attr.sample_type == b.attr.sample_type && a.attr.freq == b.attr.freq &&
         a.attr.sample_period == b.attr.sample_period && a.attr.clockid == b.attr.clockid &&
         a.attr.read_format == b.attr.read_format;
}

/// The events of both, which must be the same, with the ids of both.
data::Metadata merge(const data::Metadata& earlier, const data::Metadata& now) {
  const auto refuse = [&](std::string_view reason) {
    throw base::Error({.message = fmt::format("cannot append to {}: {}", earlier.name(), reason),
                       .hint = "leave out -A, or name another file with -o"});
  };
  if (!std::ranges::equal(earlier.events(), now.events(), same_event)) {
    refuse("it was recorded with other events or options");
  }
  if (feature_bytes(earlier, data::kFeatureTracingData) !=
      feature_bytes(now, data::kFeatureTracingData)) {
    refuse("the events' formats have changed");
  }
  data::Metadata merged(earlier.name());
  for (const data::EventAttr& event : now.events()) {
    std::vector<std::uint64_t> ids = earlier.events()[event.index].ids;
    // The kernel counts ids upward from its boot, as it does time.
    if (ids.empty() || std::ranges::max(ids) >= event.ids.front() ||
        earlier.text(data::kFeatureHostname) != now.text(data::kFeatureHostname) ||
        earlier.text(data::kFeatureOsRelease) != now.text(data::kFeatureOsRelease)) {
      refuse("it was recorded on another machine or before a reboot");
    }
    ids.insert(ids.end(), event.ids.begin(), event.ids.end());
    merged.add_event(event.attr, std::move(ids), event.name);
  }
  for (const std::uint32_t number : now.features()) {
    merged.set_feature(number, std::string(now.feature(number)->rest()));
  }
  return merged;
}

}  // namespace

Recording::Recording(RecordingOptions options, const data::Metadata& metadata)
    : options_(std::move(options)),
      metadata_(metadata),
      output_(options_.path),
      has_stacks_(metadata.events().front().samples(PERF_SAMPLE_CALLCHAIN)) {
  if (options_.append && output_.is_stream()) {
    throw base::Error({.message = fmt::format("cannot append to {}", output_.name())});
  }
  if (options_.append && output_.claim_previous()) {
    continue_earlier();
  } else {
    writer_.emplace(output_, metadata, options_.compression);
  }
  if (options_.max_size && size() + writer_->closing_size() + 2 * kReserve > *options_.max_size) {
    throw base::Error(
        {.message = "--max-size leaves no room for samples",
         .hint = fmt::format("the rest of the file takes {} KB",
                             (size() + writer_->closing_size() + 2 * kReserve) >> 10)});
  }
}

/// A file's header has no room for more ids, so the earlier records are copied behind a new one.
void Recording::continue_earlier() {
  data::Reader earlier(options_.path);
  Copier copier(earlier);
  writer_.emplace(output_, merge(earlier.metadata(), metadata_), options_.compression);
  copier.copy_to(*writer_, [&](const data::Record& record) {
    if (record.type != PERF_RECORD_SAMPLE) return;
    first_time_ = std::min(first_time_, earlier.metadata().time_of(record));
    last_time_ = std::max(last_time_, earlier.metadata().time_of(record));
  });
  // Two rounds put all earlier records before the threads and maps that come next, with no time.
  writer_->write(data::encode_record(data::kRecordFinishedRound) +
                 data::encode_record(data::kRecordFinishedRound));
  build_ids_ = encode_build_ids(earlier.metadata().build_ids());
}

bool Recording::has_room_for_another() const {
  return size() + 3 * writer_->closing_size() + 4 * kReserve <=
         options_.max_size.value_or(UINT64_MAX);
}

void Recording::write(std::string_view records) {
  if (options_.max_size) {
    write_within_limit(records);
  } else {
    store(records);
  }
}

/// Compressed records take less room than they seem to, so the room is measured again after each
/// piece. Once one record has not fitted, only the final counts of losses are let in, for which the
/// reserve is kept.
void Recording::write_within_limit(std::string_view records) {
  while (!records.empty()) {
    const std::uint64_t used = size() + writer_->closing_size() + kReserve;
    const std::uint64_t room =
        is_full_ || used >= *options_.max_size ? 0 : *options_.max_size - used;
    std::size_t fitting = 0;
    while (fitting < records.size() && fitting + header_at(&records[fitting]).size <= room) {
      fitting += header_at(&records[fitting]).size;
    }
    if (fitting > 0) {
      store(records.substr(0, fitting));
      records.remove_prefix(fitting);
      continue;
    }
    const perf_event_header first = header_at(records.data());
    if (first.type == PERF_RECORD_LOST_SAMPLES) {
      store(records.substr(0, first.size));
    } else {
      is_full_ = true;
      if (first.type == PERF_RECORD_SAMPLE) ++dropped_;
    }
    records.remove_prefix(first.size);
  }
}

void Recording::store(std::string_view records) {
  if (records.empty()) return;
  std::string new_build_ids;
  for (const char* at = records.begin(); at != records.end();) {
    const perf_event_header header = header_at(at);
    if (header.type == PERF_RECORD_SAMPLE) {
      note_sample(at);
    } else if (options_.build_ids &&
               (header.type == PERF_RECORD_MMAP || header.type == PERF_RECORD_MMAP2)) {
      if (const data::BuildId* found = files_.add({at, header.size})) {
        new_build_ids += data::encode_build_id(*found);
      }
    }
    at += header.size;
  }
  if (!new_build_ids.empty()) {
    writer_->write(new_build_ids);  // At once, as a killed recording has no features.
    build_ids_ += new_build_ids;
    writer_->set_feature(data::kFeatureBuildId, build_ids_);
  }
  writer_->write(records);
  round_is_empty_ = false;
}

void Recording::note_sample(const char* sample) {
  const auto word = [&](std::size_t offset) { return base::load<std::uint64_t>(sample + offset); };
  first_time_ = std::min(first_time_, word(kSampleTimeOffset));
  last_time_ = std::max(last_time_, word(kSampleTimeOffset));
  files_.hit(word(kSampleIpOffset));
  const data::EventAttr* event = has_stacks_ ? metadata_.find(word(kSampleIdOffset)) : nullptr;
  if (event == nullptr) return;
  const std::size_t stack = event->layout.fixed_size;  // Its length, and then its addresses.
  for (std::size_t depth = word(stack); depth > 0; --depth) files_.hit(word(stack + 8 * depth));
}

void Recording::end_round() {
  if (std::exchange(round_is_empty_, true)) return;
  writer_->write(data::encode_record(data::kRecordFinishedRound));
}

std::vector<base::Diagnostic> Recording::finish() {
  if (!build_ids_.empty()) writer_->set_feature(data::kFeatureBuildId, build_ids_);
  if (first_time_ <= last_time_) {
    std::string times;
    data::append(times, first_time_, last_time_);
    writer_->set_feature(data::kFeatureSampleTime, std::move(times));
  }
  writer_->finish();
  try {
    if (options_.keep_files) files_.keep_in(elf::BuildIdCache());
  } catch (const base::Error& error) {
    return {{.message = error.what(),
             .hint = "the recording is whole, but its symbols will not outlive an upgrade; -N "
                     "leaves the cache alone"}};
  }
  return {};
}

}  // namespace trace::record

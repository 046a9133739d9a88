#include "trace/data/ordered_reader.h"

#include <algorithm>

namespace trace::data {
namespace {

/// A directory has no round markers. Each of its files holds one ring, where only an interrupt can
/// put a record out of order, by far fewer places than this.
constexpr std::size_t kSliceRecords = 4096;

}  // namespace

OrderedReader::OrderedReader(Reader& reader)
    : reader_(reader), sorter_(reader.metadata()), streams_(reader.stream_count()) {}

/// If only samples have times, sorting would part them from the COMM and MMAP that they follow.
bool OrderedReader::can_sort() const {
  const auto& events = reader_.metadata().events();
  return !events.empty() && (reader_.is_pipe() || events.front().attr.sample_id_all != 0);
}

std::optional<Record> OrderedReader::read_more() {
  while (!ended_) {
    try {
      if (const std::optional<Record> untimed = read_slice()) return untimed;
    } catch (const base::Error&) {
      if (!damage_) damage_ = std::current_exception();
      streams_[current_].ended = true;
      end_slice();
    }
    if (const std::optional<Record> record = sorter_.next()) return record;
  }
  if (damage_) std::rethrow_exception(std::exchange(damage_, nullptr));
  return std::nullopt;
}

/// Feeds the sorter from the current stream until the slice is used up, the stream ends, or a
/// record without a time comes, which is returned. scan_in() takes the records that are in memory
/// already in a tight loop, and leaves the first that needs more care to next_in().
std::optional<Record> OrderedReader::read_slice() {
  const Metadata& metadata = reader_.metadata();
  const bool sorting = can_sort();
  Stream& stream = streams_[current_];
  const auto sort = [&](const Record& record) {
    const std::uint64_t time = sorting ? metadata.time_of(record) : 0;
    if (time == 0 || time == UINT64_MAX) return false;
    sorter_.add(record, time);
    stream.latest = std::max(stream.latest, time);
    return true;
  };
  while (slice_left_ > 0) {
    reader_.scan_in(current_, [&](const Record& record) {
      if (slice_left_ == 1 || !sort(record)) return false;
      --slice_left_;
      return true;
    });
    --slice_left_;
    const std::optional<Record> record = reader_.next_in(current_);
    if (!record) {
      stream.ended = true;
      break;
    }
    if (sort(*record)) continue;
    if (record->type == kRecordFinishedRound && streams_.size() == 1) sorter_.finish_round();
    return record;
  }
  end_slice();
  return std::nullopt;
}

/// Nothing still to come from a stream is earlier than what it had given one slice ago. The stream
/// that is furthest behind limits what can be released, and so is read next.
void OrderedReader::end_slice() {
  Stream& stream = streams_[current_];
  stream.settled = stream.ended ? UINT64_MAX : std::exchange(stream.latest_before, stream.latest);
  const auto behind = std::ranges::min_element(streams_, {}, &Stream::settled);
  current_ = behind - streams_.begin();
  slice_left_ = kSliceRecords;
  ended_ = behind->ended;
  sorter_.release(behind->settled);
}

}  // namespace trace::data

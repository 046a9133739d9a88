#include "trace/data/record_stream.h"

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>

namespace trace::data {
namespace {

constexpr std::uint64_t kMaxTracingData = 256 << 20;  // All of a kernel's formats take about 3 MB.

/// Copies of user stacks, which pack best, shrink to a thousandth or so.
constexpr std::uint64_t kMaxExpansion = 4096;
constexpr std::uint64_t kFreeExpansion = 64 << 20;

}  // namespace

/// All the compressed records of a file are pieces of one zstd stream, and the records inside may
/// straddle them.
class RecordStream::Unpacker {
 public:
  Unpacker(const std::string& name, std::endian order)
      : stream_([this](std::span<char> room) { return fill(room); }, name + " (unpacked)", 0,
                order) {}

  /// `record` must stay valid until stream() has run dry.
  void feed(const Record& record) {
    record_ = record;
    base::ByteReader in = record.body();
    const std::string_view piece =
        record.type == kRecordCompressed2 ? in.bytes(in.read<std::uint64_t>()) : in.rest();
    input_ = {piece.data(), piece.size(), 0};
    packed_ += piece.size();
  }

  ByteStream& stream() { return stream_; }

 private:
  std::size_t fill(std::span<char> room) {
    ZSTD_outBuffer output{room.data(), room.size(), 0};
    do {
      const std::size_t result = ZSTD_decompressStream(context_.get(), &output, &input_);
      if (ZSTD_isError(result) != 0) {
        record_.body().fail(fmt::format("zstd: {}", ZSTD_getErrorName(result)));
      }
    } while (output.pos == 0 && input_.pos < input_.size);
    unpacked_ += output.pos;
    if (unpacked_ > kFreeExpansion + kMaxExpansion * (packed_ - (input_.size - input_.pos))) {
      record_.body().fail(
          fmt::format("the records unpack to over {} times their size", kMaxExpansion));
    }
    return output.pos;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  Record record_;
  ZSTD_inBuffer input_{};
  std::uint64_t packed_ = 0;
  std::uint64_t unpacked_ = 0;
  ByteStream stream_;
};

RecordStream::RecordStream(int fd, const std::string& name, std::uint64_t origin,
                           std::optional<std::uint64_t> size, Metadata& metadata)
    : metadata_(metadata),
      final_features_(metadata.features()),
      outer_(fd, size.value_or(UINT64_MAX), name, origin, metadata.order()) {}

RecordStream::~RecordStream() = default;

bool RecordStream::ends_within_record() const {
  return payload_cut_ || outer_.available() > 0 ||
         (unpacker_ && unpacker_->stream().available() > 0);
}

void RecordStream::learn_feature(std::uint64_t number, std::string bytes, std::uint64_t origin) {
  if (number >= kFeatureLimit || std::ranges::binary_search(final_features_, number)) return;
  metadata_.set_feature(static_cast<std::uint32_t>(number), std::move(bytes), origin);
}

std::optional<Record> RecordStream::take_payload(const Record& record, std::uint64_t size,
                                                 std::string* copy) {
  held_ = record.block->shared_from_this();
  payload_cut_ = !current_->take(size, copy);
  return payload_cut_ ? std::nullopt : std::optional(record);
}

std::optional<Record> RecordStream::handle(std::optional<Record> record) {
  held_.reset();
  if (!record && current_ != &outer_) {
    current_ = &outer_;
    record = outer_.next();
  }
  if (!record) return record;
  base::ByteReader in = record->body();
  switch (record->type) {
    case kRecordCompressed:
    case kRecordCompressed2:
      if (current_ != &outer_) in.fail("a compressed record lies within another");
      if (!unpacker_) unpacker_ = std::make_unique<Unpacker>(name(), metadata_.order());
      unpacker_->feed(*record);
      current_ = &unpacker_->stream();
      break;
    case kRecordTracingData: {
      std::string payload;
      const std::uint64_t origin = current_->offset();
      const std::uint64_t size = in.read<std::uint32_t>();
      if (size > kMaxTracingData) in.fail("the event formats claim more than 256 MB");
      record = take_payload(*record, size, &payload);
      if (record) learn_feature(kFeatureTracingData, std::move(payload), origin);
      break;
    }
    case kRecordSimpleperfFormats: {
      const base::ByteReader formats = in.take(in.read<std::uint32_t>());
      learn_feature(kFeatureTracingData, std::string(formats.rest()), formats.offset());
      break;
    }
    case kRecordFinishedRound:
      if ((record->misc & kRoundPromisesEnd) != 0) awaits_end_mark_ = true;
      if ((record->misc & kRoundEndsStream) != 0) awaits_end_mark_ = false;
      break;
    case kRecordAuxtrace:
      return take_payload(*record, in.read<std::uint64_t>(), nullptr);
    case kRecordFeature: {
      const auto number = in.read<std::uint64_t>();
      if (!in.empty()) learn_feature(number, std::string(in.rest()), in.offset());
      break;
    }
    default:
      metadata_.absorb(*record);
  }
  return record;
}

}  // namespace trace::data

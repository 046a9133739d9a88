#include "trace/data/writer.h"

#include <fmt/core.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "trace/data/encode.h"

namespace trace::data {
namespace {

/// perf refuses a description that is larger than its own, and this is the size in perf 6.1.
constexpr std::uint32_t kAttrSize = PERF_ATTR_SIZE_VER7;

/// The compressor is flushed after this many bytes, which bounds what a reader must unpack at once.
constexpr std::uint32_t kCompressionSlice = 256 << 10;

std::string encode_attr(perf_event_attr attr) {
  attr.size = kAttrSize;
  std::string out;
  append(out, attr);
  out.resize(kAttrSize);
  return out;
}

std::string encode_ids(const EventAttr& event) {
  std::string out;
  for (const std::uint64_t id : event.ids) append(out, id);
  return out;
}

std::string describe_events(const Metadata& metadata) {
  std::string out;
  append(out, static_cast<std::uint32_t>(metadata.events().size()), kAttrSize);
  for (const EventAttr& event : metadata.events()) {
    out += encode_attr(event.attr);
    append(out, static_cast<std::uint32_t>(event.ids.size()));
    out += encode_string(event.name) + encode_ids(event);
  }
  return out;
}

std::string describe_compression(int level) {
  constexpr std::uint32_t kVersion = 0, kZstd = 1, kUnknownRatio = 0;
  std::string out;
  append(out, kVersion, kZstd, level, kUnknownRatio, 2 * kCompressionSlice);
  return out;
}

std::string start_stream(const Metadata& metadata) {
  std::string out;
  append(out, kMagic, kPipeHeaderSize);
  for (const EventAttr& event : metadata.events()) {
    if (kAttrSize + 8 * event.ids.size() > kMaxRecordBody) {
      throw base::Error({.message = fmt::format("a pipe cannot carry {} copies of {}, one for each "
                                                "thread and CPU",
                                                event.ids.size(), event.name),
                         .hint = "record into a file, or use -a"});
    }
    out += encode_record(kRecordAttr, encode_attr(event.attr) + encode_ids(event));
  }
  return out;
}

std::string padded(std::string bytes) {
  bytes.append(-bytes.size() % 8, '\0');
  return bytes;
}

std::string encode_preamble(const Metadata& metadata,
                            const std::map<std::uint32_t, std::string>& features) {
  std::string out;
  for (const auto& [number, bytes] : features) {
    // Events are named below, and build-ids have records of their own.
    if (number == kFeatureTracingData || number == kFeatureEventDesc || number == kFeatureBuildId) {
      continue;
    }
    std::string body;
    append(body, std::uint64_t{number});
    body += padded(bytes);
    if (body.size() <= kMaxRecordBody) out += encode_record(kRecordFeature, body);
  }
  for (const EventAttr& event : metadata.events()) {
    if (event.name.empty() || event.ids.empty()) continue;
    constexpr std::uint64_t kSetsName = 2;
    std::string body;
    append(body, kSetsName, event.ids.front());
    append_padded(body, event.name);
    out += encode_record(kRecordEventUpdate, body);
  }
  if (const auto formats = features.find(kFeatureTracingData); formats != features.end()) {
    const std::string payload = padded(formats->second);
    std::string body;
    append(body, static_cast<std::uint32_t>(payload.size()), std::uint32_t{0});
    out += encode_record(kRecordTracingData, body) + payload;
  }
  for (const BuildId& entry : metadata.build_ids()) out += encode_build_id(entry);
  return out;
}

}  // namespace

Writer::Writer(base::OutputFile& output, const Metadata& metadata, int compression)
    : output_(output), compressor_(compression > 0 ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx) {
  if (::isatty(output.fd()) != 0) {
    throw base::Error({.message = "a recording is not written to a terminal",
                       .hint = "pipe it into 'ktrace script -i -', or name a file with -o"});
  }
  for (const std::uint32_t number : metadata.features()) {
    if (number == kFeatureDirFormat || number == kFeatureCompressed) continue;
    features_[number] = metadata.feature(number)->rest();
  }
  if (std::ranges::none_of(metadata.events(), &std::string::empty, &EventAttr::name)) {
    features_[kFeatureEventDesc] = describe_events(metadata);
  }
  if (compressor_) {
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, compression);
    features_[kFeatureCompressed] = describe_compression(compression);
  }
  const std::string preamble = encode_preamble(metadata, features_);
  put((output.is_stream() ? start_stream(metadata) : start_file(metadata, preamble)) + preamble);
  if (output.is_stream()) put(encode_record(kRecordFinishedRound, {}, kRoundPromisesEnd));
}

std::string Writer::start_file(const Metadata& metadata, std::string_view preamble) {
  std::string ids;
  std::string attrs;
  for (const EventAttr& event : metadata.events()) {
    attrs += encode_attr(event.attr);
    append(attrs, Section{sizeof header_ + ids.size(), 8 * event.ids.size()});
    ids += encode_ids(event);
  }
  header_.attr_size = kAttrSize + sizeof(Section);
  header_.attrs = {sizeof header_ + ids.size(), attrs.size()};
  header_.data.offset = header_.attrs.offset + attrs.size();
  std::string out;
  append(out, header_);
  header_.event_types = {header_.data.offset, preamble.size()};
  header_.data.offset += preamble.size();
  return out + ids + attrs;
}

void Writer::put(std::string_view bytes) {
  base::write_all(output_.fd(), bytes, output_.name());
  size_ += bytes.size();
}

void Writer::write(std::string_view records) {
  if (!compressor_) return put(records);
  for (std::size_t at = 0; at < records.size(); at += kCompressionSlice) {
    compress(records.substr(at, kCompressionSlice));
  }
}

void Writer::compress(std::string_view records) {
  std::array<char, kMaxRecordBody> piece;
  ZSTD_inBuffer input{records.data(), records.size(), 0};
  for (std::size_t left = 1; left > 0;) {
    ZSTD_outBuffer output{piece.data(), piece.size(), 0};
    left = ZSTD_compressStream2(compressor_.get(), &output, &input, ZSTD_e_flush);
    if (ZSTD_isError(left) != 0) {
      throw base::Error({.message = fmt::format("cannot compress: {}", ZSTD_getErrorName(left))});
    }
    put(encode_record(kRecordCompressed, {piece.data(), output.pos}));
  }
}

void Writer::set_feature(std::uint32_t number, std::string bytes) {
  features_[number] = std::move(bytes);
}

std::uint64_t Writer::closing_size() const {
  std::uint64_t total = 0;
  for (const auto& [number, bytes] : features_) total += sizeof(Section) + bytes.size();
  return output_.is_stream() ? Record::kHeaderSize : total;
}

void Writer::finish() {
  if (output_.is_stream()) return put(encode_record(kRecordFinishedRound, {}, kRoundEndsStream));
  if (size_ == header_.data.offset) put(encode_record(kRecordFinishedRound));  // 0 is unfinished.
  header_.data.size = size_ - header_.data.offset;
  std::string table;
  std::string sections;
  for (const auto& [number, bytes] : features_) {
    header_.features[number / 64] |= std::uint64_t{1} << (number % 64);
    append(table,
           Section{size_ + features_.size() * sizeof(Section) + sections.size(), bytes.size()});
    sections += bytes;
  }
  // The header goes first: should the features not fit, nobody takes their start for records.
  if (::pwrite(output_.fd(), &header_, sizeof header_, 0) != sizeof header_) {
    const int code = errno;
    throw base::system_error(code, "cannot write " + output_.name());
  }
  put(table + sections);
}

}  // namespace trace::data

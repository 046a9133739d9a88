#pragma once
#include <linux/perf_event.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "base/file.h"

namespace trace::data {

/// The records that a recorder adds. The kernel's are the PERF_RECORD_* values, all below these.
enum UserRecordType : std::uint32_t {
  kRecordAttr = 64,
  kRecordEventType = 65,
  kRecordTracingData = 66,  // A payload follows, outside the record's size.
  kRecordBuildId = 67,
  kRecordFinishedRound = 68,
  kRecordIdIndex = 69,
  kRecordAuxtraceInfo = 70,
  kRecordAuxtrace = 71,  // A payload follows, outside the record's size.
  kRecordThreadMap = 73,
  kRecordCpuMap = 74,
  kRecordEventUpdate = 78,
  kRecordTimeConv = 79,
  kRecordFeature = 80,
  kRecordCompressed = 81,
  kRecordFinishedInit = 82,
  kRecordCompressed2 = 83,
  kRecordSimpleperfFormats = 32777,  // Android's recorder keeps its tracing data in this.
};

/// A record of the kernel's that is newer than the headers we build with; see DeferredStacks.
constexpr std::uint32_t kRecordCallchainDeferred = 22;

/// In the `misc` of a LOST_SAMPLES: perf's BPF filter rejected them, as it was asked to.
constexpr std::uint16_t kLostSamplesWereFiltered = 1U << 15;

/// Bits in the `misc` of a FINISHED_ROUND, which perf ignores. A pipe's header says nothing of its
/// length, so these tell a whole stream from one whose recorder died between two records.
constexpr std::uint16_t kRoundPromisesEnd = 1U << 8;  // The stream will have a round with the next.
constexpr std::uint16_t kRoundEndsStream = 1U << 9;

/// "SAMPLE", "MMAP2"; empty for a type that this version does not know.
[[nodiscard]] std::string_view record_name(std::uint32_t type);

/// Consecutive bytes from a file, a pipe or a ring. Always owned by a shared_ptr, so that whoever
/// holds records back can keep their bytes alive.
struct Block : std::enable_shared_from_this<Block> {
  std::string bytes;
  std::string name;          // Of the source, for messages.
  std::uint64_t origin = 0;  // The offset of start() in the source.
  std::endian order = std::endian::native;
  base::Mapping mapping;  // A part of a file, in place of `bytes`.

  [[nodiscard]] const char* start() const { return bytes.empty() ? mapping.data() : bytes.data(); }
};

/// A view of one record, in its source's byte order. Valid while its block is.
struct Record {
  static constexpr std::size_t kHeaderSize = sizeof(perf_event_header);

  Block* block = nullptr;
  const char* data = nullptr;
  std::uint32_t type = 0;
  std::uint16_t misc = 0;
  std::uint16_t size = 0;  // With the header.

  /// The record whose header is at `data`. The caller checks that `size` bytes are there.
  [[nodiscard, gnu::always_inline]] static Record at(Block& block, const char* data) {
    perf_event_header header;
    std::memcpy(&header, data, sizeof header);
    if (block.order != std::endian::native) [[unlikely]] {
      header = {__builtin_bswap32(header.type), __builtin_bswap16(header.misc),
                __builtin_bswap16(header.size)};
    }
    return {&block, data, header.type, header.misc, header.size};
  }

  [[nodiscard]] std::string_view bytes() const { return {data, size}; }
  [[nodiscard]] std::uint64_t offset() const { return block->origin + (data - block->start()); }
  [[nodiscard]] unsigned cpu_mode() const { return misc & PERF_RECORD_MISC_CPUMODE_MASK; }

  /// A reader for what follows the header.
  [[nodiscard, gnu::always_inline]] base::ByteReader body() const {
    return {{data + kHeaderSize, size - kHeaderSize},
            block->name,
            block->order,
            offset() + kHeaderSize};
  }
};

/// The text of a fixed-size field, which ends at its first NUL if it has one.
[[nodiscard]] inline std::string_view until_nul(std::string_view field) {
  return field.substr(0, field.find('\0'));
}

}  // namespace trace::data

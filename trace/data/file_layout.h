#pragma once
#include <array>
#include <cstdint>

// The fixed parts of a perf.data file.
namespace trace::data {

/// "PERFILE2" on a little-endian machine; the other byte order reverses it.
constexpr std::uint64_t kMagic = 0x32454c4946524550;

/// A pipe starts with the magic and this size; records follow at once.
constexpr std::uint64_t kPipeHeaderSize = 16;

struct Section {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Each entry of `attrs` is a perf_event_attr and then the Section of its ids. After `data` comes
/// one Section for each bit of `features`, in ascending order.
struct FileHeader {
  std::uint64_t magic = kMagic;
  std::uint64_t size = sizeof(FileHeader);
  std::uint64_t attr_size = 0;  // Of one entry.
  Section attrs;
  Section data;  // Its size is 0 until the recorder has finished.
  Section event_types;
  std::array<std::uint64_t, 4> features{};
};

enum Feature : std::uint32_t {
  kFeatureTracingData = 1,
  kFeatureBuildId = 2,
  kFeatureHostname = 3,
  kFeatureOsRelease = 4,
  kFeatureVersion = 5,
  kFeatureArch = 6,
  kFeatureNrCpus = 7,
  kFeatureCpuDesc = 8,
  kFeatureCpuId = 9,
  kFeatureTotalMem = 10,
  kFeatureCmdline = 11,
  kFeatureEventDesc = 12,
  kFeatureCpuTopology = 13,
  kFeatureNumaTopology = 14,
  kFeatureBranchStack = 15,
  kFeaturePmuMappings = 16,
  kFeatureGroupDesc = 17,
  kFeatureAuxtrace = 18,
  kFeatureSampleTime = 21,
  kFeatureClockId = 23,
  kFeatureDirFormat = 24,
  kFeatureCompressed = 27,
  kFeatureClockData = 29,
  kFeatureLimit = 256,
};

}  // namespace trace::data

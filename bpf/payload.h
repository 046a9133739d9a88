#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/pairs.h"

namespace bpf {

/// A string has this much room, with its NUL, while its payload is below kRoomyPayload, and
/// kLeastStringRoom after that.
constexpr std::uint32_t kStringRoom = 4096;
constexpr std::uint32_t kLeastStringRoom = 32;
constexpr std::uint32_t kRoomyPayload = 20 << 10;
constexpr std::uint32_t kMaxPayload = 30 << 10;

/// Where a tap's values lie in the payload of its event:
///
///     common fields, site, entry's time, values and their guards, entry's registers, strings
///
/// A guard is 0 until its value has been read.
struct Payload {
  struct Slot {
    std::uint32_t value = 0;
    std::optional<std::uint32_t> guard;
  };

  std::vector<Slot> entry;  // For each output of the tap's entry.
  std::vector<Slot> event;
  std::map<std::uint64_t, std::uint32_t> entry_registers;  // By their numbers.
  std::uint32_t entry_time = 0;
  std::uint32_t fixed_size = 0;  // A multiple of 8.
  std::uint32_t entry_size = 0;  // With the most that the entry's strings can take.
  std::uint32_t size = 0;        // With the most that all can take.
  std::string format;
};

constexpr std::uint32_t kSiteOffset = 8;  // The probe's address, or a return's function.
constexpr std::uint32_t kCallerOffset = 16;

/// `name` and `id` are for the format. Throws if the values are too many.
[[nodiscard]] Payload lay_out(const probe::Tap& tap, const std::string& name, std::uint64_t id);

}  // namespace bpf

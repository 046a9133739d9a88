#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/pairs.h"

namespace bpf {

struct Tracepoint;

/// A string has this much room, with its NUL, while its payload is below kRoomyPayload, and
/// kLeastStringRoom after that.
constexpr std::uint32_t kStringRoom = 4096;
constexpr std::uint32_t kLeastStringRoom = 32;
constexpr std::uint32_t kRoomyPayload = 20 << 10;
constexpr std::uint32_t kMaxPayload = 30 << 10;
/// A tracepoint's own payload is at most this long.
constexpr std::uint32_t kMaxTracepointPayload = 8192;

/// Where a tap's values lie in the payload of its event:
///
///     common fields, site, entry's time, values and their guards, entry's registers, strings
///
/// and where those lie that a spec adds to a tracepoint:
///
///     its fixed fields, values and their guards, its address, its strings, the values' strings
///
/// A guard is 0 until its value has been read.
struct Payload {
  struct Slot {
    std::uint32_t value = 0;
    std::optional<std::uint32_t> guard;
    std::uint32_t length = 0;  // Of a buffer: a word that says how many bytes there were.
    /// Of an entry's string: two words, with which the return can try it again. 0 if there are
    /// none.
    std::uint32_t retry = 0;
  };

  std::vector<Slot> entry;  // For each output of the tap's entry.
  std::vector<Slot> event;
  std::map<std::uint64_t, std::uint32_t> entry_registers;  // By their numbers.
  std::uint32_t entry_time = 0;
  std::uint32_t kept_address = 0;  // Of a tracepoint's hit, for its second program.
  std::uint32_t fixed_size = 0;    // A multiple of 8.
  std::uint32_t entry_size = 0;    // With the most that the entry's strings can take.
  std::uint32_t size = 0;          // With the most that all can take.
  std::string format;
};

constexpr std::uint32_t kSiteOffset = 8;  // The probe's address, or a return's function.
constexpr std::uint32_t kCallerOffset = 16;

/// `name` and `id` are for the format. Throws if the values are too many.
[[nodiscard]] Payload lay_out(const probe::Tap& tap, const std::string& name, std::uint64_t id);
/// The same for a tracepoint with this `format`, and the values that are `added` to it.
[[nodiscard]] Payload lay_out(const Tracepoint& tracepoint, std::string_view format,
                              const probe::Plan& added, const std::string& name, std::uint64_t id);

}  // namespace bpf

#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "bpf/job.h"
#include "bpf/key_layout.h"
#include "bpf/objects.h"
#include "bpf/shared.h"

namespace bpf {

/// For each byte, the states of a pattern that it can lead to. See bpf/pattern.h.
using PatternTable = std::array<std::uint64_t, 256>;

/// Programs look at so much of a text, so there is this much room after any.
constexpr std::uint32_t kMaxScannedText = 256;

/// The maps of one run, and where things lie in them.
class Memory {
 public:
  /// A record up to this size is built on a program's stack.
  static constexpr std::uint32_t kStackRecord = 256;
  /// The verifier wants room for a whole string, or a whole stack, wherever one could start. Paths
  /// are put together there too.
  static constexpr std::uint32_t kScratchSize = kStringRoom + 512;

  static constexpr unsigned kCallSlotBits = 10;

  /// Throws if a map cannot be had.
  explicit Memory(const Job& job);

  // Sizes, all multiples of 8.
  KeyLayout key;
  std::uint32_t payload_size = 0;    // Of any type.
  std::uint32_t workspace_size = 0;  // 0 if records are built on the stack.

  // Places in a CPU's block.
  std::uint32_t bins_offset = 0;
  std::uint32_t workspaces_offset = 0;

  Map control;
  Map cpus;
  Map rings;
  // These exist only if the job needs them.
  Map stackless_rings;  // The same rings, through events that take no stack.
  Map calls;            // By CallKey, from Header::size on.
  Map call_slots;       // A call's word and then the same, for the calls that find theirs free.
  Map table;            // Sums, by key and CPU.
  Map spans;            // By key, from the Header on.

  [[nodiscard]] Control& shared() const { return *reinterpret_cast<Control*>(control.values()); }
  [[nodiscard]] const CpuState& state(std::size_t cpu) const;
  [[nodiscard]] const Counts& counts(std::size_t cpu, std::size_t type) const;
  /// Of all CPUs.
  [[nodiscard]] std::uint64_t total(std::size_t type, std::uint64_t Counts::*member) const;
  [[nodiscard]] std::span<const std::uint64_t> bins(std::size_t cpu) const;

  /// Puts a table after the Control, unless it is there. Returns its offset, if there is room.
  [[nodiscard]] std::optional<std::size_t> add_table(const PatternTable& pattern);

 private:
  [[nodiscard]] const char* block(std::size_t cpu) const {
    return cpus.values() + cpu * cpus.shape().value_size;
  }

  std::map<PatternTable, std::size_t> tables_;
};

}  // namespace bpf

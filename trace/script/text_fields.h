#pragma once
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "trace/model/event.h"

namespace trace::script {

/// The parts of a sample's line, as bits.
enum TextField : std::uint32_t {
  kComm = 1 << 0,
  kPid = 1 << 1,
  kTid = 1 << 2,
  kCpu = 1 << 3,
  kMisc = 1 << 4,
  kTime = 1 << 5,
  kPeriod = 1 << 6,
  kEvent = 1 << 7,
  kTrace = 1 << 8,
  kAddr = 1 << 9,
  kDataSource = 1 << 10,
  kWeight = 1 << 11,
  kInstructionLatency = 1 << 12,
  kIp = 1 << 13,
  kSym = 1 << 14,
  kSymOffset = 1 << 15,
  kDso = 1 << 16,
  kSourceLine = 1 << 17,
  kPhysicalAddress = 1 << 18,
  kInterruptRegisters = 1 << 19,
  kUserRegisters = 1 << 20,
  kBranches = 1 << 21,
  kBranchSymbols = 1 << 22,
};

/// What -F options ask for.
class TextFields {
 public:
  /// Takes in "comm,tid", "+pid,-cpu" or "trace:time,trace". Throws for an unknown name.
  void change(std::string_view text);

  /// The parts to print for each of `types`. Throws if no event has one that was asked for by name.
  [[nodiscard]] std::vector<std::uint32_t> choose(const std::deque<model::EventType>& types,
                                                  bool show_stacks) const;

 private:
  struct Change {
    std::optional<std::uint32_t> type;  // PERF_TYPE_*
    bool replaces = false;
    std::uint32_t added = 0;
    std::uint32_t removed = 0;
  };

  std::vector<Change> changes_;
};

}  // namespace trace::script

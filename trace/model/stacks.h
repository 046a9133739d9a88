#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "trace/model/event.h"
#include "trace/model/machine.h"
#include "trace/model/unwinder.h"

namespace trace::model {

struct Stack {
  std::vector<Frame> frames;  // Innermost first.
  std::size_t slot = 0;
  std::uint64_t serial = 0;  // The same serial means the same frames.
  bool has_recurred = false;
};

struct StackOptions {
  std::size_t max_depth = SIZE_MAX;
  bool inlined = false;  // Whether inlined functions get frames of their own.
};

/// Resolves call chains. Most recur, so recent ones are kept, each in one of a fixed number of
/// slots.
class Stacks {
 public:
  static constexpr std::size_t kSlots = 1 << 13;

  /// `machine` must outlive this.
  Stacks(Machine& machine, StackOptions options)
      : machine_(machine), options_(options), unwinder_(machine) {}

  /// Valid until the next call. Empty if the sample has no call chain.
  const Stack& of(const Event& event);
  /// Whether a stack has ended at the trampoline of a kernel's return probes.
  [[nodiscard]] bool met_trampoline() const { return met_trampoline_; }

 private:
  struct Entry {
    std::string chain;
    std::uint64_t user_version = 0;
    std::uint64_t kernel_version = 0;
    bool has_user_frames = false;
    std::uint64_t return_ip = 0;  // 0 unless it is a return probe's.
    Stack stack;
  };

  void add_kernel_caller(const data::Registers& registers);
  data::Words complete(const Event& event);
  [[nodiscard]] bool is_current(const Entry& entry, const data::Words& chain,
                                const Event& event) const;
  [[nodiscard]] bool starts_in_own_program(const data::Words& chain, const Event& event);
  void resolve(const data::Words& chain, const Event& event, Entry& entry);
  void add_frame(Frame frame, std::vector<Frame>& frames);

  Machine& machine_;
  StackOptions options_;
  Unwinder unwinder_;
  std::vector<std::uint64_t> completed_;
  std::vector<Entry> entries_;
  std::uint64_t serials_ = 0;
  bool met_trampoline_ = false;
};

/// Remembers what a consumer derived from each recent stack.
template <typename Result>
class StackMemo {
 public:
  /// Calls `derive(result)` unless the result for this stack is still there.
  template <typename Derive>
  Result& get(const Stack& stack, const Derive& derive) {
    if (entries_.empty()) entries_.resize(Stacks::kSlots);
    Entry& entry = entries_[stack.slot];
    if (entry.serial != stack.serial) {
      derive(entry.result);
      entry.serial = stack.serial;
    }
    return entry.result;
  }

 private:
  struct Entry {
    std::uint64_t serial = 0;
    Result result{};
  };

  std::vector<Entry> entries_;
};

}  // namespace trace::model

#pragma once
#include <cstddef>

#include "bpf/assembler.h"
#include "bpf/memory.h"

namespace bpf {

// The registers that survive a helper.
constexpr Reg kContext = r6;
constexpr Reg kRecord = r7;  // [key][Header][payload]
constexpr Reg kCpu = r8;     // This CPU's block.
constexpr Reg kCounts = r9;  // This type's, in that block.

/// A program that is being written, with the uses of its registers and of its stack.
class Frame : public Assembler {
 public:
  /// The type's index in the low half. The high half has how far an exit lies within its function.
  static constexpr Address kTag{r10, -8};
  static constexpr Address kWorkspace{r10, -16};  // Which one it has claimed.
  static constexpr Address kMapKey{r10, -32};     // Two words.
  static constexpr Address kBuffer{r10, -40};     // For a helper to read a word into.
  static constexpr int kTemporaries = 27;
  static constexpr Address kStackRecord{r10, -512};

  /// A word on the stack, for as long as this lives.
  class Temporary {
   public:
    /// Throws if there is none left.
    explicit Temporary(Frame& frame);
    Temporary(const Temporary&) = delete;
    Temporary& operator=(const Temporary&) = delete;
    ~Temporary() { --frame_.temporaries_; }

    operator Address() const { return address_; }  // NOLINT(*-explicit-*)

   private:
    Frame& frame_;
    Address address_;
  };

  /// Begins the program. `memory` must outlive this.
  explicit Frame(Memory& memory);

  [[nodiscard]] Memory& memory() const { return memory_; }
  [[nodiscard]] int free_temporaries() const { return kTemporaries - temporaries_; }

  [[nodiscard]] static Address key(std::size_t offset = 0) { return Address{kRecord} + offset; }
  [[nodiscard]] Address header(std::size_t offset = 0) const {
    return key(memory_.key.size + offset);
  }
  [[nodiscard]] Address payload(std::size_t offset = 0) const {
    return header(sizeof(Header) + offset);
  }
  /// Memory::kScratchSize bytes after the largest payload, if records are built in workspaces.
  [[nodiscard]] Address scratch() const { return payload(memory_.payload_size); }

  // These change r1 to r5 at most, and r0 only if they call a helper.

  /// Points r1 at the Control, and returns the address of one of its members.
  [[nodiscard]] Address control(std::size_t offset);
  /// Adds one to a member of kCounts.
  void count(std::size_t offset);
  void set_flag(Header::Flag flag);
  void jump_if_flag(Header::Flag flag, Label to);
  /// `size` is a multiple of 8, in both.
  void clear(Address start, std::size_t size);
  void copy(Address to, Address from, std::size_t size);

  /// Fills the Header's uid, gid and cgroup.
  void write_owner();

  /// Points r0 at the value, or else jumps.
  void look_up(const Map& map, Address key, Label absent);
  /// These leave 0 or a negative errno in r0.
  void update(const Map& map, Address key, Address value, int flags = BPF_ANY);
  void erase(const Map& map, Address key);

  /// Sets kCpu and kCounts, by kTag.
  void find_counts(Label absent);
  /// Sets kRecord. If it jumps, there is nothing to close.
  void open_record(Label busy);
  void close_record();

 private:
  Memory& memory_;
  int temporaries_ = 0;
};

}  // namespace bpf

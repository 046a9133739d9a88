#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/scratch.h"

// Builds recordings with chosen values, byte by byte and without the product's writer.
namespace tests {

using Words = std::vector<std::string>;

/// Numbers in one byte order.
class Bytes {
 public:
  explicit Bytes(std::endian order = std::endian::little) : order_(order) {}

  Bytes& number(std::uint64_t value, std::size_t size);
  Bytes& u16(std::uint64_t value) { return number(value, 2); }
  Bytes& u32(std::uint64_t value) { return number(value, 4); }
  Bytes& u64(std::uint64_t value) { return number(value, 8); }
  Bytes& add(std::string_view more);
  /// With a NUL, and more up to a multiple of 8.
  Bytes& padded(std::string_view text);

  std::string bytes;

 private:
  std::endian order_;
};

/// A field's value: a number, or the bytes of an array.
using Cell = std::variant<std::int64_t, std::string>;

/// A call that was mispredicted.
struct Call {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t cycles = 0;
};

struct Hit {
  std::uint64_t time = 1;
  int tid = 7;
  int cpu = 0;
  std::vector<Cell> values;
  std::uint64_t ip = 0;
  std::uint64_t period = 1;
  std::vector<std::uint64_t> stack;  // With its PERF_CONTEXT_* markers.
  int mode = 1;                      // PERF_RECORD_MISC_KERNEL
  std::vector<Call> branches;
  std::array<std::uint64_t, 2> registers{};  // x86's AX and IP.
};

class Recording {
 public:
  static constexpr std::uint64_t kKernel = 0xffffffff81000000;

  explicit Recording(std::endian order = std::endian::little) : order_(order), records_(order) {}

  /// Gives the events that are added from now on call chains.
  void with_stacks() { stacks_ = true; }
  /// The same, and says that their user parts come later.
  void with_deferred_stacks() { stacks_ = defers_stacks_ = true; }
  /// Gives all events branches and registers.
  void with_cpu_state() { cpu_state_ = true; }
  /// These return the event's number.
  int counter(const std::string& name = "cpu-clock");
  /// `fields` is like "s32 pid; char comm[16]; __data_loc char[] name; void * p". Sizes and signs
  /// follow from the types.
  int tracepoint(const std::string& name, std::string_view fields, std::string_view print_format);
  /// The same, printed as "(IP) " and then `print_format`.
  int probe(const std::string& name, std::string_view fields, std::string_view print_format);

  /// A thread's pid is its tid, rounded down to a multiple of 100 if it is above 100.
  void comm(int tid, std::string_view name, std::uint64_t time = 0);
  void fork(int tid, int parent, std::uint64_t time = 0);
  void mmap(int tid, std::uint64_t start, std::uint64_t size, std::uint64_t offset,
            std::string_view path, std::string_view build_id = {}, std::uint64_t time = 0);
  /// Maps the kernel at kKernel. Its functions take 0x100 bytes each, in this order.
  void kernel(const Words& functions, std::uint64_t size = 0x1000000);
  /// The address `offset` bytes into one of those functions.
  [[nodiscard]] std::uint64_t at(std::string_view function, std::uint64_t offset = 0x10) const;
  /// A kernel call chain, innermost first.
  [[nodiscard]] std::vector<std::uint64_t> stack(const Words& functions) const;
  void sample(int event, const Hit& hit);
  void lost(std::uint64_t count, std::uint64_t time);
  void record(std::uint32_t type, std::string_view body, int misc = 0);
  /// The same with a thread and a time after the body, as the kernel's records have.
  void sideband(std::uint32_t type, Bytes body, int tid, std::uint64_t time, int misc = 0);
  /// For a body in the recording's byte order.
  [[nodiscard]] Bytes bytes() const { return Bytes(order_); }

  [[nodiscard]] std::string file() const;
  [[nodiscard]] std::string pipe() const;
  /// The records so far, which it then forgets.
  std::string take_records() { return std::exchange(records_.bytes, {}); }
  [[nodiscard]] std::string format(int event) const { return events_.at(event).format; }
  [[nodiscard]] std::string payload(int event, const std::vector<Cell>& values, int tid = 7) const;

  /// Runs `ktrace ARGUMENTS... -i FILE`, with --kallsyms if there is a kernel.
  Outcome run(Words arguments);
  /// The same, for a run that must succeed: its standard output.
  std::string output(const Words& arguments);
  Scratch& folder() { return folder_; }

 private:
  struct Slot {
    std::size_t offset = 0;
    std::size_t size = 0;
    bool is_located = false;
  };
  struct Event {
    std::string name;
    std::string format;
    std::vector<Slot> slots;
    bool has_stacks = false;
  };

  [[nodiscard]] std::string attr(std::size_t event) const;
  [[nodiscard]] std::string tracing_data() const;
  [[nodiscard]] std::string event_names() const;

  std::endian order_;
  bool stacks_ = false;
  bool defers_stacks_ = false;
  bool cpu_state_ = false;
  std::vector<Event> events_;
  Bytes records_;
  Words functions_;
  Scratch folder_;
};

/// Runs the built ktrace, under the caps of run_capped.
Outcome ktrace(Words arguments, const std::string& input = {});

/// The lines of `text`, each with its runs of blanks squeezed, and without empty ones.
[[nodiscard]] Words squeezed(std::string_view text);

}  // namespace tests

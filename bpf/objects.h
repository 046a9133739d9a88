#pragma once
#include <linux/bpf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "bpf/assembler.h"

// Maps, programs and links. Each lasts only as long as its descriptor, so a process that is killed
// leaves none behind.
namespace bpf {

struct MapShape {
  bpf_map_type type = BPF_MAP_TYPE_HASH;
  std::size_t key_size = 4;
  std::size_t value_size = 8;
  std::size_t entries = 1;
};

class Map {
 public:
  Map() = default;
  /// Throws if the kernel has no room. An array is shared with this process: see values().
  Map(const char* name, const MapShape& shape);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const MapShape& shape() const { return shape_; }
  /// An array's values, which programs see at once.
  [[nodiscard]] char* values() const { return mapping_.data(); }

  void put(const void* key, const void* value) const;
  /// False if there is no such key. A per-CPU map gives a value for each possible CPU.
  bool get(const void* key, void* value) const;
  [[nodiscard]] std::size_t count_keys() const;

 private:
  MapShape shape_;
  base::Fd fd_;
  base::Mapping mapping_;
};

/// What a program is loaded for.
struct ProgramKind {
  bpf_prog_type type = BPF_PROG_TYPE_KPROBE;
  std::uint32_t attach_type = 0;
  std::uint32_t function = 0;  // For a trampoline, its id in the kernel's BTF.
  bool may_sleep = false;

  auto operator<=>(const ProgramKind&) const = default;
};

/// The value of BPF_TRACE_UPROBE_MULTI, which older headers lack.
constexpr std::uint32_t kUprobeMulti = 48;

/// On failure the result is empty and errno is set. `log` then gets the verifier's.
[[nodiscard]] base::Fd load_program(const ProgramKind& kind, const Code& code,
                                    std::string* log = nullptr);
/// Runs a raw tracepoint's program once, in this thread, and returns its result.
std::uint32_t run_program(int program);
/// How often the kernel has skipped it because another was running. Nothing if it cannot say.
[[nodiscard]] std::optional<std::uint64_t> skipped_runs(int program);

// These return an empty descriptor and set errno on failure.

/// A raw tracepoint by its name, or with null the trampoline that the program was loaded for.
[[nodiscard]] base::Fd link_directly(int program, const char* tracepoint);
[[nodiscard]] base::Fd link_to_event(int program, int perf_event, std::uint64_t cookie);

/// Places that one link takes together.
struct Places {
  std::string file;                       // Empty for the kernel.
  std::vector<std::uint64_t> addresses;   // In a file, offsets.
  std::vector<std::uint64_t> semaphores;  // Only in a file.
  std::vector<std::uint64_t> cookies;     // May be empty.
  bool are_returns = false;               // Only in the kernel.
};
[[nodiscard]] base::Fd link_to_many(int program, const Places& places);
/// Whether the kernel has such links. `program` must have been loaded for one, and is not attached.
[[nodiscard]] bool knows_kprobe_multi(int program);
[[nodiscard]] bool knows_uprobe_multi(int program);
/// The hits that such a link in the kernel has passed over.
[[nodiscard]] std::uint64_t link_misses(int link);

[[nodiscard]] std::size_t possible_cpus();

}  // namespace bpf

#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arch/instructions.h"
#include "elf/file.h"
#include "trace/model/symbols.h"

namespace trace::model {

/// Something that code runs from: what perf calls a DSO.
///
/// An address within an image is an offset into the file of a program or a library, an offset from
/// the start of a module, and otherwise the address itself.
struct Image {
  enum class Kind : std::uint8_t { file, vdso, jit, kernel, guest_kernel, module, generated };

  /// From `address` on, `size` addresses within the image lie at `link_address` in its ELF files.
  struct Placement {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::uint64_t link_address = 0;
  };

  Kind kind = Kind::file;
  std::string path;      // "/usr/lib/libc.so.6", "[kernel.kallsyms]"
  std::string name;      // "libc.so.6", "[tun]"
  std::string build_id;  // In hex; empty if the recording has none.
  /// Of a kernel: a symbol and where it was at run time. Of a module: only its start.
  std::string anchor;
  std::uint64_t anchor_address = 0;

  // Images::load fills these in.
  bool is_loaded = false;
  bool is_listed = false;                 // Whether the recording has a build-id for it.
  std::shared_ptr<elf::File> file;        // Has the code; null if none of this build was found.
  std::shared_ptr<elf::File> debug_file;  // Has the DWARF; may be null or the same.
  std::vector<Placement> placements;
  Symbols symbols;  // By link address.
  /// Of a kernel: the sections in which it keeps the functions that take locks, by link address.
  std::vector<elf::Range> locking_text;

  [[nodiscard]] bool is_kernel_side() const { return kind >= Kind::kernel; }

  [[nodiscard]] std::optional<std::uint64_t> link_address(std::uint64_t address) const {
    for (const Placement& placement : placements) {
      const std::uint64_t offset = address - placement.address;
      if (offset < placement.size) return placement.link_address + offset;
    }
    return std::nullopt;
  }
};

}  // namespace trace::model

#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "elf/file.h"

// What ELF notes tell: build-ids and SDT markers.
namespace elf {

[[nodiscard]] std::string to_hex(std::string_view bytes);
/// The reverse of to_hex.
[[nodiscard]] std::string from_hex(std::string_view text);

/// In hex; empty where it cannot be read, as for a module that is not loaded.
[[nodiscard]] std::string running_kernel_build_id();
[[nodiscard]] std::string loaded_module_build_id(std::string_view module);

/// One site of a statically defined tracepoint.
struct Marker {
  std::string provider;
  std::string name;
  std::uint64_t address = 0;
  std::uint64_t semaphore = 0;         // Its address, or 0.
  std::vector<std::string> arguments;  // In the assembler's words: "-4@8(%rsp)".
};

[[nodiscard]] std::vector<Marker> markers(const File& file);

}  // namespace elf

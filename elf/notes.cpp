#include "elf/notes.h"

#include <elf.h>
#include <fmt/core.h>

#include "base/byte_reader.h"
#include "base/text.h"

namespace elf {
namespace {

/// The bodies of the notes of one owner and type.
std::vector<base::ByteReader> notes(base::ByteReader reader, std::string_view owner,
                                    std::uint32_t type) {
  const auto skip_padding = [&reader] {
    constexpr std::uint64_t kAlignment = 4;
    const std::uint64_t padding = (kAlignment - reader.offset() % kAlignment) % kAlignment;
    reader.bytes(std::min<std::uint64_t>(padding, reader.rest().size()));
  };
  std::vector<base::ByteReader> found;
  while (reader.rest().size() >= sizeof(Elf64_Nhdr)) {
    const auto owner_size = reader.read<std::uint32_t>();
    const auto body_size = reader.read<std::uint32_t>();
    const auto this_type = reader.read<std::uint32_t>();
    const std::string_view this_owner = reader.bytes(owner_size);
    skip_padding();
    const base::ByteReader body = reader.take(body_size);
    skip_padding();
    if (this_type == type && this_owner.substr(0, this_owner.find('\0')) == owner) {
      found.push_back(body);
    }
  }
  return found;
}

std::string build_id_in(const std::string& path) {
  const std::string bytes = base::try_read_file(path).value_or("");
  const auto found = notes({bytes, path}, "GNU", NT_GNU_BUILD_ID);
  return found.empty() ? "" : to_hex(found.front().rest());
}

/// Blanks divide arguments, except within arm64's "[sp, 12]".
std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> arguments;
  for (const std::string_view word : base::words(text)) {
    if (!arguments.empty() && arguments.back().ends_with(',')) {
      arguments.back() += word;
    } else {
      arguments.emplace_back(word);
    }
  }
  return arguments;
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

std::string from_hex(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); at += 2)
    bytes += static_cast<char>(base::parse_integer<int>(text.substr(at, 2), 16).value_or(0));
  return bytes;
}

std::string running_kernel_build_id() {
  return build_id_in("/sys/kernel/notes");
}

std::string loaded_module_build_id(std::string_view module) {
  return build_id_in(fmt::format("/sys/module/{}/notes/.note.gnu.build-id", module));
}

std::vector<Marker> markers(const File& file) {
  constexpr std::uint32_t kMarkerNote = 3;
  const Section* section = file.section(".note.stapsdt");
  if (section == nullptr) return {};
  const Section* anchor = file.section(".stapsdt.base");
  std::vector<Marker> result;
  for (auto& body : notes({file.contents(*section), file.path()}, "stapsdt", kMarkerNote)) {
    Marker marker;
    marker.address = body.read<std::uint64_t>();
    // A prelinker moves the file without updating the note, which records where the anchor was.
    const auto recorded_anchor = body.read<std::uint64_t>();
    const std::uint64_t shift = anchor == nullptr ? 0 : anchor->address - recorded_anchor;
    marker.address += shift;
    marker.semaphore = body.read<std::uint64_t>();
    if (marker.semaphore != 0) marker.semaphore += shift;
    marker.provider = body.c_string();
    marker.name = body.c_string();
    marker.arguments = split_arguments(body.c_string());
    result.push_back(std::move(marker));
  }
  return result;
}

}  // namespace elf

#include "dwarf/name_cache.h"

#include <fmt/core.h>

#include <optional>

#include "base/byte_reader.h"
#include "base/cache.h"

namespace dwarf {
namespace {

constexpr std::size_t kWorthCaching = 8 << 20;  // Bytes of .debug_info.

template <typename Array>
void put(std::string& out, const Array& array) {
  const std::uint64_t count = array.size();
  out.append(reinterpret_cast<const char*>(&count), sizeof count);
  out.append(reinterpret_cast<const char*>(array.data()), count * sizeof(array[0]));
}

template <typename Array>
void take(base::ByteReader& in, Array& array) {
  const auto count = in.read<std::uint64_t>();
  if (count > in.rest().size()) in.fail("an array is too long");
  const std::string_view bytes = in.bytes(count * sizeof(array[0]));
  array.resize(count);
  bytes.copy(reinterpret_cast<char*>(array.data()), bytes.size());
}

}  // namespace

std::string debuginfo_identity(const elf::File& file) {
  // Tools such as dwz rewrite the debuginfo and keep the build-id.
  return fmt::format("{} {} {} {}", file.build_id(), debug_section(file, "info").size(),
                     debug_section(file, "abbrev").size(), debug_section(file, "str").size());
}

std::string encode(const NameList& list) {
  std::string bytes;
  put(bytes, list.entries);
  put(bytes, list.inline_names);
  put(bytes, list.other_units);
  put(bytes, list.only);
  bytes.push_back(list.other_units_lack_it ? 1 : 0);
  return bytes;
}

NameList decode(std::string_view bytes) {
  base::ByteReader in(bytes, "the cache");
  NameList list;
  take(in, list.entries);
  take(in, list.inline_names);
  take(in, list.other_units);
  take(in, list.only);
  const auto flag = in.read<std::uint8_t>();
  if (flag > 1) in.fail("a flag is neither 0 nor 1");
  list.other_units_lack_it = flag == 1;
  return list;
}

NameList scan_with_cache(const elf::File& file, NameKind kind, std::string_view only) {
  const bool is_wanted =
      debug_section(file, "info").size() >= kWorthCaching && !file.build_id().empty();
  if (!is_wanted || !base::has_cache()) return scan(file, kind, only);
  // The version must rise whenever the scanner finds something else.
  const base::CacheFile place{
      fmt::format("{}-{}.names", file.build_id(), static_cast<int>(kind)),
      fmt::format("kprobe-names 4 {} {}\n", static_cast<int>(kind), debuginfo_identity(file))};
  std::optional<NameList> cached;
  base::read_cached(place, 0, [&](std::string_view bytes) { cached = decode(bytes); });
  if (cached && cached->covers(only)) return std::move(*cached);
  // Whoever asks about a second name will ask about more.
  NameList list = scan(file, kind, cached ? std::string_view() : only);
  base::write_cached(place, {encode(list)});
  return list;
}

}  // namespace dwarf

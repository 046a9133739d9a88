#include "trace/data/file_header.h"

#include <fmt/core.h>

#include "base/text.h"

namespace trace::data {
namespace {

constexpr std::string_view kFirstMagic = "PERFFILE";  // Before Linux 3.4; the same in both orders.

bool lies_within(std::string_view file, const Section& section) {
  return section.offset <= file.size() && section.size <= file.size() - section.offset;
}

Section read_section(base::ByteReader& in) {
  return {in.read<std::uint64_t>(), in.read<std::uint64_t>()};
}

base::ByteReader open_section(std::string_view file, const Section& section,
                              const Metadata& metadata, std::string_view what) {
  if (!lies_within(file, section)) {
    base::ByteReader({}, metadata.name(), metadata.order(), section.offset)
        .fail(fmt::format("the file ends before {} do", what));
  }
  return {file.substr(section.offset, section.size), metadata.name(), metadata.order(),
          section.offset};
}

/// The bitmap is made of the recorder's longs, whose size matters only if they are big-endian. The
/// bit of the host name, which is always set, tells.
std::array<std::uint64_t, 4> read_feature_bits(base::ByteReader& in) {
  std::array<std::uint64_t, 4> bits{};
  for (std::uint64_t& word : bits) word = in.read<std::uint64_t>();
  if (in.order() == std::endian::big && (bits[0] >> kFeatureHostname & 1) == 0 &&
      (bits[0] >> (32 + kFeatureHostname) & 1) != 0) {
    for (std::uint64_t& word : bits) word = std::rotl(word, 32);
  }
  return bits;
}

}  // namespace

std::optional<std::endian> byte_order_of(std::string_view start) {
  if (start.size() < kPipeHeaderSize) return std::nullopt;
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    if (base::load<std::uint64_t>(start.data(), order) == kMagic) return order;
    if (start.starts_with(kFirstMagic) &&
        base::load<std::uint64_t>(start.data() + 8, order) <= sizeof(FileHeader)) {
      return order;
    }
  }
  return std::nullopt;
}

FileHeader read_file_header(std::string_view file, Metadata& metadata) {
  base::ByteReader in(file, metadata.name(), metadata.order());
  FileHeader header{.magic = in.read<std::uint64_t>(),
                    .size = in.read<std::uint64_t>(),
                    .attr_size = in.read<std::uint64_t>()};
  if (header.attr_size < PERF_ATTR_SIZE_VER0 + sizeof(Section)) {
    in.fail(fmt::format("an event's description cannot be {} bytes long", header.attr_size));
  }
  header.attrs = read_section(in);
  header.data = read_section(in);
  header.event_types = read_section(in);
  if (header.size >= sizeof(FileHeader)) header.features = read_feature_bits(in);

  std::uint64_t id_bytes = 0;
  base::ByteReader attrs = open_section(file, header.attrs, metadata, "its events");
  while (!attrs.empty()) {
    const perf_event_attr attr = read_attr(attrs.take(header.attr_size - sizeof(Section)));
    base::ByteReader list = open_section(file, read_section(attrs), metadata, "an event's ids");
    id_bytes += list.rest().size();
    if (id_bytes > file.size()) attrs.fail("the events' lists of ids overlap");
    std::vector<std::uint64_t> ids;
    while (!list.empty()) ids.push_back(list.read<std::uint64_t>());
    metadata.add_event(attr, std::move(ids));
  }
  return header;
}

std::vector<base::Diagnostic> read_features(std::string_view file, const FileHeader& header,
                                            Metadata& metadata) {
  std::vector<base::Diagnostic> warnings;
  const std::uint64_t table_offset = header.data.offset + header.data.size;
  base::ByteReader table(file.substr(table_offset), metadata.name(), metadata.order(),
                         table_offset);
  std::size_t missing = 0;
  std::uint64_t budget = file.size();  // Sections that overlap must not multiply the memory used.
  for (std::uint32_t number = 0; number < kFeatureLimit; ++number) {
    if ((header.features[number / 64] >> (number % 64) & 1) == 0) continue;
    const Section section =
        table.rest().size() >= sizeof(Section) ? read_section(table) : Section{UINT64_MAX, 0};
    if (!lies_within(file, section) || section.size > budget) {
      ++missing;
      continue;
    }
    budget -= section.size;
    try {
      metadata.set_feature(number, std::string(file.substr(section.offset, section.size)),
                           section.offset);
    } catch (const base::Error& error) {
      warnings.push_back(error.diagnostic());
    }
  }
  if (missing > 0) {
    warnings.push_back(
        {.message = fmt::format("{} is cut short after its records and has lost {}",
                                metadata.name(), base::counted(missing, "header section"))});
  }
  return warnings;
}

}  // namespace trace::data

#include "trace/format/catalog.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "trace/format/declaration.h"
#include "trace/format/trial.h"

namespace trace::format {

void Catalog::read(base::ByteReader in) {
  source_ = in.name();
  if (in.bytes(10) != "\x17\x08\x44tracing") in.fail("the event formats have no signature");
  in.c_string();  // The version.
  kernel_.order = in.read<std::uint8_t>() != 0 ? std::endian::big : std::endian::little;
  kernel_.long_size = in.read<std::uint8_t>() == 4 ? 4 : 8;
  in = base::ByteReader(in.rest(), source_, kernel_.order, in.offset());
  in.read<std::uint32_t>();  // The page size.
  for (const std::string_view header : {"header_page", "header_event"}) {
    if (in.c_string() != header) in.fail(fmt::format("the event formats have no {}", header));
    in.bytes(in.read<std::uint64_t>());
  }
  read_system(in, "ftrace");
  for (auto systems = in.read<std::uint32_t>(); systems > 0; --systems) {
    read_system(in, in.c_string());
  }
  in.bytes(in.read<std::uint32_t>());  // Once kallsyms.
  read_strings(in.bytes(in.read<std::uint32_t>()));
}

void Catalog::read_system(base::ByteReader& in, std::string_view system) {
  for (auto count = in.read<std::uint32_t>(); count > 0; --count) {
    base::ByteReader text = in.take(in.read<std::uint64_t>());
    const std::optional<std::uint64_t> id = declared_id(text.rest());
    if (!id) text.fail("an event format has no ID");
    entries_.try_emplace(*id, Entry{std::string(system), std::string(text.rest()), text.offset()});
  }
}

void Catalog::read_strings(std::string_view text) {
  // 0xffffffff82a1c3d0 : "Start context switch"
  for (const std::string_view line : base::lines(text)) {
    const std::size_t colon = line.find(" : \"");
    if (!line.starts_with("0x") || colon == std::string_view::npos) continue;
    std::string_view string = line.substr(colon + 4);
    if (string.ends_with('"')) string.remove_suffix(1);
    if (string.ends_with("\\n")) string.remove_suffix(2);
    if (const auto address = base::parse_integer<std::uint64_t>(line.substr(2, colon - 2), 16)) {
      kernel_.strings.emplace(*address, string);
    }
  }
}

/// libtraceevent's parser crashes on many kinds of damage, so a child process goes first.
void Catalog::try_library() {
  std::vector<Entry*> untried;
  for (auto& [id, entry] : entries_) {
    if (!entry.is_parsable) untried.push_back(&entry);
  }
  const std::vector<std::size_t> fatal = fatal_attempts(untried.size(), [&](std::size_t index) {
    const LibraryFormat parsed(untried[index]->system, untried[index]->text, kernel_);
  });
  for (Entry* entry : untried) entry->is_parsable = true;
  for (const std::size_t index : fatal) untried[index]->is_parsable = false;
}

const EventFormat* Catalog::find(std::uint64_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return nullptr;
  Entry& entry = found->second;
  const auto is_parsable = [&] {
    if (!entry.is_parsable) try_library();
    return entry.is_parsable == true;
  };
  try {
    if (!entry.parsed) {
      entry.parsed =
          std::make_unique<EventFormat>(entry.system, entry.text, kernel_, decoding_, is_parsable);
    }
  } catch (const base::Error& error) {
    throw base::Error(
        {.message = fmt::format("cannot read the event format at offset {:#x} of {}: {}",
                                entry.offset, source_, error.what()),
         .hint = error.diagnostic().hint});
  }
  return entry.parsed.get();
}

}  // namespace trace::format

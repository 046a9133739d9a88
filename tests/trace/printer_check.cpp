#include "tests/trace/printer_check.h"

#include <fmt/core.h>

#include <random>

#include "base/text.h"
#include "trace/format/declaration.h"
#include "trace/format/event_format.h"

namespace tests {
namespace {

using trace::format::Field;
using trace::format::Value;

/// Small numbers are what labels and conditions look for.
std::uint64_t random_number(std::mt19937_64& random) {
  constexpr std::uint64_t kMasks[] = {0, 1, 7, 0x3f, 0xffff, UINT32_MAX, UINT64_MAX};
  const std::uint64_t number = random() & kMasks[random() % std::size(kMasks)];
  return random() % 8 == 0 ? 0 - number : number;
}

std::string random_bytes(std::mt19937_64& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>('a' + random() % 26);
  if (size > 0) bytes[random() % size] = '\0';
  return bytes;
}

/// `small` keeps every number fit to be a count or a divisor, which the library trusts.
std::string random_payload(const std::vector<Field>& fields, std::mt19937_64& random, bool small) {
  constexpr std::size_t kArraySize = 64;
  std::size_t size = 0;
  for (const Field& field : fields) size = std::max<std::size_t>(size, field.offset + field.size);
  std::string payload(size + 8, '\0');
  for (const Field& field : fields) {
    std::uint64_t number = small ? 1 + random() % 4 : random_number(random);
    if (field.storage != Field::Storage::fixed) {
      number =
          kArraySize << 16 |
          (payload.size() - (field.storage == Field::Storage::relative ? field.offset + 4 : 0));
      payload += random_bytes(random, kArraySize);
    } else if (field.is_list || field.kind == Value::Kind::text) {
      payload.replace(field.offset, field.size, random_bytes(random, field.size));
      continue;
    }
    std::memcpy(payload.data() + field.offset, &number, field.size);
  }
  return payload;
}

}  // namespace

std::string printer_difference(const std::string& system, std::string_view format, int rounds,
                               int& compared) {
  const trace::format::TracedKernel kernel{.function_at = [](std::uint64_t address) {
    return address % 3 == 0 ? std::nullopt
                            : std::optional(trace::format::Function{"fn", address & ~0xffULL});
  }};
  const trace::format::EventFormat ours(system, format, kernel, trace::format::Decoding::raw);
  trace::format::LibraryFormat library(system, format, kernel);
  // The library knows no "%c", and garbles all that follows one.
  if (ours.printer() != trace::format::EventFormat::Printer::compiled ||
      format.find("%c") != std::string_view::npos)
    return {};
  ++compared;
  const std::vector<Field> fields =
      trace::format::read_declaration(format, std::endian::native, 8).fields;
  std::mt19937_64 random(format.size());
  trace::format::Buffer expected;
  trace::format::Buffer actual;
  for (int round = 0; round < rounds; ++round) {
    const std::string payload = random_payload(fields, random, round % 4 == 0);
    if (!ours.suits_library(payload)) continue;
    expected.clear();
    actual.clear();
    library.print(payload, expected);
    ours.print(payload, actual);
    if (base::printable(actual.view()) != expected.view()) {
      return fmt::format("{}:{}\n  library: {}\n  ours:    {}", system, ours.name(),
                         expected.view(), actual.view());
    }
  }
  return {};
}

}  // namespace tests

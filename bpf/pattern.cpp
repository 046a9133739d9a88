#include "bpf/pattern.h"

#include "base/text.h"

namespace bpf {
namespace {

constexpr unsigned kMaxParts = 63;

/// The size of the part that `rest` starts with, which is no star; 0 if that is unclear.
std::size_t part_size(std::string_view rest) {
  if (rest[0] == '\\') return rest.size() > 1 ? 2 : 0;
  if (rest[0] != '[') return 1;
  // A bracket that comes first in a set stands for itself.
  const std::size_t first = rest.starts_with("[!") || rest.starts_with("[^") ? 2 : 1;
  const std::size_t end = rest.find_first_of("[]\\", first + 1);
  if (end == std::string_view::npos || rest[end] != ']') return 0;
  return rest[first] == '[' || rest[first] == '\\' ? 0 : end + 1;
}

}  // namespace

std::optional<Pattern> Pattern::of_glob(const std::string& glob) {
  Pattern pattern;
  for (std::string_view rest = glob; !rest.empty();) {
    if (rest[0] == '*') {
      pattern.stars |= std::uint64_t{1} << pattern.length;
      rest.remove_prefix(1);
      continue;
    }
    const std::string part(rest.substr(0, part_size(rest)));
    if (part.empty() || pattern.length == kMaxParts) return std::nullopt;
    rest.remove_prefix(part.size());
    ++pattern.length;
    for (std::size_t byte = 1; byte < pattern.table.size(); ++byte) {
      if (base::glob_match(part, std::string(1, static_cast<char>(byte))))
        pattern.table[byte] |= std::uint64_t{1} << pattern.length;
    }
  }
  return pattern;
}

std::optional<Pattern> Pattern::of_literal(const std::string& text) {
  if (text.size() > kMaxParts || text.find('\0') != std::string::npos) return std::nullopt;
  Pattern pattern;
  for (const char letter : text)
    pattern.table[static_cast<unsigned char>(letter)] |= std::uint64_t{1} << ++pattern.length;
  return pattern;
}

void match(Frame& frame, const Pattern& pattern, Label yes, Label no, Label open) {
  const std::optional<std::size_t> table = frame.memory().add_table(pattern.table);
  if (!table) return frame.jump(open);
  constexpr Reg kSize = r2, kText = r3, kIndex = r4, kStates = r5;
  const std::uint64_t last = std::uint64_t{1} << pattern.length;
  const Label next = frame.label();
  const Label end = frame.label();
  frame.move(kIndex, 0);
  frame.move(kStates, 1);

  frame.place(next);
  if ((pattern.stars & last) != 0) {
    frame.move_word(r0, last);
    frame.jump_if(kStates, If::any_bits, r0, yes);
  }
  frame.jump_if(kIndex, If::at_least, kSize, end);
  frame.jump_if(kIndex, If::at_least, pattern.stars == 0 ? pattern.length + 1 : kMaxScannedText,
                open);
  frame.move(r0, kText);
  frame.compute(Op::add, r0, kIndex);
  frame.load(r0, {r0}, 1);
  frame.jump_if(r0, If::equal, 0, end);
  frame.compute(Op::shl, r0, 3);
  frame.point_into_map(r1, frame.memory().control.fd(), *table);
  frame.compute(Op::add, r1, r0);
  frame.load(r1, {r1});
  frame.move(r0, kStates);
  frame.compute(Op::shl, r0, 1);
  frame.compute(Op::bit_and, r1, r0);
  frame.move_word(r0, pattern.stars);
  frame.compute(Op::bit_and, kStates, r0);
  frame.compute(Op::bit_or, kStates, r1);
  frame.jump_if(kStates, If::equal, 0, no);
  frame.compute(Op::add, kIndex, 1);
  frame.jump(next);

  frame.place(end);
  frame.move_word(r0, last);
  frame.jump_if(kStates, If::any_bits, r0, yes);
  frame.jump(no);
}

}  // namespace bpf

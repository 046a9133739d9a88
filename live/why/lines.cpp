#include "live/why/lines.h"

#include <algorithm>

#include "base/text.h"

namespace live::why {

/// Innermost first.
const std::vector<Lines::Frame>& Lines::frames_at(const dwarf::Die& function,
                                                  std::uint64_t address) {
  const auto [known, is_new] = frames_.try_emplace(address);
  if (!is_new) return known->second;
  dwarf::Lines& lines = search_.target.debug_info()->lines();
  const dwarf::Row* row = lines.row_at(function.unit(), address);
  Frame frame{.file = row != nullptr ? row->file : nullptr, .line = row != nullptr ? row->line : 0};
  const dwarf::Scopes scopes = dwarf::scopes_at(function, address);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!dwarf::is_function(*scope)) continue;
    frame.function = *scope;
    if (frame.file != nullptr && frame.line != 0) known->second.push_back(frame);
    frame = {.file = lines.file_of(*scope, DW_AT_call_file),
             .line = static_cast<unsigned>(scope->number(DW_AT_call_line).value_or(0))};
  }
  return known->second;
}

const std::vector<std::string>& Lines::source_of(const Frame& frame) {
  const auto [known, is_new] = sources_.try_emplace(frame.file);
  try {
    if (is_new) known->second = read_source(*frame.file, frame.function.unit(), search_, {}).lines;
  } catch (const base::Error& error) {
    if (!std::exchange(has_warned_, true)) search_.warnings.push_back(error.diagnostic());
  }
  return known->second;
}

bool Lines::mentions(const Frame& frame, std::string_view word) {
  const std::vector<std::string>& source = source_of(frame);
  const unsigned first = std::min(frame.function.declared_line(), frame.line);
  for (std::size_t index = first; index < source.size() && !source[index].starts_with('}');
       ++index) {
    const bool is_comment = base::trim(source[index]).starts_with("* ");
    if (!is_comment && source[index].find(word) != std::string::npos) return true;
  }
  return false;
}

Line Lines::at(const dwarf::Die& function, std::uint64_t address, std::string_view word) {
  const std::vector<Frame>& frames = frames_at(function, address);
  if (frames.empty())
    return {.file = search_.target.describe(address), .function = std::string(function.name())};
  auto frame = std::ranges::find_if(
      frames, [&](const Frame& each) { return !word.empty() && mentions(each, word); });
  if (frame == frames.end()) {
    frame = std::find_if(frames.begin(), frames.end() - 1,
                         [](const Frame& each) { return !each.file->path.ends_with(".h"); });
  }
  const std::vector<std::string>& source = source_of(*frame);
  return {frame->file->path, frame->line, std::string(frame->function.name()),
          frame->line <= source.size() ? std::string(base::trim(source[frame->line - 1])) : ""};
}

}  // namespace live::why

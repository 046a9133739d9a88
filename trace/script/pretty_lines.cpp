#include "trace/script/pretty_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "dwarf/lines.h"

namespace trace::script {
namespace {

constexpr std::size_t kHangingIndent = 2;
constexpr std::size_t kFrameNameWidth = 34;

std::size_t columns_of(std::string_view utf8) {
  const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
  return std::ranges::count_if(utf8, starts_character);
}

/// A line says more than an offset.
std::string frame_name(const model::Frame& frame, bool has_line) {
  if (frame.symbol == nullptr) return fmt::format("{:#x}", frame.ip);
  if (frame.is_inlined) return fmt::format("{} (inlined)", frame.symbol->name);
  return has_line ? std::string(frame.symbol->name) : frame.symbol_and_offset();
}

}  // namespace

std::string short_place(const model::SourceLine& line) {
  const std::string& path = line.file->path;
  return path.starts_with('/') ? line.text() : fmt::format("{}:{}", path, line.line);
}

std::string PrettyLines::time_text(std::uint64_t time) const {
  constexpr std::uint64_t kSecond = 1'000'000'000;
  const std::uint64_t elapsed = time - std::min(time, options_.origin);
  if (options_.nanoseconds) return fmt::format("{:2}.{:09}", elapsed / kSecond, elapsed % kSecond);
  return fmt::format("{:2}.{:06}", elapsed / kSecond, elapsed % kSecond / 1000);
}

void PrettyLines::start(const model::Event& event) {
  std::string name = base::printable(event.comm());
  const std::string id = std::to_string(event.tid);
  name_width_ = std::max(name_width_, columns_of(name));
  id_width_ = std::max(id_width_, id.size());
  name.append(name_width_ - columns_of(name), ' ');
  const std::string head =
      fmt::format("{} {} {:<{}}  ", time_text(event.time), name, id, id_width_);
  out_.add(head);
  indent_ = column_ = columns_of(head);
}

void PrettyLines::add(std::size_t blanks, std::string_view piece) {
  const std::size_t width = columns_of(piece);
  const bool is_first = column_ == indent_;
  if (is_first) blanks = 0;
  const bool gains_by_break = !is_first || kHangingIndent + width <= options_.width;
  if (gains_by_break && options_.width != 0 && column_ + blanks + width > options_.width) {
    out_.add('\n');
    column_ = 0;
    // A long piece gives up as much of the indent as it needs.
    const std::size_t spare = options_.width - std::min(options_.width, width);
    blanks = std::clamp(spare, kHangingIndent, indent_ + kHangingIndent);
  }
  out_.add(std::string(blanks, ' '));
  out_.add(piece);
  column_ += blanks + width;
}

/// An image is named where the stack enters it, and the kernel only by its source.
std::string stack_text(model::Session& session, const model::Stack& stack) {
  std::string text;
  const model::Image* image = nullptr;
  for (const model::Frame& frame : stack.frames) {
    if (frame.ip == 0) continue;  // Code without frame pointers has ended the walk.
    const model::SourceLine* line =
        frame.image != nullptr ? session.machine().line_of(frame) : nullptr;
    std::string place = line != nullptr ? short_place(*line) : "";
    const bool enters_image = std::exchange(image, frame.image) != frame.image;
    if (enters_image && image != nullptr && image->kind != model::Image::Kind::kernel) {
      if (!place.empty()) place += ' ';
      place += image->name.starts_with('[') ? image->name : '[' + image->name + ']';
    }
    const std::string name = base::printable(frame_name(frame, line != nullptr));
    text += place.empty()
                ? fmt::format("    {}\n", name)
                : fmt::format("    {:<{}}  {}\n", name, kFrameNameWidth, base::printable(place));
  }
  return text;
}

void PrettyLines::finish(const model::Event& event) {
  out_.add('\n');
  if (event.has_stack()) {
    const model::Stack& stack = session_.stack_of(event);
    out_.add(stacks_.get(stack, [&](std::string& text) { text = stack_text(session_, stack); }));
  }
  out_.flush_if_full();
}

void PrettyLines::add_loss(const model::Loss& loss) {
  out_.add(fmt::format("{} --- lost {} ---\n", time_text(loss.time),
                       base::counted(loss.count, "event")));
}

}  // namespace trace::script

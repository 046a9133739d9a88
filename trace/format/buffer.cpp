#include "trace/format/buffer.h"

#include "base/text.h"

namespace trace::format {

void Buffer::grow(std::size_t count) {
  const std::size_t used = size();
  storage_.resize(2 * (used + count));
  end_ = storage_.data() + used;
  limit_ = storage_.data() + storage_.size();
}

void Buffer::add_with_escapes(std::string_view text) {
  for (const char letter : base::printable(text)) {
    if (letter == '"') add('\\');
    add(letter);
  }
}

void Buffer::align_right(std::size_t start, std::size_t width, char fill) {
  const std::size_t length = size() - start;
  if (length >= width) return;
  char* first = room(width - length) - length;
  std::memmove(first + width - length, first, length);
  std::memset(first, fill, width - length);
  end_ = first + width;
}

void Buffer::align_left(std::size_t start, std::size_t width) {
  while (size() - start < width) add(' ');
}

}  // namespace trace::format

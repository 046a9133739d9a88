#include "bpf/key_layout.h"

#include <fmt/core.h>

#include <algorithm>

namespace bpf {
namespace {

using trace::format::Field;
using trace::model::Column;

constexpr std::uint32_t kWord = 8;
/// Texts of unknown length share what is left of the key. A hit with a longer one is sent.
constexpr std::uint32_t kMostTextRoom = 256;
constexpr std::uint32_t kLeastTextRoom = 32;

bool has_any_length(const Field* field) {
  return field->storage != Field::Storage::fixed;
}

bool has_any_length(const Column& column) {
  return std::ranges::any_of(column.fields(), [](const Field* one) { return has_any_length(one); });
}

/// Its size, apart from fields that can have any length.
std::uint32_t least_size(const Column& column) {
  using enum Column::Builtin;
  std::uint32_t size = kWord;
  // A name takes two words, and so does an address with its process.
  const auto builtin = column.builtin();
  if (builtin == comm || builtin == sym || builtin == dso) size = 2 * kWord;
  if (builtin == event && column.fields().empty()) size = 0;
  for (const Field* field : column.fields())
    size = std::max(size, has_any_length(field) ? kLeastTextRoom : field->size);
  return (size + kWord - 1) / kWord * kWord;
}

}  // namespace

KeyLayout::KeyLayout(const Job& job) {
  if (!job.counting && !job.matching) return;
  const std::vector<Column>& keys = job.counting ? job.counting->keys : job.matching->from_key;
  size = kWord;
  if (job.counting && job.counting->distribution) range = std::exchange(size, size + kWord);
  if (job.counting && job.counting->by_kernel_stack) stack = std::exchange(size, size + kWord);

  std::uint32_t least = size;
  std::uint32_t texts = 0;
  for (const Column& column : keys) {
    least += least_size(column);
    texts += has_any_length(column) ? 1 : 0;
  }
  if (least > kMaxKeySize || keys.size() > kMaxColumns) {
    throw base::Error(
        {.message = fmt::format("this key has {} parts and takes {} bytes, and the limits in the "
                                "kernel are {} and {}",
                                keys.size(), least, kMaxColumns, kMaxKeySize),
         .hint = "count by fewer or smaller values"});
  }
  const std::uint32_t share = (kMaxKeySize - least) / std::max(texts, 1U) / kWord * kWord;
  for (const Column& column : keys) {
    std::uint32_t room = least_size(column);
    if (has_any_length(column)) room += std::min(share, kMostTextRoom - kLeastTextRoom);
    columns.push_back({size, room});
    size += room;
  }
  is_type_alone = job.counting && size == kWord && !job.counting->sum;
}

}  // namespace bpf

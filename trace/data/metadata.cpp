#include "trace/data/metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/error.h"

namespace trace::data {
namespace {

constexpr std::uint16_t kBuildIdHasSize = 1U << 15;
constexpr std::uint64_t kUpdateName = 2;
constexpr std::size_t kMaxEvents = 1 << 16;

/// The compiler fills bit fields from the other end of each byte in the other byte order.
char mirror(char byte) {
  unsigned result = 0;
  for (int bit = 0; bit < 8; ++bit) result |= (byte >> bit & 1U) << (7 - bit);
  return static_cast<char>(result);
}

void swap_attr(std::array<char, sizeof(perf_event_attr)>& bytes) {
  using Attr = perf_event_attr;
  constexpr std::size_t kFlags = offsetof(Attr, read_format) + sizeof(Attr::read_format);
  // Where the members start that are not 8 bytes wide, and the padding after two of them.
  constexpr std::array kFourBytes = {offsetof(Attr, type),
                                     offsetof(Attr, size),
                                     offsetof(Attr, wakeup_events),
                                     offsetof(Attr, bp_type),
                                     offsetof(Attr, sample_stack_user),
                                     offsetof(Attr, clockid),
                                     offsetof(Attr, aux_watermark),
                                     offsetof(Attr, aux_sample_size),
                                     offsetof(Attr, aux_sample_size) + 4};
  constexpr std::array kTwoBytes = {offsetof(Attr, sample_max_stack),
                                    offsetof(Attr, sample_max_stack) + 2};
  for (std::size_t offset = 0; offset < bytes.size();) {
    std::size_t width = 8;
    if (std::ranges::count(kFourBytes, offset) != 0) width = 4;
    if (std::ranges::count(kTwoBytes, offset) != 0) width = 2;
    const std::span<char> member = std::span(bytes).subspan(offset, width);
    if (offset == kFlags) {
      std::ranges::transform(member, member.begin(), mirror);
    } else {
      std::ranges::reverse(member);
    }
    offset += width;
  }
}

BuildId read_build_id(std::uint16_t misc, base::ByteReader in) {
  BuildId entry{.pid = in.read<std::int32_t>(),
                .cpu_mode = static_cast<unsigned>(misc & PERF_RECORD_MISC_CPUMODE_MASK)};
  constexpr std::size_t kLongestBuildId = 20;
  const std::string_view room = in.bytes(kLongestBuildId);
  const auto size = static_cast<unsigned char>(in.bytes(4)[0]);
  entry.id = (misc & kBuildIdHasSize) != 0 ? room.substr(0, size) : room;
  entry.path = until_nul(in.rest());
  return entry;
}

}  // namespace

perf_event_attr read_attr(base::ByteReader in) {
  if (in.rest().size() < PERF_ATTR_SIZE_VER0) in.fail("an event's description is too short");
  std::array<char, sizeof(perf_event_attr)> bytes{};
  in.rest().copy(bytes.data(), bytes.size());
  if (in.order() != std::endian::native) swap_attr(bytes);
  return std::bit_cast<perf_event_attr>(bytes);
}

std::string_view read_string(base::ByteReader& in) {
  return until_nul(in.bytes(in.read<std::uint32_t>()));
}

void Metadata::add_event(const perf_event_attr& attr, std::vector<std::uint64_t> ids,
                         std::string name) {
  if (!ids.empty() && by_id_.contains(ids.front())) return;
  if (events_.size() == kMaxEvents) {
    throw base::Error(
        {.message = fmt::format("{} describes more than {} events", name_, kMaxEvents)});
  }
  EventAttr& event = events_.emplace_back(
      EventAttr{attr, std::move(ids), std::move(name), SampleLayout(attr), events_.size()});
  for (const std::uint64_t id : event.ids) {
    if (by_id_.emplace(id, &event).second) by_low_bits_[id % by_low_bits_.size()] = {id, &event};
  }
  const bool first = events_.size() == 1;
  sole_event_ = first ? &event : nullptr;
  sample_time_ = first || sample_time_ == event.layout.time ? event.layout.time : 0;
}

void Metadata::set_feature(std::uint32_t number, std::string bytes, std::uint64_t origin) {
  features_[number] = {std::move(bytes), origin};
  base::ByteReader in(features_[number].bytes, name_, order_, origin);
  if (number == kFeatureEventDesc) name_events(in);
  while (number == kFeatureBuildId && !in.empty()) {
    in.read<std::uint32_t>();  // Each entry has a record's header, whose type means nothing.
    const auto misc = in.read<std::uint16_t>();
    const auto size = in.read<std::uint16_t>();
    if (size < Record::kHeaderSize) in.fail("a build-id entry has no size");
    build_ids_.push_back(read_build_id(misc, in.take(size - Record::kHeaderSize)));
  }
}

void Metadata::name_events(base::ByteReader in) {
  const auto count = in.read<std::uint32_t>();
  const auto attr_size = in.read<std::uint32_t>();
  for (std::size_t index = 0; index < count; ++index) {
    in.bytes(attr_size);
    const std::uint64_t id_count = in.read<std::uint32_t>();
    const std::string_view name = read_string(in);
    in.bytes(8 * id_count);
    if (index < events_.size() && events_[index].name.empty()) events_[index].name = name;
  }
}

void Metadata::absorb(const Record& record) {
  base::ByteReader in = record.body();
  if (record.type == kRecordAttr) {
    base::ByteReader peek = in;
    peek.read<std::uint32_t>();  // The event's type.
    const auto size = peek.read<std::uint32_t>();
    const perf_event_attr attr = read_attr(in.take(size == 0 ? PERF_ATTR_SIZE_VER0 : size));
    std::vector<std::uint64_t> ids;
    while (in.rest().size() >= 8) ids.push_back(in.read<std::uint64_t>());
    add_event(attr, std::move(ids));
  } else if (record.type == kRecordEventUpdate && in.read<std::uint64_t>() == kUpdateName) {
    const auto found = by_id_.find(in.read<std::uint64_t>());
    if (found != by_id_.end()) found->second->name = until_nul(in.rest());
  } else if (record.type == kRecordBuildId) {
    build_ids_.push_back(read_build_id(record.misc, in));
  }
}

std::vector<std::uint32_t> Metadata::features() const {
  std::vector<std::uint32_t> numbers;
  numbers.reserve(features_.size());
  for (const auto& [number, stored] : features_) numbers.push_back(number);
  return numbers;
}

std::optional<base::ByteReader> Metadata::feature(std::uint32_t number) const {
  const auto found = features_.find(number);
  if (found == features_.end()) return std::nullopt;
  return base::ByteReader(found->second.bytes, name_, order_, found->second.origin);
}

std::string_view Metadata::text(std::uint32_t number) const {
  std::optional<base::ByteReader> in = feature(number);
  return in && !in->empty() ? read_string(*in) : std::string_view();
}

const EventAttr* Metadata::find(std::uint64_t id) const {
  const auto& [held, event] = by_low_bits_[id % by_low_bits_.size()];
  if (held == id && event != nullptr) return event;
  if (const auto found = by_id_.find(id); found != by_id_.end()) return found->second;
  // Records that a recorder made up bear no id.
  return id == 0 && !events_.empty() ? &events_.front() : nullptr;
}

const EventAttr* Metadata::look_up_event(const Record& record) const {
  if (events_.empty()) return nullptr;
  // All events of one recording keep their id in the same place.
  const SampleLayout& layout = events_.front().layout;
  const bool is_sample = record.type == PERF_RECORD_SAMPLE;
  if ((is_sample ? layout.id : layout.trailer_id) == 0) return &events_.front();
  const int offset = is_sample ? layout.id : record.size - layout.trailer_id;
  if (offset < int{Record::kHeaderSize} || offset + 8 > record.size) return nullptr;
  return find(base::load<std::uint64_t>(record.data + offset, order_));
}

std::uint64_t Metadata::look_up_time(Block& block, const char* data) const {
  const Record record = Record::at(block, data);
  const EventAttr* event = record.type < kRecordAttr ? event_of(record) : nullptr;
  if (event == nullptr) return 0;
  const SampleLayout& layout = event->layout;
  const int offset =
      record.type == PERF_RECORD_SAMPLE ? layout.time : record.size - layout.trailer_time;
  if (offset < int{Record::kHeaderSize} || offset + 8 > record.size) return 0;
  return base::load<std::uint64_t>(record.data + offset, order_);
}

}  // namespace trace::data

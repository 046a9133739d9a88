#include "live/pairing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "schema/formula.h"
#include "trace/format/declaration.h"
#include "trace/model/hash.h"
#include "tracefs/notes.h"

// A joined payload is: the later sample's fixed fields, the entry's time, the entry's fixed fields,
// and then the strings of each.
namespace live {
namespace {

using trace::format::Field;
using trace::format::find_field;
using trace::format::kEntryTimeField;
using trace::format::kFrameBiasField;
using trace::format::kFrameField;

constexpr std::uint32_t kTimeSize = 8;
constexpr std::size_t kCommonPid = 4;  // Unlike a sample's tid, it is unique in any namespace.
constexpr std::string_view kPrintStart = "\nprint fmt: \"";
constexpr std::string_view kPrintEnd = "\", REC->__probe_";

/// Whether both probes have it, so that the entry's is left out.
bool is_shared(std::string_view name) {
  return name.starts_with("common_") || name.starts_with("__probe_") || name == kFrameField ||
         name == kFrameBiasField;
}

/// A probe's format, cut where things can be added.
struct FormatParts {
  std::string_view head, conversions, arguments;

  explicit FormatParts(std::string_view recorded) {
    const std::string_view text = tracefs::split_values(recorded).format;
    const std::size_t start = text.find(kPrintStart);
    const std::size_t end = text.find(kPrintEnd);
    if (end == std::string_view::npos || start > end) {
      throw base::Error({.message = "the kernel describes a probe in a way that is unknown here"});
    }
    head = text.substr(0, start);
    conversions = text.substr(start + kPrintStart.size(), end - start - kPrintStart.size());
    arguments = text.substr(end + 1);
  }
};

std::string moved_fields(std::string_view head, std::uint32_t distance) {
  constexpr std::string_view kOffset = ";\toffset:";
  std::string text;
  for (const std::string_view line : base::lines(head)) {
    const std::size_t at = line.find(kOffset);
    if (at == std::string_view::npos || is_shared(base::words(line.substr(0, at)).back())) continue;
    const std::size_t digits = at + kOffset.size();
    const std::size_t end = line.find(';', digits);
    const auto offset = base::parse_integer<std::uint32_t>(line.substr(digits, end - digits));
    text += fmt::format("{}{}{}\n", line.substr(0, digits), offset.value_or(0) + distance,
                        line.substr(end));
  }
  return text;
}

std::string joined_format(const FormatParts& later, const FormatParts& entry,
                          std::uint32_t later_size) {
  // An entry's "print fmt" starts with its address and ends with the frame's two fields.
  std::string_view conversions = entry.conversions.substr(entry.conversions.find(')') + 1);
  conversions = conversions.substr(0, conversions.find(fmt::format(" {}=", kFrameField)));
  std::string_view arguments = entry.arguments.substr(entry.arguments.find(',', 1));
  arguments = arguments.substr(0, arguments.find(fmt::format(", REC->{},", kFrameField)));
  return fmt::format("{}\tfield:u64 {};\toffset:{};\tsize:8;\tsigned:0;\n{}{}{}{}\"{}{}\n",
                     later.head, kEntryTimeField, later_size,
                     moved_fields(entry.head, later_size + kTimeSize), kPrintStart,
                     later.conversions, conversions, later.arguments, arguments);
}

bool comes_from(const std::vector<Field>& fields, const schema::Value& value) {
  const auto is_there = [&](const std::string& name) {
    return !is_shared(name) && find_field(fields, name) != nullptr;
  };
  return value.formula.empty()
             ? is_there(value.name)
             : std::ranges::any_of(schema::Formula(value.formula).fields(), is_there);
}

/// Copies a payload's fixed fields to `place`, and adds its strings to the end of `joined`.
void move_payload(std::string_view payload, const std::vector<Field>& fields,
                  std::size_t fixed_size, std::string& joined, std::size_t start,
                  std::size_t place) {
  char* fixed = &joined[start + place];
  payload.copy(fixed, fixed_size);
  const auto distance = static_cast<std::uint32_t>(joined.size() - start);
  bool has_strings = false;
  for (const Field& field : fields) {
    const bool is_string_list = field.is_list && field.kind == trace::format::Value::Kind::text;
    if (field.storage != Field::Storage::located && !is_string_list) continue;
    has_strings = true;
    for (std::uint32_t at = field.offset; at < field.offset + field.size; at += 4) {
      const std::uint32_t locator = base::load<std::uint32_t>(fixed + at) + distance;
      std::memcpy(fixed + at, &locator, sizeof locator);
    }
  }
  if (has_strings) joined += payload;
}

}  // namespace

std::size_t Pairing::CallHash::operator()(const Call& call) const {
  return trace::model::mix(
      trace::model::mix(call.frame, reinterpret_cast<std::uintptr_t>(call.pair)), call.thread);
}

Pairing::Side Pairing::describe(const trace::record::Plan& plan, std::size_t index) {
  const trace::record::Event& event = plan.events[index];
  Side side{
      index, event.attr, trace::data::SampleLayout(event.attr),
      trace::format::read_declaration(event.format, std::endian::native, sizeof(long)).fields};
  for (const Field& field : side.fields) {
    side.fixed_size = std::max(side.fixed_size, (field.offset + field.size + 7) / 8 * 8);
    if (field.name == kFrameField) side.frame = field;
    if (field.name == kFrameBiasField) side.bias = field;
  }
  return side;
}

void Pairing::add(trace::record::Plan& plan, std::size_t entry, std::size_t later,
                  std::vector<schema::Value> values) {
  plan.events[entry].is_hidden = true;
  plan.events[entry].attr.sample_type &= ~std::uint64_t{PERF_SAMPLE_CALLCHAIN};
  Pair& pair = pairs_.emplace_back(Pair{describe(plan, entry), describe(plan, later)});
  pair.is_return = find_field(pair.later.fields, "__probe_ret_ip") != nullptr;
  for (schema::Value& value : values) {
    // The time of a missing entry is 0, which as a guard marks a fault.
    if (comes_from(pair.entry.fields, value)) value.guards.emplace_back(kEntryTimeField);
  }
  std::string& format = plan.events[later].format;
  format = tracefs::attach_values(
      joined_format(FormatParts(format), FormatParts(plan.events[entry].format),
                    pair.later.fixed_size),
      values);
}

void Pairing::learn_ids(const std::vector<std::vector<std::uint64_t>>& ids) {
  for (const Pair& pair : pairs_) {
    for (const Side* side : {&pair.entry, &pair.later}) {
      for (const std::uint64_t id : ids[side->event]) by_id_[id] = {&pair, side};
    }
  }
}

std::optional<trace::data::Record> Pairing::pass(const trace::data::Record& sample) {
  const auto found =
      by_id_.find(base::load<std::uint64_t>(sample.data + trace::record::kSampleIdOffset));
  if (found == by_id_.end()) return sample;
  const auto [pair, side] = found->second;
  decode_sample(sample, side->attr, side->layout, sample_);
  const std::uint64_t frame =
      side->frame.read(sample_.raw).bits + side->bias.read(sample_.raw).bits;
  // A kernel stack is one thread's alone, even while exec changes that thread's id.
  const bool in_kernel = static_cast<std::int64_t>(frame) < 0;
  const Call call{frame, in_kernel ? 0 : base::load<std::uint32_t>(sample_.raw.data() + kCommonPid),
                  pair};
  if (side == &pair->entry) {
    Entry& entry = entries_.put(call);
    entry.time = sample_.time;
    entry.payload = sample_.raw;
    return std::nullopt;
  }
  const Entry* entry = entries_.find(call);
  const bool is_sure = entry != nullptr && !gaps_.between(entry->time, sample_.time);
  const trace::data::Record joined = join(sample, *pair, is_sure ? entry : nullptr);
  if (pair->is_return) entries_.erase(call);
  return joined;
}

trace::data::Record Pairing::join(const trace::data::Record& sample, const Pair& pair,
                                  const Entry* entry) {
  std::string& bytes = joined_.bytes;
  const std::size_t start = sample_.raw.data() - sample.data;
  const std::size_t entry_place = pair.later.fixed_size + kTimeSize;
  bytes.assign(sample.data, start);
  bytes.resize(start + entry_place + pair.entry.fixed_size);
  move_payload(sample_.raw, pair.later.fields, pair.later.fixed_size, bytes, start, 0);
  if (entry != nullptr) {
    std::memcpy(&bytes[start + pair.later.fixed_size], &entry->time, kTimeSize);
    move_payload(entry->payload, pair.entry.fields, pair.entry.fixed_size, bytes, start,
                 entry_place);
  }
  bytes.append(-bytes.size() % 8, '\0');
  const auto raw_size = static_cast<std::uint32_t>(bytes.size() - start);
  std::memcpy(&bytes[start - sizeof raw_size], &raw_size, sizeof raw_size);
  bytes += sample.bytes().substr(sample_.details_offset);
  const auto size = static_cast<std::uint16_t>(bytes.size());  // Each payload has 8 KB at most.
  std::memcpy(&bytes[offsetof(perf_event_header, size)], &size, sizeof size);
  return trace::data::Record::at(joined_, bytes.data());
}

}  // namespace live

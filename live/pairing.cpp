#include "live/pairing.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "live/engine.h"
#include "schema/formula.h"
#include "trace/format/declaration.h"
#include "trace/format/probe_format.h"
#include "trace/model/hash.h"
#include "tracefs/notes.h"

// A joined payload is: the last part's fixed fields, those of each other part, the entry's time,
// and then the strings of each.
namespace live {
namespace {

using trace::format::Field;

template <typename Number>
void store_at(char* place, Number number) {
  std::memcpy(place, &number, sizeof number);
}

Field value_field(const Part& part, const std::vector<Field>& recorded, std::string_view name) {
  return field_for(*std::ranges::find(part.values, name, &schema::Value::name), recorded);
}

/// The values that the user named, in the order in which they are shown.
std::vector<schema::Value> shown_values(const Source& source) {
  const probe::Tap& tap = *source.tap;
  std::vector<schema::Value> values;
  const auto add_from = [&](const probe::Plan& plan, bool is_entry) {
    for (std::size_t index = 0; index < plan.outputs().size(); ++index) {
      for (const Part& part : source.parts) {
        const auto found =
            std::ranges::find(part.values, plan.outputs()[index].name, &schema::Value::name);
        if (found == part.values.end()) continue;
        values.push_back(*found);
        const auto needs_entry = [&](const probe::PlanSite& site) {
          return site.outputs[index].source.needs_entry();
        };
        // The time of a missing entry is 0, which as a guard marks a fault.
        if (is_entry || std::ranges::any_of(plan.sites, needs_entry))
          values.back().guards.emplace_back(trace::format::kEntryTimeField);
      }
    }
  };
  if (tap.entry && tap.has_entry_first) add_from(*tap.entry, true);
  add_from(tap.plan, false);
  if (tap.entry && !tap.has_entry_first) add_from(*tap.entry, true);
  return values;
}

/// Copies a payload's fixed fields to `place`, and adds its strings to the end of `joined`.
void move_payload(std::string_view payload, const std::vector<Field>& fields,
                  std::size_t fixed_size, std::string& joined, std::size_t start,
                  std::size_t place) {
  constexpr std::uint32_t kOneByteLess = 1 << 16;  // A locator's length is in its high half.
  char* fixed = &joined[start + place];
  payload.copy(fixed, fixed_size);
  const auto distance = static_cast<std::uint32_t>(joined.size() - start);
  bool has_strings = false;
  for (const Field& field : fields) {
    if (field.kind != trace::format::Value::Kind::text) continue;
    has_strings = true;
    // Where it ends will no longer show that it was cut, but the lack of a NUL does.
    const bool is_cut = !field.is_list && field.read(payload).is_cut();
    for (std::uint32_t at = field.offset; at < field.offset + field.size; at += 4)
      store_at(fixed + at,
               base::load<std::uint32_t>(fixed + at) + distance - (is_cut ? kOneByteLess : 0));
  }
  if (has_strings) joined += payload;
}

/// Gives a return the stack of its entry, without the function itself. `bytes` is the return's
/// sample up to its payload, and so ends in the length of its stack, that stack, and a size.
void replace_stack(std::string& bytes, std::size_t own_size, std::string stack) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  stack.erase(kWord, kWord);  // The first is the marker of the kernel's part.
  const std::size_t start = bytes.size() - sizeof(std::uint32_t) - own_size;
  bytes.replace(start, own_size, stack);
  store_at(&bytes[start - kWord], std::uint64_t{stack.size() / kWord});
}

}  // namespace

std::size_t Pairing::CallHash::operator()(const Call& call) const {
  return trace::model::mix(
      trace::model::mix(call.frame, reinterpret_cast<std::uintptr_t>(call.group)), call.process);
}

std::string Pairing::joined_format(const Group& group, const Source& source,
                                   std::string_view last_format) {
  const std::vector<schema::Value> values = shown_values(source);
  std::set<std::string> needed;
  for (const schema::Value& value : values) {
    needed.insert(value.name);
    needed.insert(value.guards.begin(), value.guards.end());
    if (value.formula.empty()) continue;
    const schema::Formula formula(value.formula);
    needed.insert(formula.fields().begin(), formula.fields().end());
  }
  std::vector<Field> fields;
  if (group.exit) {
    fields = {
        trace::format::word_field(trace::format::kProbeFunctionField, trace::format::kCommonSize),
        trace::format::word_field(trace::format::kProbeCallerField, group.exit->caller.offset)};
  } else {
    std::ranges::copy_if(group.sides.back().fields, std::back_inserter(fields),
                         [](const Field& field) { return field.name.starts_with("__probe_"); });
  }
  if (group.sides.front().is_entry)
    fields.push_back(
        trace::format::word_field(trace::format::kEntryTimeField, group.entry_time_place));
  const auto add_side = [&](const Side& side) {
    for (Field field : side.fields) {
      if (!needed.contains(field.name) || find_field(fields, field.name) != nullptr) continue;
      field.offset += side.place;
      fields.push_back(std::move(field));
    }
  };
  // Plain values are shown in the order of their fields, and an entry's are never plain.
  std::ranges::for_each(group.sides, add_side);
  const std::string_view name = std::string_view(source.events).substr(source.events.find(':') + 1);
  return tracefs::attach_values(
      probe_format(name, trace::format::declared_id(last_format).value_or(0), fields), values);
}

void Pairing::add(trace::record::Plan& plan, const std::vector<std::size_t>& events,
                  const Source& source) {
  Group& group = groups_.emplace_back(Group{.source = &source,
                                            .is_return = source.tap->is_return,
                                            .in_program = source.tap->plan.target->is_program()});
  for (std::size_t index = 0; index < events.size(); ++index) {
    const Part& part = source.parts[index];
    trace::record::Event& event = plan.events[events[index]];
    event.is_hidden = index + 1 < events.size();
    const bool lends_stack = index == 0 && group.is_return && !group.in_program &&
                             (event.attr.sample_type & PERF_SAMPLE_CALLCHAIN) != 0 &&
                             returns_lack_stacks();
    if (part.is_entry && !lends_stack)
      event.attr.sample_type &= ~std::uint64_t{PERF_SAMPLE_CALLCHAIN};
    Side& side = group.sides.emplace_back(Side{
        events[index], part.is_entry, event.attr, trace::data::SampleLayout(event.attr),
        trace::format::read_declaration(event.format, std::endian::native, sizeof(long)).fields});
    if (part.is_entry) ++group.entry_sides;
    side.call = value_field(part, side.fields, kCallValue);
    for (const Field& field : side.fields)
      side.fixed_size = std::max(side.fixed_size, (field.offset + field.size + 7) / 8 * 8);
  }
  const Side& last = group.sides.back();
  group.fixed_size = last.fixed_size;
  for (Side& side : group.sides) {
    if (&side != &last)
      side.place = std::exchange(group.fixed_size, group.fixed_size + side.fixed_size);
  }
  group.entry_time_place = std::exchange(group.fixed_size, group.fixed_size + 8);
  if (source.tap->is_at_exits()) {
    const Part& part = source.parts.back();
    group.exit = {value_field(part, last.fields, kCallerValue),
                  value_field(part, last.fields, kDepthValue),
                  value_field(part, last.fields, kIsSharedValue)};
  }
  std::string& format = plan.events[events.back()].format;
  format = joined_format(group, source, format);
}

void Pairing::learn_ids(const std::vector<std::vector<std::uint64_t>>& ids) {
  for (Group& group : groups_) {
    for (std::size_t side = 0; side < group.sides.size(); ++side) {
      for (const std::uint64_t id : ids[group.sides[side].event]) by_id_[id] = {&group, side};
    }
    shown_ids_[&group] = ids[group.sides.back().event].at(0);
  }
}

std::uint64_t Pairing::unreturned(const Source& source) const {
  const auto group = std::ranges::find(groups_, &source, &Group::source);
  return group == groups_.end() ? 0 : group->unreturned;
}

/// A kernel stack is one thread's alone, even while exec changes that thread's id. A program's may
/// pass from one of its threads to another.
Pairing::Call Pairing::call_of(const Group& group, const Side& side) const {
  Call call{.frame = side.call.read(sample_.raw).bits, .group = &group};
  if (!group.in_program) return call;
  // A task outside our PID namespace has no id here, but the payload has its thread's.
  const auto thread =
      base::load<std::uint32_t>(sample_.raw.data() + trace::format::kCommonPidOffset);
  call.process = sample_.pid > 0 ? static_cast<std::uint64_t>(sample_.pid) : ~std::uint64_t{thread};
  return call;
}

/// Keeps the present sample, and returns its hit once all parts of that have come. They come in
/// whichever order the kernel calls its probes. The result is valid until the next call.
Pairing::Hit* Pairing::gather(const Call& call, std::size_t side) {
  const Group& group = *call.group;
  const bool is_entry = side < group.entry_sides;
  const std::size_t parts = is_entry ? group.entry_sides : group.sides.size() - group.entry_sides;
  Hit& hit = parts == 1 ? whole_ : (is_entry ? partial_entries_ : partial_events_).put(call);
  hit.resize(parts);
  Held& held = hit[is_entry ? side : side - group.entry_sides];
  held.time = sample_.time;
  held.payload = sample_.raw;
  held.stack = is_entry ? sample_.callchain.bytes() : std::string_view();
  for (Held& each : hit) {
    if (each.time != sample_.time && gaps_.between(each.time, sample_.time)) each.time = 0;
  }
  return std::ranges::count(hit, std::uint64_t{0}, &Held::time) == 0 ? &hit : nullptr;
}

std::optional<trace::data::Record> Pairing::pass(const trace::data::Record& sample) {
  const auto found =
      by_id_.find(base::load<std::uint64_t>(sample.data + trace::record::kSampleIdOffset));
  if (found == by_id_.end()) return sample;
  Group& group = *found->second.first;
  const std::size_t index = found->second.second;
  const Side& side = group.sides[index];
  decode_sample(sample, side.attr, side.layout, sample_);
  const Call call = call_of(group, side);
  if (group.is_return && group.in_program && index == 0) ++group.unreturned;
  Hit* hit = gather(call, index);
  if (hit == nullptr) return std::nullopt;
  if (!side.is_entry) return pass_event(sample, group, call, *hit);
  calls_.enter(call, sample_.time) = std::move(*hit);
  partial_entries_.erase(call);
  return pass_early_exit(call);
}

/// `hit` is a whole one at the return or the line, and `sample` its last part.
std::optional<trace::data::Record> Pairing::pass_event(const trace::data::Record& sample,
                                                       Group& group, const Call& call,
                                                       const Hit& hit) {
  const auto open = calls_.open(call);
  const bool has_entry = !open.empty() && !calls_.is_in_doubt(open.back(), sample_.time);
  const std::string_view payload = hit.back().payload;
  if (!has_entry && group.exit && group.exit->depth.read(payload).bits == 0) {
    early_exits_.put(call) = sample.bytes();
    return std::nullopt;
  }
  if (has_entry && group.is_return && group.in_program) --group.unreturned;
  const bool is_anothers =
      !has_entry && group.exit && group.exit->is_shared.read(payload).bits != 0;
  std::optional<trace::data::Record> joined;
  if (!is_anothers) joined = join(sample, group, has_entry ? &open.back().item : nullptr, hit);
  partial_events_.erase(call);
  if (group.is_return || !has_entry) {
    calls_.leave(call);
    partial_entries_.erase(call);
  }
  return joined;
}

/// In a function that only returns, entry and exit are one instruction, and the exit's sample can
/// come first. It is then passed again after the entry's.
std::optional<trace::data::Record> Pairing::pass_early_exit(const Call& call) {
  std::string* early = early_exits_.find(call);
  if (early == nullptr) return std::nullopt;
  replayed_.bytes = std::move(*early);
  early_exits_.erase(call);
  char* time = &replayed_.bytes[trace::record::kSampleTimeOffset];
  if (gaps_.between(base::load<std::uint64_t>(time), sample_.time)) return std::nullopt;
  store_at(time, sample_.time);
  return pass(trace::data::Record::at(replayed_, replayed_.bytes.data()));
}

/// Makes the joined sample look as if it had been taken just after the return instruction.
void Pairing::leave_function(const ExitFields& exit, std::string_view payload, std::size_t start) {
  char* bytes = joined_.bytes.data();
  const std::uint64_t caller = exit.caller.read(payload).bits;
  store_at(bytes + start + trace::format::kCommonSize, sample_.ip - exit.depth.read(payload).bits);
  store_at(bytes + trace::record::kSampleIpOffset, caller);
  // A stack comes just before the payload's size, and its first frame is the sample's own address.
  for (std::size_t at = trace::record::kSampleTimeOffset + 8; at + 8 < start; at += 8) {
    if (base::load<std::uint64_t>(bytes + at) == sample_.ip) return store_at(bytes + at, caller);
  }
}

trace::data::Record Pairing::join(const trace::data::Record& sample, const Group& group,
                                  const Hit* entry, const Hit& hit) {
  std::string& bytes = joined_.bytes;
  bytes.assign(sample.data, sample_.raw.data());
  if (entry != nullptr && !entry->front().stack.empty()) {
    replace_stack(bytes, sample_.callchain.bytes().size(), entry->front().stack);
  }
  const std::size_t start = bytes.size();
  bytes.resize(start + group.fixed_size);
  store_at(&bytes[trace::record::kSampleIdOffset], shown_ids_.at(&group));
  for (std::size_t index = 0; index < group.sides.size(); ++index) {
    const Side& side = group.sides[index];
    if (side.is_entry && entry == nullptr) continue;
    const Held& held = side.is_entry ? (*entry)[index] : hit[index - group.entry_sides];
    move_payload(held.payload, side.fields, side.fixed_size, bytes, start, side.place);
  }
  if (entry != nullptr) store_at(&bytes[start + group.entry_time_place], entry->front().time);
  if (group.exit) leave_function(*group.exit, hit.back().payload, start);
  bytes.append(-bytes.size() % 8, '\0');
  store_at(&bytes[start - sizeof(std::uint32_t)], static_cast<std::uint32_t>(bytes.size() - start));
  bytes += sample.bytes().substr(sample_.details_offset);
  store_at(&bytes[offsetof(perf_event_header, size)], static_cast<std::uint16_t>(bytes.size()));
  return trace::data::Record::at(joined_, bytes.data());
}

}  // namespace live

#include "trace/profile/collector.h"

#include "trace/format/json.h"
#include "trace/model/column_text.h"
#include "trace/model/hash.h"

namespace trace::profile {

using model::Frame;

namespace {

bool is_same_place(const Frame& a, const Frame& b) {
  return a.address == b.address && a.image == b.image && a.symbol == b.symbol &&
         a.cpu_mode == b.cpu_mode && a.is_return_address == b.is_return_address &&
         a.line_index == b.line_index;
}

}  // namespace

void Collector::begin() {
  columns_.clear();
  for (const SortKey& key : keys_) {
    by_cpu_ = by_cpu_ || key.kind == SortKey::Kind::cpu;
    if (key.kind == SortKey::Kind::trace) columns_.emplace_back();
    if (key.kind != SortKey::Kind::field) continue;
    check_field_key(key, session_);
    columns_.emplace_back(model::Column(session_, key.field));
  }
  while (profile_.events.size() < session_.types().size()) {
    const model::EventType& type = session_.types()[profile_.events.size()];
    profile_.events.push_back(
        {.name = type.name,
         .has_stacks = with_stacks_ && type.attr->samples(PERF_SAMPLE_CALLCHAIN)});
  }
}

Id Collector::place_of(const Frame& frame) {
  const std::uint64_t hash =
      model::mix(reinterpret_cast<std::uintptr_t>(frame.symbol), frame.address);
  RecentPlace& recent = places_[hash % kRecentPlaces];
  if (!is_same_place(recent.frame, frame)) recent = {frame, profile_.add_place(frame)};
  return recent.id;
}

/// A precise sample's ip lies a little before the start of its call chain, and counts for more.
Id Collector::chain_from(const Frame& own, const std::vector<Frame>& frames) {
  chain_.clear();
  auto next = frames.begin();
  if (next == frames.end() || next->ip != own.ip) {
    chain_.push_back(place_of(own));
    if (next != frames.end() && next->symbol == own.symbol && next->image == own.image) ++next;
  }
  for (; next != frames.end(); ++next) chain_.push_back(place_of(*next));
  return profile_.add_chain(chain_);
}

Id Collector::chain_of(const model::Event& event) {
  if (!profile_.events[event.type->index].has_stacks)
    return chain_from(session_.frame_of(event), {});
  const model::Stack& stack = session_.stack_of(event);
  if (stack.frames.empty() || stack.frames.front().ip != event.ip) {
    return chain_from(session_.frame_of(event), stack.frames);
  }
  return chains_.get(stack,
                     [&](Id& chain) { chain = chain_from(stack.frames.front(), stack.frames); });
}

void Collector::add_text(const std::optional<model::Column>& column, const model::Event& event,
                         format::Buffer& out) {
  if (column) {
    model::add_column_text(out, *column, event);
  } else if (event.type->format != nullptr) {
    event.type->format->print(event.raw, out);
  }
}

std::vector<Cell> Collector::cells_of(const model::Event& event) const {
  std::vector<Cell> cells;
  format::Buffer text;
  format::Buffer json;
  for (const std::optional<model::Column>& column : columns_) {
    text.clear();
    json.clear();
    add_text(column, event, text);
    if (column) {
      model::add_column_json(json, *column, event);
    } else {
      format::add_json_text(json, text.view());
    }
    cells.push_back({std::string(text.view()), std::string(json.view())});
  }
  return cells;
}

/// The text alone would not tell the number 123 from a file of that name.
Id Collector::fields_of(const model::Event& event) {
  identity_.clear();
  for (const std::optional<model::Column>& column : columns_) {
    if (column) identity_.add(static_cast<char>(column->read(event).kind));
    add_text(column, event, identity_);
    identity_.add('\0');
  }
  return profile_.add_fields(identity_.view(), [&] { return cells_of(event); });
}

void Collector::sample(const model::Event& event) {
  const Origin origin{&event.comm(), event.pid, event.tid, by_cpu_ ? event.cpu : -1,
                      columns_.empty() ? 0 : fields_of(event)};
  const Id chain = chain_of(event);
  if (origin != origin_) {
    origin_ = origin;
    origin_id_ = profile_.add_origin(origin);
  }
  profile_.add(profile_.events[event.type->index], {origin_id_, chain, {event.period, 1}});
}

}  // namespace trace::profile

#include "trace/profile/collector.h"

#include "trace/format/field_text.h"
#include "trace/model/hash.h"

namespace trace::profile {

using model::Frame;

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
  RecentPlace& recent =
      places_[model::mix(reinterpret_cast<std::uintptr_t>(frame.symbol), frame.address) &
              (places_.size() - 1)];
  if (recent.frame.address != frame.address || recent.frame.image != frame.image ||
      recent.frame.symbol != frame.symbol || recent.frame.cpu_mode != frame.cpu_mode) {
    recent = {frame, profile_.add_place(frame)};
  }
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

Id Collector::fields_of(const model::Event& event) {
  const format::EventFormat* format = event.type->format;
  text_.clear();
  for (const std::optional<model::Column>& column : columns_) {
    if (!column) {
      if (format != nullptr) format->print(event.raw, text_);
    } else if (const format::Value value = column->read(event);
               value.kind == format::Value::Kind::text) {
      text_.add_escaped(value.bytes);
    } else if (const format::Field* field = column->field(*event.type)) {
      format::add_field(text_, *field, event.raw, format->kernel());
    } else if (value.is_number()) {
      text_.add_decimal(value.bits);
    }
    text_.add('\0');
  }
  return profile_.add_field_texts(text_.view());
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

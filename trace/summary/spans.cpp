#include "trace/summary/spans.h"

#include <fmt/core.h>

namespace trace::summary {

Spans::Spans(model::Session& session, SpanOptions options, const Gaps& gaps, Consumer& next)
    : begins_(std::move(options.begins)),
      from_key_(session, std::move(options.from_key)),
      to_key_(session, std::move(options.to_key)),
      gaps_(gaps),
      next_(next) {
  for (const model::EventType& type : session.types()) {
    if (type.attr->is_dummy()) continue;
    const Key& key = begins_[type.index] ? from_key_ : to_key_;
    for (std::size_t index = 0; index < key.columns().size(); ++index) {
      const model::Column& column = key.columns()[index];
      if (column.field(type) != nullptr || column.builtin()) continue;
      throw base::Error(
          {.message = fmt::format("{} has no field '{}'", type.name, key.names()[index]),
           .hint = "if the two events name it differently, write --key FROM=TO"});
    }
  }
}

void Spans::sample(const model::Event& event) {
  if (begins_[event.type->index]) {
    begin_span(event);
  } else {
    end_span(event);
  }
}

void Spans::begin_span(const model::Event& event) {
  if (!from_key_.read(event, key_bytes_)) {
    ++unended_.doubtful;
    return;
  }
  if (const SavedEvent* earlier = open_.find(key_bytes_)) {
    const bool may_have_ended = gaps_.between(earlier->event().time, event.time);
    ++(may_have_ended ? unended_.doubtful : unended_.replaced);
  }
  open_.put(key_bytes_) = SavedEvent(event);
}

void Spans::end_span(const model::Event& event) {
  if (!to_key_.read(event, key_bytes_)) return;
  const SavedEvent* found = open_.find(key_bytes_);
  if (found == nullptr) return;
  model::Event& beginning = found->event();
  if (gaps_.between(beginning.time, event.time)) {
    ++unended_.doubtful;
  } else {
    beginning.duration = event.time - beginning.time;
    next_.sample(beginning);
  }
  open_.erase(key_bytes_);
}

UnendedSpans Spans::unended() const {
  UnendedSpans unended = unended_;
  unended.crowded_out = open_.dropped();
  unended.open = open_.size();
  return unended;
}

}  // namespace trace::summary

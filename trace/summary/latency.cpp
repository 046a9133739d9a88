#include "trace/summary/latency.h"

#include <fmt/core.h>

#include "trace/script/json_printer.h"
#include "trace/script/text_printer.h"

namespace trace::summary {

using model::Event;

SavedEvent::SavedEvent(const Event& event) : parts_(std::make_shared<Parts>()) {
  parts_->block.bytes = event.record.bytes();
  parts_->thread = *event.thread;
  Event& copy = parts_->event = event;
  copy.thread = &parts_->thread;
  copy.record = data::Record::at(parts_->block, parts_->block.bytes.data());
  decode_sample(copy.record, event.type->attr->attr, event.type->attr->layout, copy);
}

Spans::Spans(model::Session& session, std::vector<bool> begins, std::vector<std::string> from_key,
             std::vector<std::string> to_key, const Gaps& gaps, Consumer& next)
    : begins_(std::move(begins)),
      from_key_(session, std::move(from_key)),
      to_key_(session, std::move(to_key)),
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

void Spans::sample(const Event& event) {
  const bool begins = begins_[event.type->index];
  if (!(begins ? from_key_ : to_key_).read(event, key_bytes_)) return;
  const SavedEvent* found = open_.find(key_bytes_);
  const bool is_doubtful = found != nullptr && gaps_.between((**found).time, event.time);
  doubtful_ += is_doubtful ? 1 : 0;
  if (begins) {
    open_.put(key_bytes_) = SavedEvent(event);
    return;
  }
  if (found != nullptr && !is_doubtful) {
    (**found).duration = event.time - (**found).time;
    next_.sample(**found);
  }
  open_.erase(key_bytes_);
}

void Latency::sample(const Event& event) {
  if (!event.duration) {
    ++unpaired_;
    return;
  }
  percentiles_.add(*event.duration);
  histogram_.add(*event.duration);
  if (slowest_.size() == kept_) {
    if (kept_ == 0 || *event.duration <= slowest_.rbegin()->first) return;
    slowest_.erase(std::prev(slowest_.end()));
  }
  slowest_.emplace(*event.duration, event);
}

void Latency::print_text(format::Output& out, std::uint64_t missed) const {
  const Percentiles& all = percentiles_;
  out.add(fmt::format("count {}, missed {}\n", all.count(), missed));
  if (all.count() == 0) return;
  out.add(fmt::format("min {}  p50 {}  p90 {}  p99 {}  max {}  mean {}\n\n",
                      duration_text(all.min()), duration_text(all.at(50)),
                      duration_text(all.at(90)), duration_text(all.at(99)),
                      duration_text(all.max()), duration_text(all.mean())));
  out.add(histogram_.draw("  ",
                          [](Wide end) { return duration_text(static_cast<std::uint64_t>(end)); }));
  if (slowest_.empty()) return;
  out.add("\nslowest:\n");
  script::TextPrinter printer(session_, out, {});
  printer.begin();
  for (const auto& [duration, event] : slowest_) {
    session_.recall(*event);
    printer.sample(*event);
  }
}

void Latency::print_json(format::Output& out, std::uint64_t missed) const {
  const Percentiles& all = percentiles_;
  out.add(fmt::format(R"({{"count":{},"missed":{},)", all.count(), missed));
  if (all.count() == 0) {
    out.add(R"("min":null,"p50":null,"p90":null,"p99":null,"max":null,"mean":null)");
  } else {
    out.add(fmt::format(R"("min":{},"p50":{},"p90":{},"p99":{},"max":{},"mean":{})", all.min(),
                        all.at(50), all.at(90), all.at(99), all.max(), all.mean()));
  }
  out.add(fmt::format(R"(,"buckets":{},"slowest":[)", histogram_.json()));
  script::EventJson json(session_);
  for (auto entry = slowest_.begin(); entry != slowest_.end(); ++entry) {
    if (entry != slowest_.begin()) out.add(',');
    json.add(out, *entry->second);
  }
  out.add("]}\n");
}

}  // namespace trace::summary

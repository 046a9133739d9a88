#include "trace/summary/saved_event.h"

namespace trace::summary {

SavedEvent::SavedEvent(const model::Event& event) : parts_(std::make_shared<Parts>()) {
  parts_->block.bytes = event.record.bytes();
  parts_->thread = *event.thread;
  model::Event& copy = parts_->event;
  copy = event;
  copy.thread = &parts_->thread;
  copy.record = data::Record::at(parts_->block, parts_->block.bytes.data());
  decode_sample(copy.record, event.type->attr->attr, event.type->attr->layout, copy);
}

}  // namespace trace::summary

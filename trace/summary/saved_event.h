#pragma once
#include <memory>

#include "trace/model/event.h"

namespace trace::summary {

/// A copy of an event that stays valid as long as its session.
class SavedEvent {
 public:
  SavedEvent() = default;
  explicit SavedEvent(const model::Event& event);

  [[nodiscard]] model::Event& event() const { return parts_->event; }

 private:
  struct Parts {
    data::Block block;
    model::Thread thread;
    model::Event event;
  };

  std::shared_ptr<Parts> parts_;
};

}  // namespace trace::summary

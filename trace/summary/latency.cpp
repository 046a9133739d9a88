#include "trace/summary/latency.h"

namespace trace::summary {

void Latency::sample(const model::Event& event) {
  if (!event.duration) {
    ++unpaired_;
    return;
  }
  percentiles_.add(*event.duration);
  if (kept_ == 0) return;
  if (slowest_.size() == kept_) {
    const auto fastest = std::prev(slowest_.end());
    if (*event.duration <= fastest->first) return;
    slowest_.erase(fastest);
  }
  slowest_.emplace(*event.duration, event);
}

}  // namespace trace::summary

#include "trace/analysis/needs.h"

#include <fmt/core.h>

#include "base/error.h"

namespace trace::analysis {
namespace {

constexpr const char* kNeedsEventTracing = "it must be built with CONFIG_EVENT_TRACING";

}  // namespace

std::vector<tracefs::EventName> Needs::events_in(const tracefs::Tracefs& tracefs) const {
  std::vector<tracefs::EventName> events;
  for (const tracefs::EventName& event : any_of) {
    if (tracefs.id(event)) events.push_back(event);
  }
  if (events.empty()) {
    throw base::Error({.message = fmt::format("this kernel has no event {}", any_of.front().text()),
                       .hint = cure});
  }
  for (const tracefs::EventName& event : also) {
    if (tracefs.id(event)) events.push_back(event);
  }
  return events;
}

Needs sched_needs() {
  return {.any_of = {{"sched", "sched_switch"}},
          .also = {{"sched", "sched_waking"}, {"sched", "sched_wakeup_new"}},
          .cure = kNeedsEventTracing};
}

Needs timechart_needs() {
  Needs needs = sched_needs();
  needs.also.push_back({"power", "cpu_idle"});
  needs.also.push_back({"power", "cpu_frequency"});
  return needs;
}

Needs lock_needs() {
  return {
      .any_of = {{"lock", "contention_begin"}, {"lock", "lock_acquire"}},
      .also = {{"lock", "contention_end"}, {"lock", "lock_contended"}, {"lock", "lock_acquired"}},
      .cure = "it must be Linux 5.19 or later, or be built with CONFIG_LOCK_STAT",
      .stacks = true};
}

Needs kmem_needs() {
  return {.any_of = {{"kmem", "kmalloc"}},
          .also = {{"kmem", "kmalloc_node"},
                   {"kmem", "kmem_cache_alloc"},
                   {"kmem", "kmem_cache_alloc_node"},
                   {"kmem", "kfree"},
                   {"kmem", "kmem_cache_free"}},
          .cure = kNeedsEventTracing};
}

}  // namespace trace::analysis

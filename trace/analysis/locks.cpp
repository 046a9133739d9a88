#include "trace/analysis/locks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace trace::analysis {
namespace {

using format::Sheet;

/// The fields that are asked of contention_begin, and of lockdep's events.
constexpr std::size_t kLockAddress = 0;
constexpr std::size_t kLockFlags = 1;
constexpr std::size_t kLockName = 1;

std::string_view lock_type(std::uint64_t flags) {
  enum : std::uint64_t { kSpin = 1, kRead = 2, kWrite = 4, kRt = 8, kPerCpu = 16, kMutex = 32 };
  static const std::map<std::uint64_t, std::string_view> kTypes = {{0, "semaphore"},
                                                                   {kSpin, "spinlock"},
                                                                   {kSpin | kRead, "rwlock:R"},
                                                                   {kSpin | kWrite, "rwlock:W"},
                                                                   {kRead, "rwsem:R"},
                                                                   {kWrite, "rwsem:W"},
                                                                   {kRt, "rt-mutex"},
                                                                   {kRt | kRead, "rwlock-rt:R"},
                                                                   {kRt | kWrite, "rwlock-rt:W"},
                                                                   {kPerCpu | kRead, "pcpu-sem:R"},
                                                                   {kPerCpu | kWrite, "pcpu-sem:W"},
                                                                   {kMutex, "mutex"},
                                                                   {kMutex | kSpin, "mutex"}};
  const auto found = kTypes.find(flags);
  return found != kTypes.end() ? found->second : "unknown";
}

/// The kernel keeps most of that code in sections of its own. The names are for the rest, such as
/// the tracepoint's own functions, and for symbols that do not tell of those sections.
bool is_locking_code(const model::Frame& frame) {
  static constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"perf_trace_", "traceiter_",     "trace_contention", "raw_spin_",
       "raw_read_",   "raw_write_",     "raw_res_spin_",    "do_raw_",
       "queued_",     "native_queued_", "pv_queued_",       "resilient_queued_",
       "mutex_",      "ww_mutex_",      "rt_mutex_",        "rt_spin_",
       "rt_read_",    "rt_write_",      "rtlock_",          "rwsem_",
       "rwbase_",     "down_",          "percpu_down_",     "percpu_rwsem_"});
  if (frame.symbol == nullptr) return false;
  for (const elf::Range& section : frame.image->locking_text) {
    if (section.contains(frame.symbol->address)) return true;
  }
  std::string_view name = frame.symbol->name;
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  const auto is_prefix = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return name == "down" || std::ranges::any_of(kPrefixes, is_prefix);
}

std::uint64_t rank(const Durations& waits, LockOrder order) {
  switch (order) {
    case LockOrder::wait_total:
      return waits.total;
    case LockOrder::wait_max:
      return waits.most;
    case LockOrder::avg_wait:
      return waits.mean();
    default:
      return waits.count;
  }
}

/// The entries of a map, the greatest `key` first.
template <typename Map, typename Key>
auto ranked(const Map& map, const Key& key) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [&](const auto* entry) { return key(entry->second); });
  return entries;
}

}  // namespace

void LockContention::begin() {
  const auto on_begin = [this](const Hit& hit) {
    // A mutex begins twice: when it spins, and when it sleeps.
    const auto [wait, is_new] = waits_.try_emplace({hit.event, hit.number(kLockAddress)});
    if (is_new) wait->second = {hit.event.time, hit.number(kLockFlags), culprit_of(hit)};
  };
  const auto on_end = [this](const Hit& hit) {
    const auto wait = waits_.extract({hit.event, hit.number(kLockAddress)});
    if (!wait) return;
    totals_[{wait.mapped().culprit, lock_type(wait.mapped().flags)}].add(
        elapsed(wait.mapped().start, hit.event.time));
  };
  require(follow("lock:contention_begin", {"lock_addr", "flags"}, on_begin) &&
              follow("lock:contention_end", {"lock_addr"}, on_end),
          "lock:contention_begin and lock:contention_end events");
}

std::string LockContention::culprit_of(const Hit& hit) {
  if (by_ == By::thread) return fmt::format("{}:{}", hit.event.comm(), hit.event.tid);
  if (by_ == By::address) return kernel_place(hit.number(kLockAddress));
  require(hit.event.has_stack(), "stacks to find the callers in");
  const model::Stack& stack = session().stack_of(hit.event);
  return callers_.get(stack, [&](std::string& caller) {
    const auto found = std::ranges::find_if_not(stack.frames, is_locking_code);
    caller = found != stack.frames.end() ? kernel_place(found->ip) : "[unknown]";
  });
}

Findings LockContention::findings(LockOrder order) const {
  Sheet::Column culprit{"caller", "Caller"};
  if (by_ == By::thread) culprit = {"thread", "Thread"};
  if (by_ == By::address) culprit = {"lock", "Lock"};
  Findings result{"locks",
                  Sheet({{"contended", "Contended"},
                         {"wait_total", "Total wait"},
                         {"wait_max", "Max wait"},
                         {"avg_wait", "Avg wait"},
                         {"type", "Type"},
                         culprit}),
                  session().lost()};
  for (const auto* entry :
       ranked(totals_, [&](const Durations& waits) { return rank(waits, order); })) {
    const auto& [key, waits] = *entry;
    result.rows.add({waits.count, Sheet::Duration{waits.total}, Sheet::Duration{waits.most},
                     Sheet::Duration{waits.mean()}, std::string(key.second), key.first});
  }
  result.add_total({"unfinished", "Still waiting at the end"}, waits_.size());
  return result;
}

LockUse::Use& LockUse::use_of(const Hit& hit) {
  auto use = uses_.find(hit.text(kLockName));
  if (use == uses_.end()) use = uses_.emplace(hit.text(kLockName), Use()).first;
  names_[hit.number(kLockAddress)] = &use->first;
  threads_[hit.event.tid] = &hit.event.comm();
  return use->second;
}

void LockUse::begin() {
  require(follow("lock:lock_acquire", {"lockdep_addr", "name"},
                 [this](const Hit& hit) { ++use_of(hit).acquired; }),
          "lockdep events");
  follow("lock:lock_contended", {"lockdep_addr"}, [this](const Hit& hit) {
    waits_[{hit.event, hit.number(kLockAddress)}] = hit.event.time;
  });
  follow("lock:lock_acquired", {"lockdep_addr", "name"}, [this](const Hit& hit) {
    if (const auto wait = waits_.extract({hit.event, hit.number(kLockAddress)}))
      use_of(hit).waits.add(elapsed(wait.mapped(), hit.event.time));
  });
}

Findings LockUse::findings(LockOrder order) const {
  Findings result{"locks",
                  Sheet({{"name", "Name"},
                         {"acquired", "Acquired"},
                         {"contended", "Contended"},
                         {"avg_wait", "Avg wait"},
                         {"wait_total", "Total wait"},
                         {"wait_max", "Max wait"},
                         {"wait_min", "Min wait"}}),
                  session().lost()};
  for (const auto* entry : ranked(uses_, [&](const Use& use) {
         return std::pair(rank(use.waits, order), use.acquired);
       })) {
    const Durations& waits = entry->second.waits;
    result.rows.add({entry->first, entry->second.acquired, waits.count,
                     Sheet::Duration{waits.mean()}, Sheet::Duration{waits.total},
                     Sheet::Duration{waits.most}, Sheet::Duration{waits.least}});
  }
  return result;
}

Findings LockUse::threads() const {
  Findings result{"threads", Sheet({{"tid", "Tid"}, {"comm", "Command"}}), session().lost()};
  for (const auto& [tid, comm] : threads_) result.rows.add({std::int64_t{tid}, *comm});
  return result;
}

Findings LockUse::locks() const {
  Findings result{"locks", Sheet({{"address", "Address"}, {"name", "Name"}}), session().lost()};
  for (const auto& [address, name] : names_)
    result.rows.add({fmt::format("{:#x}", address), *name});
  return result;
}

}  // namespace trace::analysis

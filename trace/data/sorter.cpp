#include "trace/data/sorter.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace trace::data {

bool Sorter::is_later(const Run& a, const Run& b) {
  return std::tie(a.time, a.serial) > std::tie(b.time, b.serial);
}

void Sorter::shelve(Run& run) {
  Run taken = std::exchange(run, {});
  if (taken.cursor == taken.end) return;
  heap_.push_back(std::move(taken));
  std::push_heap(heap_.begin(), heap_.end(), [](auto& a, auto& b) { return is_later(a, b); });
}

void Sorter::close_run() {
  latest_ = std::max(latest_, open_last_time_);
  shelve(open_);
  shelve(front_);
}

void Sorter::open_run(Block& block, const char* data, std::uint64_t time) {
  close_run();
  open_ = {time, serial_++, block.shared_from_this(), data, data};
}

void Sorter::release(std::uint64_t time) {
  close_run();
  released_ = time;
}

void Sorter::finish_round() {
  release(latest_at_last_round_);
  latest_at_last_round_ = latest_;
}

bool Sorter::choose_run() {
  shelve(front_);
  if (heap_.empty() || heap_.front().time > released_) return false;
  std::pop_heap(heap_.begin(), heap_.end(), [](auto& a, auto& b) { return is_later(a, b); });
  front_ = std::move(heap_.back());
  heap_.pop_back();
  front_until_ = released_;
  if (!heap_.empty()) {
    const Run& rival = heap_.front();
    const bool rival_wins_ties = rival.serial < front_.serial;
    front_until_ = std::min(released_, rival_wins_ties ? rival.time - 1 : rival.time);
  }
  return true;
}

}  // namespace trace::data

#include "trace/script/relay.h"

#include <system_error>
#include <utility>

namespace trace::script {

Relay::~Relay() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Relay::take_batch() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !is_busy_; });
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  batch_.clear();
  batch_gaps_.clear();
  batch_.swap(draft_);
  batch_gaps_.swap(gaps_);
}

void Relay::finish_batch() {
  const std::string_view text = batch_.view();
  std::size_t done = 0;
  for (const Gap& gap : batch_gaps_) {
    finished_.add(text.substr(done, gap.start - done));
    gap.format->print(text.substr(gap.start, gap.size), finished_);
    done = gap.start + gap.size;
    finished_.flush_if_full();
  }
  finished_.flush();
  base::write_all(finished_.fd(), text.substr(done), "the output");
}

void Relay::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return is_busy_ || is_ending_; });
    if (!is_busy_) return;
    lock.unlock();
    try {
      finish_batch();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    lock.lock();
    is_busy_ = false;
    changed_.notify_one();
  }
}

void Relay::pass() {
  take_batch();
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error&) {
    return finish_batch();  // A limit on tasks has been reached.
  }
  {
    const std::lock_guard lock(mutex_);
    is_busy_ = true;
  }
  changed_.notify_one();
}

void Relay::flush() {
  take_batch();
  finish_batch();
}

}  // namespace trace::script

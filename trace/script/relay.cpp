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

void Relay::wait_until_left(std::size_t batches) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return passed_ - done_ <= batches || failure_; });
  if (failure_) std::rethrow_exception(failure_);
}

/// The next batch of the ring must be free.
Relay::Batch& Relay::take_draft() {
  Batch& batch = batches_[passed_ % kBatches];
  batch.text.clear();
  batch.gaps.clear();
  batch.text.swap(draft_);
  batch.gaps.swap(gaps_);
  batch.text.room(format::kChunk);  // For put_padded().
  return batch;
}

void Relay::finish(const Batch& batch) {
  const std::string_view text = batch.text.view();
  std::size_t done = 0;
  for (const Gap& gap : batch.gaps) {
    const std::string_view before(text.data() + done, gap.start - done);
    char* at = finished_.room(before.size() + gap.type->name.room());
    finished_.commit(gap.type->name.put(format::put_padded(at, before)));
    gap.type->format->print({text.data() + gap.start, gap.size}, finished_);
    done = gap.start + gap.size;
    finished_.flush_if_full();
  }
  finished_.flush();
  base::write_all(finished_.fd(), text.substr(done), "the output");
}

void Relay::serve() try {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return done_ < passed_ || is_ending_; });
    if (done_ == passed_) return;
    const Batch& batch = batches_[done_ % kBatches];
    lock.unlock();
    finish(batch);
    lock.lock();
    ++done_;
    changed_.notify_one();
  }
} catch (const std::exception&) {
  const std::lock_guard lock(mutex_);
  failure_ = std::current_exception();
  changed_.notify_one();
}

void Relay::pass() {
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error&) {
    return flush();  // A limit on tasks has been reached.
  }
  wait_until_left(kBatches - 1);
  take_draft();
  {
    const std::lock_guard lock(mutex_);
    ++passed_;
  }
  changed_.notify_one();
}

void Relay::flush() {
  wait_until_left(0);
  finish(take_draft());
}

}  // namespace trace::script

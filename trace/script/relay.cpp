#include "trace/script/relay.h"

#include <algorithm>
#include <utility>

#include "base/second_thread.h"

namespace trace::script {

Relay::~Relay() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  changed_.notify_one();
}

/// Only a mapped piece of a file is sure to stay as it is.
bool Relay::hold(data::Block& block) {
  if (block.mapping.data() == nullptr) return false;
  const auto is_it = [&](const auto& held) { return held.get() == &block; };
  if (std::ranges::none_of(kept_.blocks, is_it)) {
    if (kept_.blocks.size() == kBatchBlocks) return false;
    kept_.blocks.push_back(block.shared_from_this());
  }
  last_held_ = &block;
  return true;
}

void Relay::wait_until_left(std::size_t batches) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return passed_ - done_ <= batches || failure_; });
  if (failure_) std::rethrow_exception(failure_);
  const std::size_t done = done_;
  lock.unlock();
  for (; cleared_ < done; ++cleared_) batches_[cleared_ % kBatches].kept = {};
}

/// The next batch of the ring must be free.
Relay::Batch& Relay::take_draft() {
  Batch& batch = batches_[passed_ % kBatches];
  batch.text.clear();
  batch.text.swap(draft_);
  batch.text.room(format::kChunk);  // For put_padded().
  // One copy takes many cache lines from the other CPU at once. Single stores would wait for each.
  batch.gaps = gaps_;
  gaps_.clear();
  batch.kept = std::exchange(kept_, {});
  last_held_ = nullptr;
  return batch;
}

/// The gaps and the payloads are still in the first thread's cache.
[[gnu::always_inline]] inline void Relay::prefetch_after(std::span<const Gap> gaps,
                                                         std::size_t index) {
  constexpr std::size_t kAhead = 16;
  if (index + 2 * kAhead >= gaps.size()) return;
  __builtin_prefetch(&gaps[index + 2 * kAhead]);
  const Gap& soon = gaps[index + kAhead];
  if (soon.payload == nullptr) return;
  __builtin_prefetch(soon.payload);
  __builtin_prefetch(soon.payload + soon.payload_size);
}

void Relay::finish(const Batch& batch) {
  const std::string_view text = batch.text.view();
  std::size_t done = 0;
  for (std::size_t index = 0; index < batch.gaps.size(); ++index) {
    prefetch_after(batch.gaps, index);
    const Gap& gap = batch.gaps[index];
    const std::string_view before(text.data() + done, gap.start - done);
    char* at = finished_.room(before.size() + gap.prefix->room());
    finished_.commit(gap.prefix->put(format::put_padded(at, before)));
    if (gap.type->has_time) times_.add(finished_, gap.time);
    finished_.add(gap.type->name);
    const bool is_copied = gap.payload == nullptr;
    const char* payload = is_copied ? text.data() + gap.start : gap.payload;
    gap.type->format->print({payload, gap.payload_size}, finished_);
    done = gap.start + (is_copied ? gap.payload_size : 0);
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
  if (!thread_.joinable()) thread_ = base::start_second_thread([this] { serve(); });
  if (!thread_.joinable()) return flush();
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

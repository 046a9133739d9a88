#pragma once
#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "trace/format/event_format.h"
#include "trace/format/output.h"
#include "trace/model/event.h"
#include "trace/script/time_column.h"

namespace trace::script {

/// Has a second thread finish and write a printer's text, while the first goes on reading.
///
/// The printer adds to its output as ever, but leaves a gap where a sample's thread, time, name and
/// fields belong. A full batch is handed over, and the thread copies its text and fills the gaps.
/// It takes the batches in turn, so the order is kept.
///
/// Between CPUs that share no cache, handing text over costs as much as printing it. So a gap is
/// described in a few words, and points into the recording where it can.
class Relay {
 public:
  /// `draft` must outlive this, and only this may flush it.
  Relay(format::Output& draft, bool with_nanoseconds)
      : draft_(draft), finished_(draft.fd()), times_(with_nanoseconds) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// What all events of a type share.
  struct Type {
    bool has_time = false;
    format::Snippet name;
    const format::EventFormat* format = nullptr;  // It must print alone.
  };

  /// `prefix` and `type` must stay as they are until the next flush; but see adopt().
  [[gnu::always_inline]] void add_event(const format::Snippet& prefix, std::uint64_t time,
                                        const Type& type, const model::Event& event) {
    const bool is_held = event.record.block == last_held_ || hold(*event.record.block);
    gaps_.push_back({static_cast<std::uint32_t>(draft_.size()),
                     static_cast<std::uint32_t>(event.raw.size()),
                     is_held ? event.raw.data() : nullptr, &prefix, time, &type});
    if (!is_held) draft_.add(event.raw);
  }

  /// Takes a prefix that its owner is done with, while gaps may still point to it.
  void adopt(std::unique_ptr<const format::Snippet> prefix) {
    kept_.prefixes.push_back(std::move(prefix));
  }

  // These two throw if some text could not be written.
  void pass_if_full() {
    if (gaps_.size() >= kBatchGaps || draft_.size() >= kBatchSize) pass();
  }
  void flush();

 private:
  static constexpr std::size_t kBatchSize = 256 << 10;
  static constexpr std::size_t kBatchGaps = 4096;
  /// Few samples may be selected, and a batch must not hold a whole file for them.
  static constexpr std::size_t kBatchBlocks = 4;
  /// Reading comes in bursts, and a thread takes long to wake, so it may run this far ahead.
  static constexpr std::size_t kBatches = 8;
  static constexpr std::size_t kCacheLine = 64;

  struct Gap {
    std::uint32_t start = 0;  // In the text.
    std::uint32_t payload_size = 0;
    const char* payload = nullptr;  // Null if a copy stands in the text, at `start`.
    const format::Snippet* prefix = nullptr;
    std::uint64_t time = 0;
    const Type* type = nullptr;
  };

  /// What the gaps of a batch, or of earlier ones, point to. Only the first thread touches it.
  struct Kept {
    std::vector<std::shared_ptr<data::Block>> blocks;
    std::vector<std::unique_ptr<const format::Snippet>> prefixes;
  };

  struct alignas(kCacheLine) Batch {
    format::Buffer text;
    std::vector<Gap> gaps;
    Kept kept;
  };

  bool hold(data::Block& block);
  void pass();
  void wait_until_left(std::size_t batches);
  Batch& take_draft();
  static void prefetch_after(std::span<const Gap> gaps, std::size_t index);
  void finish(const Batch& batch);
  void serve();

  // The batch in the making.
  format::Output& draft_;
  std::vector<Gap> gaps_;
  Kept kept_;
  const data::Block* last_held_ = nullptr;

  std::array<Batch, kBatches> batches_;  // A ring.

  // The second thread's, while it has a batch.
  alignas(kCacheLine) format::Output finished_;
  TimeColumn times_;

  alignas(kCacheLine) std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t passed_ = 0;  // How many batches, from the start.
  std::size_t done_ = 0;
  std::size_t cleared_ = 0;  // Of those that are done, and keep nothing any more.
  std::exception_ptr failure_;
  bool is_ending_ = false;
  std::jthread thread_;  // Started for the first full batch. Last, so that it is joined first.
};

}  // namespace trace::script

#pragma once
#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "trace/format/event_format.h"
#include "trace/format/output.h"

namespace trace::script {

/// Has a second thread finish and write a printer's text, while the first goes on reading.
///
/// The printer adds to its output as ever, but where an event's name and fields belong it
/// leaves only the payload. A full batch is handed over, and the thread copies it, printing each
/// event in its place. It takes the batches in turn, so the order is kept.
class Relay {
 public:
  /// `draft` must outlive this, and only this may flush it.
  explicit Relay(format::Output& draft) : draft_(draft), finished_(draft.fd()) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// What all events of a type share.
  struct Type {
    format::Snippet name;
    const format::EventFormat* format = nullptr;  // It must print alone.
  };

  /// `type` must stay as it is until the next flush.
  [[gnu::always_inline]] void add_event(const Type& type, std::string_view payload) {
    gaps_.push_back({static_cast<std::uint32_t>(draft_.size()),
                     static_cast<std::uint32_t>(payload.size()), &type});
    draft_.add(payload);
  }

  // These two throw if some text could not be written.
  void pass_if_full() {
    if (draft_.size() >= kBatchSize) pass();
  }
  void flush();

 private:
  static constexpr std::size_t kBatchSize = 256 << 10;
  /// Reading comes in bursts, and a thread takes long to wake, so it may run this far ahead.
  static constexpr std::size_t kBatches = 8;
  static constexpr std::size_t kCacheLine = 64;

  struct Gap {
    std::uint32_t start = 0;
    std::uint32_t size = 0;
    const Type* type = nullptr;
  };

  struct alignas(kCacheLine) Batch {
    format::Buffer text;
    std::vector<Gap> gaps;
  };

  void pass();
  void wait_until_left(std::size_t batches);
  Batch& take_draft();
  void finish(const Batch& batch);
  void serve();

  format::Output& draft_;
  std::vector<Gap> gaps_;

  std::array<Batch, kBatches> batches_;  // A ring.

  // The second thread's, while it has a batch.
  alignas(kCacheLine) format::Output finished_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t passed_ = 0;  // How many batches, from the start.
  std::size_t done_ = 0;
  std::exception_ptr failure_;
  bool is_ending_ = false;
  std::thread thread_;  // Started for the first full batch.
};

}  // namespace trace::script

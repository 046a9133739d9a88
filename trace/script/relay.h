#pragma once
#include <condition_variable>
#include <cstddef>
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
/// The printer adds to its output as ever, but where an event's fields belong it leaves their
/// payload. A full batch is handed over, and the thread copies it, printing each payload in its
/// place. There is one batch at a time, so the order is kept.
class Relay {
 public:
  /// `draft` must outlive this, and only this may flush it.
  explicit Relay(format::Output& draft) : draft_(draft), finished_(draft.fd()) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// `format` must print alone, and outlive this.
  [[gnu::always_inline]] void add_fields(const format::EventFormat& format,
                                         std::string_view payload) {
    gaps_.push_back({draft_.size(), payload.size(), &format});
    draft_.add(payload);
  }

  // These two throw if some text could not be written.
  void pass_if_full() {
    if (draft_.size() >= kBatchSize) pass();
  }
  void flush();

 private:
  static constexpr std::size_t kBatchSize = 512 << 10;  // Waking the thread is then a small part.
  static constexpr std::size_t kCacheLine = 64;

  struct Gap {
    std::size_t start = 0;
    std::size_t size = 0;
    const format::EventFormat* format = nullptr;
  };

  void pass();
  void take_batch();
  void finish_batch();
  void serve();

  format::Output& draft_;
  std::vector<Gap> gaps_;

  // The second thread's, while it is busy.
  alignas(kCacheLine) format::Buffer batch_;
  std::vector<Gap> batch_gaps_;
  format::Output finished_;
  std::exception_ptr failure_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_busy_ = false;
  bool is_ending_ = false;
  std::thread thread_;  // Started for the first full batch.
};

}  // namespace trace::script

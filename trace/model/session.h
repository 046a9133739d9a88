#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "trace/data/reader.h"
#include "trace/format/catalog.h"
#include "trace/model/event.h"
#include "trace/model/machine.h"
#include "trace/model/stacks.h"

namespace trace::model {

struct SessionOptions {
  SymbolSources symbols;
  format::Decoding decoding = format::Decoding::full;
  StackOptions stacks;
  bool knows_owners = false;  // Session::set_owner comes before each sample.
};

/// Turns records in time order into events for a consumer, and answers its questions about them.
///
/// Live, the caller fills the metadata (events, TRACING_DATA, OSRELEASE), and calls begin(), feed()
/// for each record that a data::Sorter releases, and end(). For a recording, replay() does all
/// that.
class Session {
 public:
  /// `metadata` must outlive the session.
  Session(const data::Metadata& metadata, const SessionOptions& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Makes types() from the metadata as it is now. Throws if a format is damaged.
  void learn_types();
  /// Learns the types and tells the consumer. feed() does it at the first sample if need be.
  void begin(Consumer& consumer);
  /// Has records of these types delivered as notices: COMM, FORK, EXIT, MMAP(2) or
  /// SWITCH(_CPU_WIDE).
  void deliver_also(std::initializer_list<perf_event_type> types) {
    noticed_.insert(noticed_.end(), types.begin(), types.end());
  }
  void set_owner(const Owner& owner) { event_.owner = owner; }
  [[nodiscard]] bool knows_owners() const { return knows_owners_; }
  /// A damaged record is skipped, and noted.
  void feed(const data::Record& record, Consumer& consumer);
  /// Delivers the losses that only the recorder's final count shows, and the end.
  void end(Consumer& consumer);

  [[nodiscard]] const data::Metadata& metadata() const { return metadata_; }
  /// Complete once Consumer::begin is called.
  [[nodiscard]] const std::deque<EventType>& types() const { return types_; }
  [[nodiscard]] Machine& machine() { return machine_; }

  /// Where the sample was taken.
  [[nodiscard]] Frame frame_of(const Event& event) {
    Frame frame = machine_.locate(*event.thread->space, event.record.cpu_mode(), event.ip);
    frame.is_return_address = event.type->is_return;
    return frame;
  }
  /// Makes addresses in fields mean those of this event's process, for one that is printed late.
  void recall(const Event& event) { event_.thread = event.thread; }
  /// Valid until the next call.
  [[nodiscard]] const Stack& stack_of(const Event& event) { return stacks_.of(event); }

  [[nodiscard]] const std::vector<ThreadCount>& thread_counts() const { return thread_counts_; }

  /// A warning that is no damage, such as a condition that is valid but hardly meant.
  void note_doubt(base::Diagnostic doubt) { doubts_.push_back(std::move(doubt)); }
  [[nodiscard]] const std::vector<base::Diagnostic>& doubts() const { return doubts_; }
  void note_damage(const base::Error& error);
  /// The first that was met. Report it after the results.
  [[nodiscard]] const std::optional<base::Error>& damage() const { return damage_; }
  [[nodiscard]] std::uint64_t lost() const { return std::max(lost_in_rings_, lost_samples_); }
  /// Doubts, losses, missing symbols and whatever else makes the results incomplete.
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const;

 private:
  void feed_sample(const data::Record& record, Consumer& consumer);
  void feed_other(const data::Record& record, Consumer& consumer);
  void feed_counters(Consumer& consumer);
  std::optional<Loss> absorb(const data::Record& record);
  std::optional<Notice> notice_of(const data::Record& record);

  const data::Metadata& metadata_;
  bool knows_owners_;
  Machine machine_;
  Stacks stacks_;
  format::Catalog catalog_;
  std::deque<EventType> types_;
  std::vector<const EventType*> by_index_;
  std::vector<std::uint32_t> noticed_;
  bool has_begun_ = false;
  Event event_;
  /// By thread, which is -1 for events that are not inherited, and then by id.
  std::unordered_map<std::int32_t, std::unordered_map<std::uint64_t, std::uint64_t>> last_counts_;
  std::vector<ThreadCount> thread_counts_;
  std::uint64_t lost_in_rings_ = 0;
  std::uint64_t lost_samples_ = 0;
  std::uint64_t strays_ = 0;
  std::vector<base::Diagnostic> doubts_;
  std::optional<base::Error> damage_;
  bool has_aux_trace_ = false;
};

[[nodiscard]] base::Diagnostic loss_warning(std::uint64_t count);

/// Is told now and then which share of a recording has been read.
using Progress = std::function<void(double)>;

/// Feeds all of a recording through `session`, which must be on the reader's metadata. Damage is
/// left in the session, after the consumer has had all that was readable.
void replay(data::Reader& reader, Session& session, Consumer& consumer,
            const Progress& progress = {});

}  // namespace trace::model

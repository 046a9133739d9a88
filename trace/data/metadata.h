#pragma once
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/data/file_layout.h"
#include "trace/data/record.h"
#include "trace/data/sample.h"

namespace trace::data {

/// One event that was recorded.
struct EventAttr {
  perf_event_attr attr{};  // In this machine's byte order, cut or zero-filled to our size.
  std::vector<std::uint64_t> ids;
  std::string name;  // Empty if the recording does not say.
  SampleLayout layout;
  std::size_t index = 0;  // In Metadata::events().

  [[nodiscard]] bool samples(std::uint64_t bits) const { return (attr.sample_type & bits) != 0; }
  /// Whether it only carries COMM, MMAP and the like.
  [[nodiscard]] bool is_dummy() const {
    return attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY;
  }
};

struct BuildId {
  std::string path;
  std::string id;  // Raw bytes.
  std::int32_t pid = -1;
  unsigned cpu_mode = 0;  // PERF_RECORD_MISC_KERNEL and so on.
};

/// All that is needed to decode a stream of records. A file's header fills it at once; a pipe's
/// records fill it as they arrive; a live session fills it by hand. Events are never removed or
/// moved.
class Metadata {
 public:
  /// `name` is the source's, for messages.
  explicit Metadata(std::string name, std::endian order = std::endian::native)
      : name_(std::move(name)), order_(order) {}

  /// Ignores an event whose ids are already known.
  void add_event(const perf_event_attr& attr, std::vector<std::uint64_t> ids,
                 std::string name = {});
  /// `origin` is where `bytes` lie in the source. Throws if event names or build-ids are damaged.
  void set_feature(std::uint32_t number, std::string bytes, std::uint64_t origin = 0);
  /// Learns from ATTR, EVENT_UPDATE and BUILD_ID; ignores other records.
  void absorb(const Record& record);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::endian order() const { return order_; }
  [[nodiscard]] const std::deque<EventAttr>& events() const { return events_; }
  [[nodiscard]] const std::vector<BuildId>& build_ids() const { return build_ids_; }

  /// The numbers of the features present, ascending.
  [[nodiscard]] std::vector<std::uint32_t> features() const;
  /// A feature's bytes, valid until that feature is set again.
  [[nodiscard]] std::optional<base::ByteReader> feature(std::uint32_t number) const;
  /// A feature that is one string, such as kFeatureArch; empty if it is absent.
  [[nodiscard]] std::string_view text(std::uint32_t number) const;

  /// Null for an unknown id.
  [[nodiscard]] const EventAttr* find(std::uint64_t id) const;
  /// The event that a kernel record belongs to; null if it names none that is known.
  [[nodiscard]] const EventAttr* event_of(const Record& record) const {
    return sole_event_ != nullptr ? sole_event_ : look_up_event(record);
  }
  /// 0 for a record without a time.
  [[nodiscard, gnu::always_inline]] std::uint64_t time_of(const Record& record) const {
    if (record.type == PERF_RECORD_SAMPLE && sample_time_ != 0 && record.size >= sample_time_ + 8) {
      return base::load<std::uint64_t>(record.data + sample_time_, order_);
    }
    return look_up_time(*record.block, record.data);
  }

 private:
  struct Stored {
    std::string bytes;
    std::uint64_t origin = 0;
  };

  [[nodiscard]] std::uint64_t look_up_time(Block& block, const char* data) const;
  [[nodiscard]] const EventAttr* look_up_event(const Record& record) const;
  void name_events(base::ByteReader in);

  std::string name_;
  std::endian order_;
  std::deque<EventAttr> events_;
  std::unordered_map<std::uint64_t, EventAttr*> by_id_;
  /// Ids are mostly consecutive, so most have the place of their low bits to themselves.
  std::array<std::pair<std::uint64_t, const EventAttr*>, 1024> by_low_bits_{};
  const EventAttr* sole_event_ = nullptr;  // Set while there is just one.
  int sample_time_ = 0;                    // The time's offset, if all events agree on it.
  std::map<std::uint32_t, Stored> features_;
  std::vector<BuildId> build_ids_;
};

/// Reads a perf_event_attr of any age and byte order that fills all of `in`.
[[nodiscard]] perf_event_attr read_attr(base::ByteReader in);

/// Reads a string as features store them.
[[nodiscard]] std::string_view read_string(base::ByteReader& in);

}  // namespace trace::data

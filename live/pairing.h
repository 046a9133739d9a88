#pragma once
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schema/value.h"
#include "trace/data/sample.h"
#include "trace/format/field.h"
#include "trace/record/plan.h"
#include "trace/summary/gaps.h"
#include "trace/summary/pending.h"

namespace live {

/// Joins what a probe recorded at a function's entry to the samples of another probe in the same
/// call, usually its return. What comes out is one event with the fields of both, so that printers,
/// filters and recordings need know nothing of pairs.
///
/// A call is known by its thread and its stack pointer, which recursion, interrupts and migration
/// cannot confuse. Only loss can, so a sample with a gap since its entry stays unpaired: the
/// entry's values are faults, and it has no duration.
class Pairing {
 public:
  /// `gaps` must outlive this.
  explicit Pairing(const trace::summary::Gaps& gaps) : gaps_(gaps) {}

  /// Hides the plan's event `entry`, which must come before `later`, and gives `later` the joined
  /// format with these values.
  void add(trace::record::Plan& plan, std::size_t entry, std::size_t later,
           std::vector<schema::Value> values);
  /// `ids` are those of each event of the plan, once it is open.
  void learn_ids(const std::vector<std::vector<std::uint64_t>>& ids);
  [[nodiscard]] bool empty() const { return pairs_.empty(); }

  /// Takes samples in time order. Returns nothing for an entry, and otherwise the sample to pass
  /// on, which is valid until the next call.
  std::optional<trace::data::Record> pass(const trace::data::Record& sample);

 private:
  struct Side {
    std::size_t event = 0;
    perf_event_attr attr{};
    trace::data::SampleLayout layout;
    std::vector<trace::format::Field> fields;
    trace::format::Field frame, bias;
    std::uint32_t fixed_size = 0;  // A multiple of 8.
  };
  struct Pair {
    Side entry, later;
    bool is_return = false;
  };
  struct Call {
    std::uint64_t frame = 0;
    std::uint64_t thread = 0;
    const Pair* pair = nullptr;

    bool operator==(const Call&) const = default;
  };
  struct CallHash {
    std::size_t operator()(const Call& call) const;
  };
  struct Entry {
    std::uint64_t time = 0;
    std::string payload;
  };

  [[nodiscard]] static Side describe(const trace::record::Plan& plan, std::size_t index);
  trace::data::Record join(const trace::data::Record& sample, const Pair& pair, const Entry* entry);

  const trace::summary::Gaps& gaps_;
  std::deque<Pair> pairs_;
  std::unordered_map<std::uint64_t, std::pair<const Pair*, const Side*>> by_id_;
  trace::summary::Pending<Call, Entry, CallHash> entries_{1 << 16};
  trace::data::Sample sample_;
  trace::data::Block joined_;
};

}  // namespace live

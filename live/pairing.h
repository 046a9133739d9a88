#pragma once
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "live/probe_parts.h"
#include "trace/data/sample.h"
#include "trace/format/field.h"
#include "trace/record/plan.h"
#include "trace/summary/calls.h"

namespace live {

/// Joins the samples of a source's parts: what was recorded at a function's entry, and then at its
/// return or at a line. What comes out is one event with the fields of all, so that printers,
/// filters and recordings need know nothing of parts.
///
/// A call is known by its stack pointer, which recursion, interrupts and migration cannot confuse.
/// Only loss can, so a sample with a gap since its entry stays unpaired: the entry's values are
/// faults, and it has no duration.
class Pairing {
 public:
  /// `gaps` must outlive this.
  explicit Pairing(const trace::summary::Gaps& gaps) : gaps_(gaps) {}

  /// `events` are the indexes in the plan of the source's parts. Hides all but the last, and gives
  /// that the joined format.
  void add(trace::record::Plan& plan, const std::vector<std::size_t>& events, const Source& source);
  /// `ids` are those of each event of the plan, once it is open.
  void learn_ids(const std::vector<std::vector<std::uint64_t>>& ids);
  [[nodiscard]] bool empty() const { return groups_.empty(); }

  /// Takes samples in time order. Returns the one to pass on, if any, which is valid until the next
  /// call.
  std::optional<trace::data::Record> pass(const trace::data::Record& sample);

  /// The source's calls in a program that were seen to begin and not to return.
  [[nodiscard]] std::uint64_t unreturned(const Source& source) const;

 private:
  struct Side {
    std::size_t event = 0;
    bool is_entry = false;
    perf_event_attr attr{};
    trace::data::SampleLayout layout;
    std::vector<trace::format::Field> fields;
    trace::format::Field call;
    std::uint32_t fixed_size = 0;  // A multiple of 8.
    std::uint32_t place = 0;       // Of its fixed fields in the joined payload.
  };
  /// What the last part records at a function's own exit.
  struct ExitFields {
    trace::format::Field caller, depth, is_shared;
  };
  struct Group {
    const Source* source = nullptr;
    std::vector<Side> sides;
    std::size_t entry_sides = 0;  // They come first.
    bool is_return = false;
    bool in_program = false;
    std::optional<ExitFields> exit;
    std::uint32_t entry_time_place = 0;
    std::uint32_t fixed_size = 0;
    std::uint64_t unreturned = 0;
  };
  struct Call {
    std::uint64_t frame = 0;
    std::uint64_t process = 0;
    const Group* group = nullptr;

    bool operator==(const Call&) const = default;
  };
  struct CallHash {
    std::size_t operator()(const Call& call) const;
  };
  /// A part's sample.
  struct Held {
    std::uint64_t time = 0;  // 0 if there is none.
    std::string payload;
    std::string stack;  // Of an entry, where the kernel cannot give its return one.
  };
  /// The samples of one hit of the entry, or of the other place, in the order of their sides.
  using Hit = std::vector<Held>;

  [[nodiscard]] static std::string joined_format(const Group& group, const Source& source,
                                                 std::string_view last_format);
  [[nodiscard]] Call call_of(const Group& group, const Side& side) const;
  [[nodiscard]] Hit* gather(const Call& call, std::size_t side);
  std::optional<trace::data::Record> pass_event(const trace::data::Record& sample, Group& group,
                                                const Call& call, const Hit& hit);
  trace::data::Record join(const trace::data::Record& sample, const Group& group, const Hit* entry,
                           const Hit& hit);
  std::optional<trace::data::Record> pass_early_exit(const Call& call);
  void leave_function(const ExitFields& exit, std::string_view payload, std::size_t start);

  const trace::summary::Gaps& gaps_;
  std::deque<Group> groups_;
  std::unordered_map<std::uint64_t, std::pair<Group*, std::size_t>> by_id_;
  std::unordered_map<const Group*, std::uint64_t> shown_ids_;
  trace::summary::Calls<Call, Hit, CallHash> calls_{gaps_, {.keys = 1 << 16, .depth = 1}};
  // Hits of which only some parts have come.
  trace::summary::Pending<Call, Hit, CallHash> partial_entries_{1 << 10};
  trace::summary::Pending<Call, Hit, CallHash> partial_events_{1 << 10};
  Hit whole_;
  trace::summary::Pending<Call, std::string, CallHash> early_exits_{1 << 10};
  trace::data::Block replayed_;
  trace::data::Sample sample_;
  trace::data::Block joined_;
};

}  // namespace live

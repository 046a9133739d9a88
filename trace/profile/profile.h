#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/format/sheet.h"
#include "trace/model/machine.h"
#include "trace/profile/interner.h"

namespace trace::profile {

struct Weight {
  std::uint64_t period = 0;
  std::uint64_t samples = 0;

  Weight& operator+=(const Weight& other) {
    period += other.period;
    samples += other.samples;
    return *this;
  }
};

/// A row's value for a key. Its text is as the recording has it, so escape it before showing it.
using Cell = format::Sheet::Spelt;

/// All that tells samples apart, other than their stacks.
struct Origin {
  const std::string* comm = nullptr;
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  std::int32_t cpu = -1;
  Id fields = 0;  // The values of the fields that were asked for; see Profile::fields.

  bool operator==(const Origin&) const = default;
};

/// The samples of one origin and one stack.
struct Bucket {
  Id origin = 0;
  Id chain = 0;
  Weight weight;
  /// The chain is only a callee and its caller. The samples are also counted in other buckets.
  bool is_arc = false;
};

/// Samples summed up. It grows with the distinct stacks of each thread, not with the samples.
class Profile {
 public:
  struct Event {
    std::string name;
    Weight total;
    std::vector<Bucket> buckets;
    bool has_stacks = false;
    bool has_arcs = false;
    std::unordered_map<std::uint64_t, Id> bucket_ids;
  };

  /// `machine` holds the images and the names, and must outlive this.
  explicit Profile(model::Machine& machine) : machine_(machine) {}

  Id add_place(const model::Frame& frame);
  /// Of places, innermost first. The first is where the sample was taken.
  Id add_chain(std::span<const Id> places);
  Id add_origin(const Origin& origin);
  /// `identity` tells one set of values from another. `make_cells` is called only for a new one.
  Id add_fields(std::string_view identity, const auto& make_cells) {
    const auto [id, is_new] = field_ids_.add(identity);
    if (is_new) fields_.push_back(make_cells());
    return id;
  }
  void add(Event& event, Bucket bucket);

  [[nodiscard]] model::Machine& machine() const { return machine_; }
  [[nodiscard]] const std::vector<model::Frame>& places() const { return places_; }
  [[nodiscard]] const std::vector<Origin>& origins() const { return origins_; }
  [[nodiscard]] std::span<const Id> chain(Id id) const {
    const std::string& bytes = chains_[id];
    return {reinterpret_cast<const Id*>(bytes.data()), bytes.size() / sizeof(Id)};
  }
  [[nodiscard]] const std::vector<Cell>& fields(Id id) const { return fields_.at(id); }
  /// The last name that a thread was seen with.
  [[nodiscard]] const std::string& comm_of(std::int32_t tid) const { return *comms_.at(tid); }

  [[nodiscard]] std::vector<const Event*> sampled_events() const;

  std::vector<Event> events;
  std::uint64_t lost = 0;

 private:
  model::Machine& machine_;
  Interner place_ids_;
  std::vector<model::Frame> places_;
  Interner chains_;
  Interner origin_ids_;
  std::vector<Origin> origins_;
  Interner field_ids_;
  std::vector<std::vector<Cell>> fields_;
  std::unordered_map<std::int32_t, const std::string*> comms_;
};

}  // namespace trace::profile

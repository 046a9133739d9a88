#include "trace/profile/profile.h"

namespace trace::profile {

Id Profile::add_place(const model::Frame& frame) {
  struct Identity {
    const model::Image* image;
    const model::Symbol* symbol;
    std::uint64_t address;
    std::uint32_t cpu_mode;
    std::uint16_t is_return_address;
    std::uint16_t line_index;
  };
  const auto [id, is_new] =
      place_ids_.add_object(Identity{frame.image, frame.symbol, frame.address, frame.cpu_mode,
                                     frame.is_return_address, frame.line_index});
  if (is_new) places_.push_back(frame);
  return id;
}

Id Profile::add_chain(std::span<const Id> places) {
  return chains_.add({reinterpret_cast<const char*>(places.data()), places.size_bytes()}).id;
}

Id Profile::add_origin(const Origin& origin) {
  const auto [id, is_new] = origin_ids_.add_object(origin);
  if (!is_new) return id;
  origins_.push_back(origin);
  comms_[origin.tid] = origin.comm;
  const model::Thread& first = machine_.thread(origin.pid, origin.pid);
  comms_.try_emplace(origin.pid, first.is_named ? first.comm : origin.comm);
  return id;
}

void Profile::add(Event& event, Bucket bucket) {
  const std::uint64_t key = pair_of(2 * bucket.origin + (bucket.is_arc ? 1 : 0), bucket.chain);
  const auto [entry, is_new] = event.bucket_ids.try_emplace(key, event.buckets.size());
  if (is_new) {
    event.buckets.push_back(bucket);
  } else {
    event.buckets[entry->second].weight += bucket.weight;
  }
  if (!bucket.is_arc) event.total += bucket.weight;
}

std::vector<const Profile::Event*> Profile::sampled_events() const {
  std::vector<const Event*> sampled;
  for (const Event& event : events) {
    if (event.total.samples > 0) sampled.push_back(&event);
  }
  return sampled;
}

}  // namespace trace::profile

#pragma once
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "trace/data/sample.h"
#include "trace/model/machine.h"

namespace trace::model {

/// Follows a copy of a user stack by the images' call frame information, on x86-64 and arm64.
class Unwinder {
 public:
  /// `machine` must outlive this.
  explicit Unwinder(Machine& machine) : machine_(machine) {}

  /// Appends the sampled address, and then return addresses for as long as they are certain.
  void unwind(const AddressSpace& space, const data::SampleDetails& sample,
              std::vector<std::uint64_t>& chain);

 private:
  class Rules;

  Machine& machine_;
  std::unordered_map<const Image*, std::shared_ptr<Rules>> rules_;
};

}  // namespace trace::model

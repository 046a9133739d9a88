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

  /// Mends a chain that was made by following frame pointers, whose user part starts at `first`.
  /// While a function has no frame, as at its entry, the frame pointer is still its caller's, and
  /// so that caller is skipped. The sample must have the top of the user stack on x86-64, and the
  /// link register on arm64.
  void add_skipped_caller(const AddressSpace& space, const data::SampleDetails& sample,
                          std::vector<std::uint64_t>& chain, std::size_t first);

 private:
  struct Rule;
  class Rules;
  /// What was found for an address in a space of some version. No space has code in version 0.
  struct Recent {
    std::uint64_t version = 0;
    std::uint64_t ip = 0;
    Rule* rule = nullptr;
  };

  /// Null if no file with call frame information for this architecture is mapped at `ip`.
  Rule* rule_at(const AddressSpace& space, std::uint64_t ip);
  Rule* look_up(const AddressSpace& space, std::uint64_t ip);

  Machine& machine_;
  std::unordered_map<const Image*, std::shared_ptr<Rules>> rules_;
  std::vector<Recent> recent_;
};

}  // namespace trace::model

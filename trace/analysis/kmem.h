#pragma once
#include <cstdint>
#include <unordered_map>

#include "trace/analysis/analysis.h"

namespace trace::analysis {

/// The slab allocator's allocations, and what became of them.
class SlabUse final : public Analysis {
 public:
  struct Options {
    bool by_caller = true;
    bool by_address = false;
    bool live = false;  // Only what was never freed.
    enum class Order : std::uint8_t { bytes, hit, frag, pingpong } order = Order::bytes;
    std::size_t lines = SIZE_MAX;
  };

  /// `session` must outlive this.
  SlabUse(model::Session& session, Options options)
      : Analysis(session, "'ktrace kmem record'"), options_(options) {}

  void begin() override;
  [[nodiscard]] Findings findings() const;

 private:
  struct Sum {
    std::uint64_t count = 0;
    std::uint64_t requested = 0;
    std::uint64_t allocated = 0;
    std::uint64_t cross_cpu_frees = 0;

    void add(const Sum& other);
    [[nodiscard]] double fragmentation() const;
  };
  struct Allocation {
    std::uint64_t caller = 0;
    Sum sum;
    std::int32_t cpu = 0;
  };

  using Sums = std::unordered_map<std::uint64_t, Sum>;

  [[nodiscard]] format::Sheet sheet(bool by_address) const;
  void allocate(const Hit& hit);
  void release(const Hit& hit);

  Options options_;
  std::unordered_map<std::uint64_t, Allocation> live_;  // By address.
  Sums by_caller_;
  Sums by_address_;  // Only if it is asked for.
  std::uint64_t freed_ = 0;
};

}  // namespace trace::analysis

#include "trace/analysis/kmem.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace trace::analysis {
namespace {

using format::Sheet;

/// What kmalloc returns for a size of 0. It and NULL are no allocations.
constexpr std::uint64_t kZeroSizePointer = 16;

/// The fields that are asked of an allocation; a free has only the first.
enum SlabField : std::size_t { kPointer, kCallSite, kBytesAsked, kBytesGiven };

}  // namespace

void SlabUse::Sum::add(const Sum& other) {
  count += other.count;
  requested += other.requested;
  allocated += other.allocated;
  cross_cpu_frees += other.cross_cpu_frees;
}

double SlabUse::Sum::fragmentation() const {
  if (allocated == 0) return 0;
  return 100 - 100 * static_cast<double>(requested) / static_cast<double>(allocated);
}

void SlabUse::begin() {
  bool has_allocations = false;
  for (const char* event : {"kmem:kmalloc", "kmem:kmem_cache_alloc", "kmem:kmalloc_node",
                            "kmem:kmem_cache_alloc_node"}) {
    has_allocations |= follow(event, {"ptr", "call_site", "bytes_req", "bytes_alloc"},
                              [this](const Hit& hit) { allocate(hit); });
  }
  require(has_allocations, "kmem:kmalloc or kmem:kmem_cache_alloc events");
  bool has_frees = false;
  for (const char* event : {"kmem:kfree", "kmem:kmem_cache_free"}) {
    has_frees |= follow(event, {"ptr"}, [this](const Hit& hit) { release(hit); });
  }
  require(has_frees || !options_.live, "kmem:kfree or kmem:kmem_cache_free events");
}

void SlabUse::allocate(const Hit& hit) {
  const std::uint64_t address = hit.number(kPointer);
  if (address <= kZeroSizePointer) return;
  const Sum sum{
      .count = 1, .requested = hit.number(kBytesAsked), .allocated = hit.number(kBytesGiven)};
  const Allocation allocation{hit.number(kCallSite), sum, hit.event.cpu};
  // An address that is given out again was freed unseen, as by kfree_rcu or in bulk.
  Allocation& slot = live_[address];
  freed_ += slot.sum.allocated;
  slot = allocation;
  by_caller_[allocation.caller].add(allocation.sum);
  if (options_.by_address) by_address_[address].add(allocation.sum);
}

void SlabUse::release(const Hit& hit) {
  const auto entry = live_.extract(hit.number(kPointer));
  if (!entry) return;
  freed_ += entry.mapped().sum.allocated;
  if (entry.mapped().cpu == hit.event.cpu) return;
  ++by_caller_[entry.mapped().caller].cross_cpu_frees;
  if (options_.by_address) ++by_address_[entry.key()].cross_cpu_frees;
}

Sheet SlabUse::sheet(bool by_address) const {
  Sums unfreed;
  for (const auto& [address, allocation] : live_) {
    unfreed[by_address ? address : allocation.caller].add(allocation.sum);
  }
  const Sums& all = by_address ? by_address_ : by_caller_;
  const Sums& chosen = options_.live ? unfreed : all;
  const auto rank = [&](const Sum& sum) {
    using Order = Options::Order;
    if (options_.order == Order::frag) return sum.fragmentation();
    if (options_.order == Order::hit) return static_cast<double>(sum.count);
    if (options_.order == Order::pingpong) return static_cast<double>(sum.cross_cpu_frees);
    return static_cast<double>(sum.allocated);
  };
  // The greatest first, and of equals the lowest address.
  std::vector<std::pair<std::uint64_t, Sum>> rows(chosen.begin(), chosen.end());
  std::ranges::sort(rows, [&](const auto& a, const auto& b) {
    return std::tuple(rank(a.second), a.second.allocated, b.first) >
           std::tuple(rank(b.second), b.second.allocated, a.first);
  });
  rows.resize(std::min(rows.size(), options_.lines));
  Sheet result(
      {by_address ? Sheet::Column{"address", "Address"} : Sheet::Column{"caller", "Caller"},
       {"allocated", "Bytes given"},
       {"requested", "Bytes asked"},
       {"count", "Count"},
       {"cross_cpu_frees", "Freed elsewhere"},
       {"fragmentation", "Fragmentation"}});
  for (const auto& [key, sum] : rows) {
    result.add({by_address ? fmt::format("{:#x}", key) : kernel_place(key), sum.allocated,
                sum.requested, sum.count, sum.cross_cpu_frees,
                Sheet::Percent{sum.fragmentation()}});
  }
  return result;
}

Findings SlabUse::findings() const {
  Findings result{options_.by_caller ? "callers" : "addresses", sheet(!options_.by_caller),
                  session().lost()};
  if (options_.by_caller && options_.by_address) result.more.emplace_back("addresses", sheet(true));
  Sum all;
  for (const auto& [caller, sum] : by_caller_) all.add(sum);
  result.add_total({"count", "Allocations"}, all.count);
  result.add_total({"requested", "Bytes asked"}, all.requested);
  result.add_total({"allocated", "Bytes given"}, all.allocated);
  result.add_total({"freed", "Bytes freed"}, freed_);
  result.add_total({"live", "Bytes never freed"}, all.allocated - freed_);
  result.add_total({"fragmentation", "Fragmentation"}, Sheet::Percent{all.fragmentation()});
  result.add_total({"cross_cpu_frees", "Freed on another CPU"}, all.cross_cpu_frees);
  return result;
}

}  // namespace trace::analysis

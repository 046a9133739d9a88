#include "trace/script/data_source.h"

#include <fmt/ranges.h>
#include <linux/perf_event.h>

#include <array>
#include <vector>

namespace trace::script {
namespace {

using Names = std::vector<std::string>;

/// The names of the bits that are set, from the lowest up. A null name stands for no bit.
Names names_of(std::uint64_t bits, std::initializer_list<const char*> names) {
  Names result;
  for (const char* name : names) {
    if ((bits & 1) != 0 && name != nullptr) result.emplace_back(name);
    bits >>= 1;
  }
  return result;
}

std::string either(const Names& names) {
  return names.empty() ? "N/A" : fmt::format("{}", fmt::join(names, " or "));
}

std::string first_or_no(const Names& names) {
  return names.empty() ? "No" : names.front();
}

std::string outcome(std::uint64_t bits) {
  return fmt::format("{}", fmt::join(names_of(bits, {nullptr, " hit", " miss"}), ""));
}

std::string level(const perf_mem_data_src& source) {
  static constexpr auto kFarLevels =
      std::to_array({"CXL", "I/O", "Any cache", "LFB/MAB", "RAM", "PMEM", "N/A"});
  static constexpr auto kHops = std::to_array(
      {"", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", ""});
  Names levels = names_of(
      source.mem_hops != 0 ? 0 : source.mem_lvl,
      {"N/A", nullptr, nullptr, "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
       "Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached"});
  if (const unsigned number = source.mem_lvl_num; number != 0) {
    constexpr unsigned kFirstFar = 9;  // Lower numbers are those of caches.
    levels.push_back(number >= kFirstFar ? kFarLevels.at(number - kFirstFar)
                                         : fmt::format("L{}", number));
  }
  return fmt::format("{}{}{}{}", source.mem_remote != 0 ? "Remote " : "", kHops.at(source.mem_hops),
                     either(levels), outcome(source.mem_lvl));
}

}  // namespace

std::string describe_data_source(std::uint64_t bits) {
  const perf_mem_data_src source{.val = bits};
  constexpr unsigned kSnoopBits = 5;  // mem_snoopx goes on where these end.
  const std::string operation =
      first_or_no(names_of(source.mem_op, {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"}));
  const std::string snoop = either(names_of(source.mem_snoop | source.mem_snoopx << kSnoopBits,
                                            {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"}));
  const std::string tlb =
      either(names_of(source.mem_dtlb, {"N/A", nullptr, nullptr, "L1", "L2", "Walker", "Fault"})) +
      outcome(source.mem_dtlb);
  const std::string locked = first_or_no(names_of(source.mem_lock, {"N/A", "Yes"}));
  Names blocked = names_of(source.mem_blk, {nullptr, " Data", " Addr"});
  if (source.mem_blk == 0 || (source.mem_blk & PERF_MEM_BLK_NA) != 0) blocked = {" N/A"};
  return fmt::format("|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}", operation, level(source), snoop,
                     tlb, locked, fmt::join(blocked, ""));
}

}  // namespace trace::script

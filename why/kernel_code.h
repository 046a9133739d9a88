#pragma once
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "probe/target/targets.h"
#include "why/functions.h"

namespace why {

/// The code of the running kernel and its modules: from the addresses at which it runs to those of
/// its files, and back.
class KernelCode {
 public:
  /// A function as the running kernel lists it. It lives as long as the KernelCode.
  struct Symbol {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::string_view name;
    std::string_view module;  // Empty for the kernel's own.
  };
  /// The same in the terms of its file.
  struct Home {
    probe::Target* target = nullptr;
    std::uint64_t address = 0;
  };

  /// Throws if the kernel hides its addresses. `targets` must outlive this.
  explicit KernelCode(probe::Targets& targets);

  [[nodiscard]] probe::Target& kernel() const { return kernel_; }
  /// Learns of the modules that have been loaded since the last time, and returns their names.
  std::vector<std::string> refresh();

  /// Null if `address` is in no function.
  [[nodiscard]] const Symbol* symbol_at(std::uint64_t address) const;
  /// The same, but for a part such as "foo.cold" it is "foo".
  [[nodiscard]] const Symbol* function_at(std::uint64_t address);
  /// That of `module` if it has one, and otherwise any. Null if there is none.
  [[nodiscard]] const Symbol* named(std::string_view name, std::string_view module = "");
  [[nodiscard]] std::optional<Home> home_of(const Symbol& symbol);
  /// Where an address of a file runs.
  [[nodiscard]] std::optional<std::uint64_t> running(const probe::Target& target,
                                                     std::uint64_t address);
  /// The function that a direct call or jump of `function` leads to, or null.
  [[nodiscard]] const Symbol* callee_of(const FollowedFunction& function, const Node& node);
  /// What the function returns, by its debuginfo or else by BTF.
  [[nodiscard]] std::optional<ResultType> result_of(const Symbol& symbol);

  /// Whether one probe can be put on all functions at once, which takes kprobe_multi.
  [[nodiscard]] static bool can_sweep();
  /// The ftrace site of each function that such a probe may be put on, by the function's address.
  [[nodiscard]] const std::map<std::uint64_t, std::uint64_t>& sweepable();
  /// Whether a function is left without a probe at its return whatever the kernel allows, because
  /// probes themselves depend on its kind, or because it only takes or gives a lock.
  [[nodiscard]] static bool is_spared(std::string_view name);

 private:
  probe::Targets& targets_;
  probe::Target& kernel_;
  std::string modules_;                  // As the kernel listed them at the last refresh.
  std::deque<elf::Kallsyms> listings_;   // Earlier symbols still point into the earlier ones.
  std::deque<std::vector<Symbol>> all_;  // The last is current. Each ascends.
  std::unordered_multimap<std::string_view, const Symbol*> by_name_;
  std::uint64_t slide_ = 0;
  std::optional<std::map<std::uint64_t, std::uint64_t>> sweepable_;
};

}  // namespace why

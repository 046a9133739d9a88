#pragma once
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "probe/target/target.h"
#include "trace/model/symbols.h"
#include "why/code.h"
#include "why/verdict.h"

namespace why {

/// A function whose calls are followed.
struct FollowedFunction {
  std::string name;
  std::uint64_t address = 0;
  dwarf::Die die;
  Code code;
  bool is_root = false;
  unsigned result_size = 0;
  bool returns_pointer = false;
  bool is_in_program = false;
  unsigned depth = 0;

  /// The failure that a value of the result register means, if any.
  [[nodiscard]] std::optional<Failure> failure(std::uint64_t result) const;
};

/// The function that was asked about, in all its copies, and the callees that can hand it an error.
class Functions {
 public:
  /// `target` must have code and debuginfo, and outlive this.
  explicit Functions(probe::Target& target);

  /// Throws if the function at `address` cannot return an error.
  void add_root(std::uint64_t address);
  /// For one that is reached only through a pointer.
  void add_callee(std::uint64_t address, unsigned depth);
  /// Adds callees down to `depth`, and any parts that the compiler split off. It stops early once
  /// there are over `max_probes`.
  void descend(unsigned depth, std::size_t max_probes);

  [[nodiscard]] std::deque<FollowedFunction>& all() { return functions_; }
  [[nodiscard]] const std::deque<FollowedFunction>& all() const { return functions_; }
  [[nodiscard]] std::size_t probe_count() const { return probes_; }

 private:
  FollowedFunction& add(std::uint64_t address, const dwarf::Die& die, unsigned depth);
  [[nodiscard]] unsigned result_size_of(const dwarf::Die& die) const;
  [[nodiscard]] Callee callee_at(std::uint64_t address);

  probe::Target& target_;
  std::vector<x86::HiddenEdge> edges_;
  std::unordered_map<std::uint64_t, std::string_view> names_;
  trace::model::Symbols linked_;  // Of a program, with its PLT entries.
  std::deque<FollowedFunction> functions_;
  std::size_t probes_ = 0;
};

}  // namespace why

#pragma once
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bpf/payload.h"
#include "graph/tree.h"
#include "why/variables.h"

namespace graph {

/// How the calls of one function are shown. Their probes have read only registers, whichever the
/// function; what these mean is worked out here, afterwards.
class Signature {
 public:
  /// Of a function about which nothing more is known.
  Signature(std::string name, std::string module)
      : name_(std::move(name)), module_(std::move(module)) {}
  /// `address` is its entry in the target. `kernel` must outlive this.
  void learn_types(probe::Target& target, std::uint64_t address,
                   const trace::format::TracedKernel& kernel);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Empty for the kernel's own, and in a program.
  [[nodiscard]] const std::string& module() const { return module_; }
  /// Those that came in registers.
  [[nodiscard]] std::vector<why::Variable> arguments_of(const Call& call) const;
  /// Nothing if it has none, or has not returned.
  [[nodiscard]] std::optional<why::Variable> result_of(const Call& call) const;
  /// 0 if it has no result.
  [[nodiscard]] std::int64_t number_returned(const Call& call) const;
  [[nodiscard]] bool has_failed(const Call& call) const;

 private:
  [[nodiscard]] std::optional<std::uint64_t> evaluate(const probe::Expr& word, const Call& call,
                                                      bool is_result) const;
  [[nodiscard]] why::Variable read(std::size_t index, const Call& call) const;

  std::string name_;
  std::string module_;
  const arch::Architecture* machine_ = nullptr;
  std::vector<probe::Output> outputs_;  // The parameters, and then any result.
  bool has_result_ = false;
  std::vector<bpf::Payload::Slot> slots_;
  std::uint32_t payload_size_ = 0;
  std::unique_ptr<trace::format::EventFormat> format_;
};

}  // namespace graph

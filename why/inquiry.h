#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "why/probes.h"

namespace why {

/// What the user asked about one function, as typed.
struct Question {
  std::string function;           // With any values.
  std::vector<std::string> into;  // More callees to follow.
  unsigned depth = 0;
  std::size_t max_probes = 1000;
  std::optional<std::int64_t> error;
  std::optional<std::string> returns;
};

/// A function, the callees that were asked for, and a probe at each of their forks. One run then
/// tells the way of every call. It changes nothing in the kernel.
class Inquiry {
 public:
  /// Throws if the function cannot be followed, or only with too many probes. `targets` must
  /// outlive this.
  Inquiry(const Question& question, probe::Targets& targets);

  [[nodiscard]] const Root& root() const { return root_; }
  [[nodiscard]] const Criterion& criterion() const { return criterion_; }
  /// The root's copies.
  [[nodiscard]] const std::vector<FollowedFunction*>& roots() const { return roots_; }
  /// The callees that the kernel lets nobody probe.
  [[nodiscard]] const std::vector<FollowedFunction*>& closed() const { return closed_; }
  [[nodiscard]] Probes& probes() { return probes_; }

  /// Notes the probes that the kernel has refused. Throws if the root's entry is among them.
  void learn(live::Stream& stream);
  /// "12 probes in 2 functions; the kernel refused 1"
  [[nodiscard]] std::string describe_probes() const;
  /// What the user should know, each given once. Looking up lines can add to them.
  [[nodiscard]] probe::Warnings take_warnings() { return std::exchange(warnings_, {}); }

 private:
  struct Followed {
    FollowedFunction* function = nullptr;
    unsigned depth = 0;
  };

  void follow(FollowedFunction* function, unsigned depth);
  void add_named_callee(const std::string& name, probe::Targets& targets);
  void descend(const Question& question);
  void check_budget(const Question& question) const;
  void add_points(FollowedFunction& function, std::size_t& with_variables);

  probe::Warnings warnings_;
  Root root_;
  Criterion criterion_;
  Functions functions_;
  std::vector<FollowedFunction*> roots_;
  std::vector<Followed> followed_;
  std::vector<FollowedFunction*> closed_;
  std::size_t probe_count_ = 0;
  std::size_t refused_ = 0;
  Probes probes_{nullptr};
};

}  // namespace why

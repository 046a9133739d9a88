#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probe/pairs.h"
#include "why/functions.h"

namespace why {

/// The function whose failing calls are to be explained.
struct Root {
  probe::Spec spec;         // Of its return, with the user's values.
  std::string system_call;  // Set if the user has named that, and not its function.
  probe::Target* target = nullptr;
  std::vector<probe::Tap> taps;

  /// Finds the target of `text`, which is a name and any values. Throws for any other spec.
  Root(const std::string& text, probe::Targets& targets, probe::Warnings& warnings);
  /// Makes the taps, for the engine that has this check.
  void resolve(probe::Targets& targets, const probe::OutputCheck& check, probe::Warnings& warnings,
               bool is_for_people = false);

  [[nodiscard]] const std::string& name() const { return spec.point.name.text; }
  /// Of each of its copies.
  [[nodiscard]] std::vector<std::uint64_t> entries() const;
  /// What it returns. Null if nothing describes it.
  [[nodiscard]] dwarf::TypePtr result() const;
};

/// Whether a Root of this text would be a system call.
[[nodiscard]] bool names_system_call(const std::string& text, probe::Targets& targets);

/// Which results count as failures.
class Criterion {
 public:
  /// Any errno and NULL, or only the one that is given.
  explicit Criterion(std::optional<std::int64_t> error = {}) : value_(error) {}
  /// Only `text`: a number, true, false, NULL, an errno or one of the result's enumerators.
  Criterion(const std::string& text, const Root& root);

  /// Throws if the root can return no such thing.
  void check(const Root& root) const;
  [[nodiscard]] const std::optional<std::int64_t>& value() const { return value_; }
  /// It refers to this criterion.
  [[nodiscard]] std::optional<Failure> failure(const ResultType& type, std::uint64_t result) const;

 private:
  std::optional<std::int64_t> value_;
  bool is_any_value_ = false;
  std::string name_;
};

}  // namespace why

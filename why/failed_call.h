#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "live/stream.h"
#include "why/variables.h"

namespace why {

/// A call that has failed, apart from why.
struct FailedCall {
  std::uint64_t time = 0;
  std::int32_t cpu = 0;
  std::int32_t pid = 0;
  std::int32_t tid = 0;
  std::string comm;
  Failure failure;
  std::string system_call;     // Empty if a function was asked about.
  std::string path;            // That the system call was given.
  bool is_in_message = false;  // The system call has succeeded, and netlink has carried the error.
  std::vector<Variable> fields;  // The user's values.
  std::string stack_json;        // With its key, after a comma.
  std::string stack_text;
};

/// Looks at the event with which a call ends, as the user has asked.
class CallFilter {
 public:
  /// Throws if `where` makes no sense. `stream` must outlive this.
  CallFilter(live::Stream& stream, const std::optional<trace::format::Expression>& where);

  /// Whether it is on a CPU that counts.
  [[nodiscard]] bool is_in_target(const trace::model::Event& event) const;
  /// Whether --where holds for it. Nothing if that is unknown.
  [[nodiscard]] std::optional<bool> judge(const trace::model::Event& event) const;
  [[nodiscard]] FailedCall describe(const trace::model::Event& event, Failure failure,
                                    bool is_system_call = false);
  [[nodiscard]] static std::vector<Variable> fields_of(const trace::model::Event& event);

 private:
  live::Stream& stream_;
  std::optional<trace::model::Test> where_;
};

/// An interrupt runs on a stack of its own, and may call the same functions as the task.
[[nodiscard]] bool is_on_stack(std::uint64_t top, std::uint64_t stack_pointer);

}  // namespace why

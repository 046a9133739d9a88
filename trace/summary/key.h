#pragma once
#include <string>
#include <vector>

#include "trace/model/column.h"
#include "trace/model/stacks.h"

namespace trace::summary {

/// The values of a key, for people and for programs.
struct Label {
  std::vector<std::string> texts;   // One for each name.
  std::vector<std::string> frames;  // "vfs_read+0x5", innermost first.
  std::string json;                 // One object with them all.
};

/// What events are grouped or matched by: a list of fields and builtins, and perhaps a stack.
class Key {
 public:
  static constexpr std::string_view kStack = "stack";
  static constexpr std::string_view kKernelStack = "kstack";

  /// Throws, with a suggestion, for an unknown name. `session` must have begun, and outlive this.
  Key(model::Session& session, std::vector<std::string> names);

  /// Without the stack.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] const std::vector<model::Column>& columns() const { return columns_; }
  [[nodiscard]] bool has_stack() const { return has_stack_; }
  [[nodiscard]] bool has_user_stack() const { return has_user_stack_; }

  /// Sets `bytes` to what is equal just for equal values. False if one of them is a fault.
  bool read(const model::Event& event, std::string& bytes);

  [[nodiscard]] Label label(const model::Event& event) const;

 private:
  [[nodiscard]] std::vector<std::string> texts(const model::Event& event) const;
  [[nodiscard]] std::vector<std::string> frames(const model::Event& event) const;
  [[nodiscard]] std::string json(const model::Event& event,
                                 const std::vector<std::string>& frames) const;

  model::Session& session_;
  std::vector<std::string> names_;
  std::vector<model::Column> columns_;
  bool has_user_stack_;
  bool has_stack_;
  model::StackMemo<std::string> stacks_;
};

}  // namespace trace::summary

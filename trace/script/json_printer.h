#pragma once
#include <string>
#include <vector>

#include "trace/format/output.h"
#include "trace/model/session.h"

namespace trace::script {

/// Writes events as JSON objects.
class EventJson {
 public:
  /// `session` must outlive this.
  explicit EventJson(model::Session& session, bool show_stacks = true)
      : session_(session), show_stacks_(show_stacks) {}

  /// Adds one object, without a line break.
  void add(format::Buffer& out, const model::Event& event);
  static void add(format::Buffer& out, const model::Loss& loss);
  /// Adds a comma and the member "stack" to an object that is open.
  void add_stack(format::Buffer& out, const model::Event& event);
  /// The same for a stack that is no event's as it stands.
  static void add_frames(format::Buffer& out, const model::Stack& stack);

 private:
  struct Keys {
    format::Snippet name;
    std::vector<format::Snippet> fields;
    bool may_cut_short_text = false;  // It may be cut even in a small event.
  };

  const Keys& keys_of(const model::EventType& type);

  model::Session& session_;
  bool show_stacks_;
  std::vector<Keys> keys_;
  model::StackMemo<std::string> stacks_;
};

/// Prints JSON Lines.
class JsonPrinter final : public model::Consumer {
 public:
  /// `session` and `out` must outlive the printer.
  JsonPrinter(model::Session& session, format::Output& out, bool show_stacks = true)
      : json_(session, show_stacks), out_(out) {}

  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override;
  void pause() override { out_.flush(); }

 private:
  EventJson json_;
  format::Output& out_;
};

}  // namespace trace::script

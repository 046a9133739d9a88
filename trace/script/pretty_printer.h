#pragma once
#include <string>
#include <vector>

#include "trace/script/pretty_lines.h"

namespace trace::script {

/// Prints samples to be read at a glance: a probe as the call that it is, with its result, its
/// duration and its caller.
class PrettyPrinter final : public model::Consumer {
 public:
  /// `session` and `out` must outlive the printer.
  PrettyPrinter(model::Session& session, format::Output& out, PrettyOptions options)
      : session_(session), out_(out), lines_(session, out, options) {}

  void begin() override;
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { lines_.add_loss(loss); }
  void pause() override { out_.flush(); }

 private:
  struct Layout {
    enum class Kind : std::uint8_t {
      call,     // NAME(FIELD=VALUE, ...) = RESULT
      message,  // NAME: and what the event's own format prints
      counter,  // NAME in FUNCTION
    };

    Kind kind = Kind::counter;
    std::string name;
    std::vector<const format::Field*> arguments;
    const format::Field* result = nullptr;
    bool is_system_call_exit = false;
  };

  [[nodiscard]] static Layout layout_of(const model::EventType& type);
  void add_call(const model::Event& event, const Layout& layout);
  void add_result(const model::Event& event, const Layout& layout);
  void add_message(const model::Event& event, const Layout& layout);
  void add_function(std::string_view preposition, const model::Event& event);

  model::Session& session_;
  format::Output& out_;
  PrettyLines lines_;
  std::vector<Layout> layouts_;
  format::Buffer piece_;
};

}  // namespace trace::script

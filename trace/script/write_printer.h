#pragma once
#include <string>

#include "trace/script/json_printer.h"
#include "trace/script/pretty_lines.h"

namespace trace::script {

/// Prints the hits of a watchpoint: events with the fields `old` and `new`, whose address lies
/// within the instruction that stored.
class WritePrinter final : public model::Consumer {
 public:
  struct Options {
    std::string name;  // Of what is written.
    bool is_json = false;
    PrettyOptions pretty;
  };

  /// `session` and `out` must outlive the printer.
  WritePrinter(model::Session& session, format::Output& out, Options options)
      : session_(session),
        out_(out),
        options_(std::move(options)),
        lines_(session, out, options_.pretty),
        json_(session) {}

  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override;
  void pause() override { out_.flush(); }

 private:
  /// Where the store is, in one function.
  struct Place {
    std::optional<std::string_view> function;
    const model::SourceLine* line = nullptr;
  };

  /// The function of the store itself, and then each that it was inlined into. Never empty.
  [[nodiscard]] std::vector<Place> places_of(const model::Event& event);
  void add_place(std::string_view preposition, const Place& place, const model::Event& event);
  void print_text(const model::Event& event);
  void print_json(const model::Event& event);

  model::Session& session_;
  format::Output& out_;
  Options options_;
  PrettyLines lines_;
  EventJson json_;
  format::Buffer piece_;
};

}  // namespace trace::script

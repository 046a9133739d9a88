#pragma once
#include <vector>

#include "trace/format/output.h"
#include "trace/model/session.h"

namespace trace::script {

/// Prints one table, with a column for each field name of any event.
class CsvPrinter final : public model::Consumer {
 public:
  /// `session` and `out` must outlive the printer.
  CsvPrinter(model::Session& session, format::Output& out, bool show_stacks = true)
      : session_(session), out_(out), show_stacks_(show_stacks) {}

  /// Throws if events are added after the heading is out.
  void begin() override;
  void sample(const model::Event& event) override;
  void pause() override { out_.flush(); }

 private:
  void add_text(std::string_view text);
  void add_field(const format::Field& field, const model::Event& event);

  model::Session& session_;
  format::Output& out_;
  bool show_stacks_;
  bool has_counters_ = false;
  bool has_durations_ = false;
  std::vector<std::vector<const format::Field*>> columns_;  // By type; null where it has none.
  format::Buffer cell_;
};

}  // namespace trace::script

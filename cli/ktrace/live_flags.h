#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/target_options.h"
#include "live/stream.h"

// What watch, hist, latency and why share.
namespace cli::ktrace {

struct LiveFlags {
  std::vector<std::string> subjects;
  probe::TargetChoice choice;
  live::StreamOptions stream;
  std::string format = "text";
  std::optional<std::string> where;
  bool quiet = false;
  bool verbose = false;

  /// The targets, the tasks, --duration, --format and the like.
  [[nodiscard]] std::vector<Option> options(std::string formats = "text|json",
                                            std::string_view usual = "text");
  /// --where and the like, for the commands that take any subjects.
  [[nodiscard]] std::vector<Option> subject_options();
  [[nodiscard]] Operands operands(const std::string& usage, bool required = true);

  /// Checks the flags, and removes what killed runs have left. Call it first.
  void settle();
  /// For those that have only text and json.
  [[nodiscard]] bool wants_json() const;
  void warn_of(const std::vector<base::Diagnostic>& warnings) const;

  /// Runs the stream into `consumer`, calls `conclude`, and says what was lost. `conclude` returns
  /// the start of that line, such as "3 events". Returns the exit status.
  [[nodiscard]] int run(live::Stream& from, trace::model::Consumer& consumer,
                        std::string_view doing, const std::function<std::string()>& conclude) const;
};

}  // namespace cli::ktrace

#pragma once
#include <cstdint>
#include <string_view>

#include "cli/ktrace/live_flags.h"
#include "trace/script/pretty_lines.h"

// What the live commands that print single events have in common.
namespace cli::ktrace {

constexpr std::string_view kUsualFormat = "pretty on a terminal, and else text";
/// The one of those two that standard output gets.
[[nodiscard]] std::string usual_format();

enum class ShownAs { pretty, text, json };
constexpr const char* kShownAsNames = "pretty|text|json";
/// What --format asks for. An empty `format` is the usual one, and is set to that.
[[nodiscard]] ShownAs settle_format(std::string& format);

struct ShowingFlags {
  std::uint64_t limit = UINT64_MAX;
  bool nanoseconds = false;

  /// -g, -n and --ns.
  [[nodiscard]] std::vector<Option> options(LiveFlags& live);
  /// For standard output, with times that count from now.
  [[nodiscard]] trace::script::PrettyOptions pretty() const;
};

/// If the whole system is traced, leaves out the processes that pass standard output on, which
/// would make more events for each that is shown. Call it before the stream is made.
void hide_readers(LiveFlags& live);

/// Runs the stream into `printer` until `limit` events have been shown, and returns the exit
/// status. `summarize` is given their number, and returns the start of the closing line.
[[nodiscard]] int show_events(const LiveFlags& live, live::Stream& stream, std::uint64_t limit,
                              trace::model::Consumer& printer,
                              const std::function<std::string(std::uint64_t)>& summarize);

}  // namespace cli::ktrace

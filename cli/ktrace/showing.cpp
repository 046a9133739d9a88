#include "cli/ktrace/showing.h"

#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/ktrace/options.h"
#include "live/output_readers.h"

namespace cli::ktrace {
namespace {

/// Counts what is shown, keeps it, and stops the stream at the limit.
class Shown final : public trace::model::Consumer {
 public:
  Shown(live::Stream& stream, std::uint64_t limit, Consumer& printer)
      : stream_(stream), limit_(limit), printer_(printer) {}

  void begin() override { printer_.begin(); }
  void sample(const trace::model::Event& event) override {
    printer_.sample(event);
    stream_.keep(event);
    if (++count_ == limit_) stream_.stop();
  }
  void lost(const trace::model::Loss& loss) override { printer_.lost(loss); }
  void pause() override { printer_.pause(); }

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  live::Stream& stream_;
  std::uint64_t limit_;
  Consumer& printer_;
  std::uint64_t count_ = 0;
};

}  // namespace

std::string usual_format() {
  return ::isatty(STDOUT_FILENO) != 0 ? "pretty" : "text";
}

ShownAs settle_format(std::string& format) {
  if (format.empty()) format = usual_format();
  return static_cast<ShownAs>(choose("--format", format, {"pretty", "text", "json"}));
}

std::vector<Option> ShowingFlags::options(LiveFlags& live) {
  return {{"-g", "", "Show call stacks", &live.stream.setting.capture.sampling.stacks},
          {"-n,--count", "N", "Stop after N events, and end the command",
           [this](const std::string& text) { limit = parse_number("--count", text, 1); }},
          {"--ns", "", "Show times in nanoseconds", &nanoseconds}};
}

trace::script::PrettyOptions ShowingFlags::pretty() const {
  winsize size{};  // It stays empty if the output is no terminal.
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return {.origin = live::monotonic_now(), .nanoseconds = nanoseconds, .width = size.ws_col};
}

void hide_readers(LiveFlags& live) {
  live::Setting& setting = live.stream.setting;
  if (setting.capture.target.is_system_wide())
    setting.hidden_tasks = live::readers_of(STDOUT_FILENO);
}

int show_events(const LiveFlags& live, live::Stream& stream, std::uint64_t limit,
                trace::model::Consumer& printer,
                const std::function<std::string(std::uint64_t)>& summarize) {
  const std::vector<pid_t>& hidden = live.stream.setting.hidden_tasks;
  if (!hidden.empty() && !live.quiet)
    note(fmt::format("leaving out the events of the processes that read this output: pid {}",
                     fmt::join(hidden, ", ")));
  Shown shown(stream, limit, printer);
  return live.run(stream, stream.select(shown), "watching",
                  [&] { return summarize(shown.count()); });
}

}  // namespace cli::ktrace

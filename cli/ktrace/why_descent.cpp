#include "cli/ktrace/why_descent.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/console.h"
#include "cli/ktrace/capture_flags.h"
#include "trace/format/output.h"
#include "why/descent.h"
#include "why/report.h"

namespace cli::ktrace {
namespace {

constexpr unsigned kMaxReruns = 8;
constexpr std::size_t kMaxCases = 8;
constexpr std::size_t kMaxTallies = 12;

std::string tally_text(const why::Descent::Tally& tally) {
  const why::FailedCall& call = tally.first;
  std::string text =
      fmt::format("{} {:>4} {:<14} {:<10} {}", tally.is_chosen ? '*' : ' ', tally.count,
                  call.system_call, call.failure.name, base::printable(call.path));
  if (tally.count > 1 && !call.path.empty() && tally.rank <= why::Rank::search)
    text += " and others";
  if (tally.rank == why::Rank::routine) text += call.path.empty() ? "(routine)" : " (routine)";
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// The least telling are left out of a long list.
void list_failures(const why::Descent& descent) {
  std::vector<why::Descent::Tally> tallies = descent.tallies();
  if (tallies.empty()) return;
  const std::size_t kinds = tallies.size();
  while (tallies.size() > kMaxTallies)
    tallies.erase(std::ranges::min_element(tallies, {}, &why::Descent::Tally::rank));
  note("these system calls failed:");
  for (const why::Descent::Tally& tally : tallies) note(tally_text(tally));
  if (kinds > tallies.size()) note(fmt::format("  and {} more kinds", kinds - tallies.size()));
  const auto chosen = std::ranges::find(tallies, true, &why::Descent::Tally::is_chosen);
  if (chosen == tallies.end()) {
    note("all of them look routine; --errno or --syscall picks one to explain");
  } else if (kinds > 1) {
    note(fmt::format("chose *, since {}", reason_for(chosen->rank)));
    note("--errno or --syscall picks another");
  }
}

/// Drives a descent through its runs.
class DescentRunner {
 public:
  DescentRunner(WhyFlags& flags, probe::Targets& targets)
      : flags_(flags),
        live_(flags.live),
        capture_(live_.stream.setting.capture),
        targets_(targets),
        descent_(flags.question, flags.where, capture_.target.command,
                 std::min<std::uint64_t>(flags.limit, kMaxCases), targets) {}

  int run();

 private:
  [[nodiscard]] bool has_command() const { return !capture_.target.command.empty(); }
  void tell_start_of_run();
  /// False if the user has ended it.
  bool run_once();
  [[nodiscard]] bool may_go_on() const;
  void print_answers();
  void tell_what_is_left(bool was_ended) const;

  WhyFlags& flags_;
  LiveFlags& live_;
  trace::record::CaptureOptions& capture_;
  probe::Targets& targets_;
  why::Descent descent_;
  std::optional<live::Stream> stream_;
  unsigned runs_ = 0;
  int status_ = 0;
  trace::record::Accounts losses_;
};

void DescentRunner::tell_start_of_run() {
  if (live_.quiet) return;
  show_progress("");
  if (has_command() && runs_ > 0) {
    note(fmt::format("running it again ({} of at most {}), with probes on {}", runs_, kMaxReruns,
                     descent_.describe_probes()));
  } else if (!has_command()) {
    note(fmt::format(
        "following {} until {} fails{}", descent_.describe_probes(),
        flags_.question.function.empty() && runs_ == 0 ? "a system call" : descent_.subject(),
        runs_ > 0 ? " again" : ""));
  }
}

bool DescentRunner::run_once() {
  using Clock = std::chrono::steady_clock;
  stream_.reset();
  live_.stream.setting.progress("attaching to " + descent_.describe_probes());
  stream_.emplace(live_.stream, targets_,
                  [&](live::Subjects& subjects) { descent_.name(subjects); });
  trace::model::Consumer& collector = descent_.begin(*stream_);
  if (runs_ == 0) tell_start(stream_->capture(), live_.quiet);
  if (live_.verbose) std::ranges::for_each(stream_->explain(), note);

  const Clock::time_point start = Clock::now();
  bool was_ended = false;
  trace::record::Accounts accounts;
  const int status = run_to_end(stream_->capture(), [&] {
    show_progress("");
    accounts = stream_->run(collector, [&] { tell_start_of_run(); });
    was_ended = trace::record::Signals::end_is_pending();
  });
  if (runs_++ == 0) status_ = status;
  losses_.lost += accounts.lost;
  losses_.better_pages = accounts.better_pages;
  if (accounts.better_pages > 0) capture_.buffering.pages = accounts.better_pages;
  capture_.is_command_muted = true;
  if (capture_.duration) {
    // It is the time of each run of a command, and of all runs for a target that goes on.
    const auto left =
        *capture_.duration - std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - start);
    if (has_command() && left.count() <= 0) was_ended = false;
    if (!has_command()) capture_.duration = std::max(left, std::chrono::milliseconds(1));
  }

  stream_->detach();  // With probes on every function, all else is slow.
  live_.stream.setting.progress("reading the code");
  descent_.conclude(status != 0);
  show_progress("");
  live_.warn_of(descent_.take_warnings());
  return !was_ended;
}

bool DescentRunner::may_go_on() const {
  return descent_.wants_more() && runs_ <= kMaxReruns && (flags_.may_rerun || !has_command());
}

void DescentRunner::print_answers() {
  trace::format::Output out;
  why::Summary summary;
  for (const why::Descent::Case& each : descent_.cases()) {
    if (live_.wants_json()) {
      out.add(failure_json(each.call, each.explanation));
    } else if (descent_.is_about_system_calls()) {
      out.add(system_call_text(each.call, each.explanation, live_.verbose));
    } else {
      summary.add(each.call, each.explanation);
    }
  }
  out.add(summary.text(descent_.subject(), live_.verbose));
  out.flush();
}

void DescentRunner::tell_what_is_left(bool was_ended) const {
  const std::vector<why::Descent::Case>& cases = descent_.cases();
  const auto is_uncertain = [](const why::Descent::Case& each) {
    return !each.explanation.decided_at;
  };
  const bool has_doubt = std::ranges::any_of(cases, is_uncertain);
  if (!std::ranges::all_of(cases, &why::Descent::Case::has_recurred)) {
    warn({.message = "the failure did not come back, so the answer is from the earlier runs alone",
          .hint =
              has_command()
                  ? "the first run may have changed something; give a command that fails each time"
                  : ""});
  } else if (descent_.wants_more() && has_command() && !flags_.may_rerun && !live_.quiet) {
    note(fmt::format("--rerun lets the command run again, to find {}",
                     has_doubt ? "the line" : "more of the condition"));
  } else if (descent_.wants_more() && has_doubt && !was_ended && runs_ > kMaxReruns) {
    warn({.message = fmt::format("{} runs were not enough", runs_),
          .hint = "ask about the last function of the chain"});
  }
  if (has_doubt && !why::KernelCode::can_sweep() && !live_.quiet)
    note("this kernel lacks kprobe_multi, so each failure shows only a few more levels of calls");
}

int DescentRunner::run() {
  live_.stream.engine = live::EngineChoice::bpf;
  live_.warn_of(descent_.take_warnings());
  bool was_ended = !run_once();
  if (!live_.quiet) list_failures(descent_);
  while (!was_ended && may_go_on()) {
    try {
      was_ended = !run_once();
    } catch (const base::Error& error) {
      warn(error.diagnostic());  // What is known so far still stands.
      was_ended = true;
    }
  }
  print_answers();
  tell_what_is_left(was_ended);
  if (!live_.quiet || losses_.lost > 0) {
    const bool is_any = flags_.question.function.empty();
    std::string text = flags_.count_text(descent_.failures(), descent_.calls(),
                                         is_any ? "system call" : "call", descent_.unjudged());
    if (descent_.calls() == 0 && !is_any) text = descent_.subject() + " was never called";
    if (runs_ > 1) text += fmt::format(" in the first of {} runs", runs_);
    note(fmt::format("{}, {}", text, losses_text(losses_, "--mmap-pages")));
  }
  return status_;
}

}  // namespace

std::string WhyFlags::count_text(std::uint64_t failures, std::uint64_t calls, std::string_view noun,
                                 std::uint64_t unjudged) const {
  std::string text = fmt::format("{} of {} failed", failures, base::counted(calls, noun));
  if (question.error || question.returns || where) text += " and matched the filters";
  if (unjudged > 0) text += fmt::format(", {} that --where could not judge", unjudged);
  return text;
}

int descend(WhyFlags& flags, probe::Targets& targets) {
  return DescentRunner(flags, targets).run();
}

}  // namespace cli::ktrace

#include "trace/summary/latency.h"

#include <memory>

#include "base/text.h"
#include "cli/ktrace/capture_flags.h"
#include "cli/ktrace/commands.h"
#include "cli/ktrace/input.h"
#include "cli/ktrace/live_flags.h"
#include "cli/ktrace/options.h"

namespace cli::ktrace {
namespace {

using trace::model::Session;
using trace::record::Accounts;

struct LatencyFlags {
  LiveFlags live;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::vector<std::string> keys;
  std::uint64_t slowest = 5;
};

void check_usage(const LatencyFlags& flags) {
  const std::size_t functions = flags.live.subjects.size();
  if (flags.from || flags.to ? !flags.from || !flags.to || functions > 0 : functions != 1) {
    throw UsageError({.message = "latency takes one function, or else --from and --to",
                      .hint = "a spec with values goes in quotes; a command goes after --"});
  }
  if (flags.from && flags.keys.empty()) {
    throw UsageError({.message = "--from and --to need --key",
                      .hint = "name the fields that both have in common, or tid within a thread"});
  }
  if (!flags.from && !flags.keys.empty())
    throw UsageError({.message = "--key needs --from and --to"});
}

/// `sources` has the index of each type's source.
std::vector<bool> beginnings(const LatencyFlags& flags, const std::vector<std::size_t>& sources) {
  std::vector<bool> begins(sources.size() + 1);
  for (std::size_t type = 0; type < sources.size(); ++type) {
    begins[type] = flags.from && flags.live.stream.sources[sources[type]].subject == 0;
  }
  return begins;
}

/// "dev,sector" or "rq=request", for one of the two sides.
std::vector<std::string> key_of(const LatencyFlags& flags, bool from) {
  std::vector<std::string> names = split_list(flags.keys);
  for (std::string& name : names) {
    const std::vector<std::string_view> sides = base::split(name, '=');
    name = std::string(base::trim(from ? sides.front() : sides.back()));
  }
  return names;
}

/// The beginnings, or else the ends, that the kernel lost or missed.
std::uint64_t unseen(const Accounts& accounts, const trace::record::Plan& plan,
                     const std::vector<bool>& begins, bool beginnings) {
  std::uint64_t count = 0;
  for (std::size_t index = 0, type = 0; index < plan.events.size(); ++index) {
    if (plan.events[index].is_tracker) continue;
    if (plan.events[index].is_hidden || begins[type++] != beginnings) continue;
    count += accounts.by_event[index].lost + accounts.by_event[index].missed;
  }
  return count;
}

int latency(LatencyFlags& flags) {
  check_usage(flags);
  LiveFlags& live = flags.live;
  const bool json = live.wants_json();
  live.settle();
  ReportingTargets targets(live.choice, false);
  live::Subjects subjects(targets);
  if (flags.from) {
    subjects.add(*flags.from);
    subjects.add(*flags.to);
    live.stream.needs_all_cpus = true;
  } else {
    subjects.add(live.subjects.front(), live::Subjects::Reading::as_call);
  }
  live.install(subjects);
  for (live::Source& source : live.stream.sources) {
    source.is_filtered = !flags.from;
    source.is_everywhere =
        source.subject == 1;  // An interrupt or a worker often ends what a task began.
  }

  live::Stream stream(live.stream, [&](Session& session, const std::vector<std::size_t>& sources) {
    if (!flags.from) return;
    trace::summary::Latency unused(session, 0);
    const trace::summary::Spans trial(session, beginnings(flags, sources), key_of(flags, true),
                                      key_of(flags, false), {}, unused);
  });
  Session& session = stream.session();
  const std::vector<bool> begins = beginnings(flags, stream.source_of_types());
  trace::summary::Latency durations(session, flags.slowest);
  trace::model::Selector selector(stream.selection(), session, durations);
  std::optional<trace::summary::Spans> spans;
  if (flags.from)
    spans.emplace(session, begins, key_of(flags, true), key_of(flags, false), stream.gaps(),
                  selector);
  trace::model::Consumer& first = spans ? static_cast<trace::model::Consumer&>(*spans) : selector;
  return live.run(stream, first, "measuring", [&](const Accounts& accounts) {
    const std::uint64_t missed =
        durations.unpaired() + (spans ? spans->doubtful() : 0) +
        unseen(accounts, stream.capture().plan(), begins, spans.has_value());
    trace::format::Output out;
    if (json) {
      durations.print_json(out, missed);
    } else {
      durations.print_text(out, missed);
    }
    out.flush();
    return base::counted(durations.count(), "duration");
  });
}

}  // namespace

Command latency_command() {
  const auto flags = std::make_shared<LatencyFlags>();
  const std::vector<Option> own = {
      {"--from", "SPEC_OR_EVENT", "Measure from this event", &flags->from},
      {"--to", "SPEC_OR_EVENT", "To this one, in any thread", &flags->to},
      {"--key", "FIELDS", "Which are equal in the two; FROM=TO if their names differ",
       &flags->keys},
      {"--slowest", "N", "Show the N slowest (default: 5)",
       [&slowest = flags->slowest](const std::string& text) {
         slowest = parse_number("--slowest", text, 0, 100'000);
       }},
      {"-g", "", "Show their call stacks", &flags->live.stream.capture.sampling.stacks},
      flags->live.where_option()};
  return {.name = "latency",
          .summary = "Measure how long calls take, or the time from one event to another.",
          .examples =
              "  ktrace latency vfs_fsync_range -d 30s\n"
              "  ktrace latency 'vfs_read count file->f_path.dentry->d_name.name:string' -- make\n"
              "  ktrace latency --from block:block_rq_issue --to block:block_rq_complete --key "
              "dev,sector",
          .options = join_options({own, flags->live.options()}),
          .operands = flags->live.operands("[SPEC]", false),
          .run = [flags] { return latency(*flags); }};
}

}  // namespace cli::ktrace

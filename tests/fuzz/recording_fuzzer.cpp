// A perf.data file, and then one byte that chooses what is made of it.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <array>

#include "base/file.h"
#include "tests/fuzz/fuzzer.h"
#include "trace/analysis/kmem.h"
#include "trace/analysis/locks.h"
#include "trace/analysis/sched_views.h"
#include "trace/analysis/timechart.h"
#include "trace/profile/collector.h"
#include "trace/profile/flame_graph.h"
#include "trace/profile/report.h"
#include "trace/script/csv_printer.h"
#include "trace/script/dump.h"
#include "trace/script/json_printer.h"
#include "trace/script/text_printer.h"
#include "trace/summary/trace_events.h"

namespace {

using namespace trace;  // NOLINT(google-build-using-namespace)

struct Run {
  explicit Run(const std::string& path) : reader(path) {}

  template <typename Consumer>
  Consumer& feed(Consumer&& consumer) {
    model::replay(reader, session, consumer);
    return consumer;
  }

  base::Fd null = base::open_file("/dev/null", O_WRONLY);
  format::Output out{null.get()};
  data::Reader reader;
  // No path that the input names leads to a file.
  model::Session session{reader.metadata(),
                         {.symbols = {.kallsyms = "/dev/null", .symfs = "/dev/null"}}};
};

void print_everything(Run& run) {
  run.session.deliver_also(
      {PERF_RECORD_COMM, PERF_RECORD_FORK, PERF_RECORD_MMAP2, PERF_RECORD_SWITCH_CPU_WIDE});
  script::TextOptions options{.show_losses = true};
  options.fields.change("+misc,+srcline,+ip,+addr,+data_src,+iregs,+brstack");
  run.feed(script::TextPrinter(run.session, run.out, options));
}

void report(Run& run) {
  const profile::View view{.keys = profile::parse_sort_keys({"pid", "cpu", "trace", "symbol"}),
                           .children = true};
  profile::Profile sums(run.session.machine());
  run.feed(profile::Collector(run.session, sums, view.keys));
  profile::print_report(sums, view, {}, run.out);
  profile::print_flame_graph(profile::fold_stacks(sums, {}, &profile::Weight::period), "", run.out);
}

constexpr auto kUses = std::to_array<void (*)(Run&)>({
    [](Run& run) { run.feed(script::TextPrinter(run.session, run.out, {})); },
    print_everything,
    [](Run& run) { run.feed(script::JsonPrinter(run.session, run.out)); },
    [](Run& run) { run.feed(script::CsvPrinter(run.session, run.out)); },
    [](Run& run) { run.feed(summary::TraceEventPrinter(run.session, run.out)); },
    [](Run& run) {
      script::dump_records(run.reader, run.out);
      script::print_header(run.reader, run.out);
    },
    report,
    [](Run& run) { run.feed(analysis::SchedMap(run.session, run.out, false)); },
    [](Run& run) { (void)run.feed(analysis::SchedLatency(run.session)).findings({}).text(); },
    [](Run& run) { (void)run.feed(analysis::Timeline(run.session)).svg(400, 5); },
    [](Run& run) { (void)run.feed(analysis::LockContention(run.session, {})).findings({}).json(); },
    [](Run& run) {
      (void)run.feed(analysis::SlabUse(run.session, {.by_address = true})).findings().text();
    },
});

}  // namespace

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return tests::fuzz(data, size, [](std::string_view input) {
    if (input.empty()) return;
    const base::Fd file(::memfd_create("input", MFD_CLOEXEC));
    base::write_all(file.get(), input.substr(0, input.size() - 1), "the input");
    Run run(fmt::format("/proc/self/fd/{}", file.get()));
    kUses[(input.back() & 0xff) % kUses.size()](run);
  });
}

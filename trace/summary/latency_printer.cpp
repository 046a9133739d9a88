#include "trace/summary/latency_printer.h"

#include <fmt/core.h>

#include "trace/script/json_printer.h"
#include "trace/script/text_printer.h"

namespace trace::summary {

void print_latency_text(const Latency& latency, std::uint64_t missed, model::Session& session,
                        format::Output& out) {
  const Percentiles& all = latency.percentiles();
  out.add(fmt::format("count {}, missed {}\n", all.count(), missed));
  if (all.count() == 0) return;
  out.add(fmt::format("min {}  p50 {}  p90 {}  p99 {}  max {}  mean {}\n\n",
                      duration_text(all.min()), duration_text(all.at(50)),
                      duration_text(all.at(90)), duration_text(all.at(99)),
                      duration_text(all.max()), duration_text(all.mean())));
  const auto range_end = [](Wide end) { return duration_text(static_cast<std::uint64_t>(end)); };
  out.add(all.histogram().draw("  ", range_end));
  if (latency.slowest().empty()) return;
  out.add("\nslowest:\n");
  script::TextPrinter printer(session, out, {});
  printer.begin();
  for (const auto& [duration, saved] : latency.slowest()) {
    session.recall(saved.event());
    printer.sample(saved.event());
  }
}

void print_latency_json(const Latency& latency, std::uint64_t missed, model::Session& session,
                        format::Output& out) {
  const Percentiles& all = latency.percentiles();
  out.add(fmt::format(R"({{"count":{},"missed":{},)", all.count(), missed));
  if (all.count() == 0) {
    out.add(R"("min":null,"p50":null,"p90":null,"p99":null,"max":null,"mean":null)");
  } else {
    out.add(fmt::format(R"("min":{},"p50":{},"p90":{},"p99":{},"max":{},"mean":{})", all.min(),
                        all.at(50), all.at(90), all.at(99), all.max(), all.mean()));
  }
  out.add(fmt::format(R"(,"buckets":{},"slowest":[)", all.histogram().json()));
  script::EventJson json(session);
  const char* separator = "";
  for (const auto& [duration, saved] : latency.slowest()) {
    out.add(std::exchange(separator, ","));
    json.add(out, saved.event());
  }
  out.add("]}\n");
}

}  // namespace trace::summary

#include "trace/summary/latency_printer.h"

#include <fmt/core.h>

#include "trace/script/json_printer.h"

namespace trace::summary {

void print_latency_text(const Latency& latency, std::uint64_t missed, model::Session& session,
                        format::Output& out, model::Consumer& printer) {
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
  printer.begin();
  for (const auto& [duration, saved] : latency.slowest()) {
    session.recall(saved.event());
    printer.sample(saved.event());
  }
}

void print_latency_json(const Latency& latency, std::uint64_t missed, model::Session& session,
                        format::Output& out) {
  const Percentiles& all = latency.percentiles();
  format::JsonWriter json(out);
  json.begin_object().member("count", all.count()).member("missed", missed);
  if (all.count() == 0) {
    for (const char* name : {"min", "p50", "p90", "p99", "max", "mean"})
      json.member(name, std::nullopt);
  } else {
    json.member("min", all.min()).member("p50", all.at(50)).member("p90", all.at(90));
    json.member("p99", all.at(99)).member("max", all.max()).member("mean", all.mean());
  }
  all.histogram().write(json.key("buckets"));
  json.key("slowest").begin_array();
  script::EventJson events(session);
  for (const auto& [duration, saved] : latency.slowest())
    events.add(json.next_value(), saved.event());
  json.end_array().end_object().end_line();
}

}  // namespace trace::summary

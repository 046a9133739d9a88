#include "tests/probe/offline.h"

#include <map>

namespace tests {
namespace {

probe::TargetChoice offline(probe::TargetChoice choice) {
  choice.is_offline = true;
  return choice;
}

}  // namespace

Offline::Offline(probe::TargetChoice choice) : targets_(offline(std::move(choice))) {}

Offline& Offline::kernel(const std::string& series) {
  static std::map<std::string, Offline> opened;
  return opened
      .try_emplace(series,
                   probe::TargetChoice{.vmlinux = vmlinux(series), .source = kernel_source(series)})
      .first->second;
}

tracefs::ProbeSet Offline::resolve(const std::string& spec, bool no_inlines,
                                   const tracefs::LowerOptions& options) {
  return tracefs::make_probes({probe::parse_spec(spec)}, targets_, no_inlines, options);
}

std::string Offline::fields(const std::string& spec) {
  const tracefs::ProbeSet resolution = resolve(spec);
  REQUIRE(resolution.probes.size() == 1);
  const tracefs::Probe& probe = resolution.probes[0];
  REQUIRE(probe.sites.size() == 1);
  std::string text;
  for (const tracefs::Argument& each : probe.sites[0].definition.arguments) {
    text += (text.empty() ? "" : " ") + each.name + '=' + each.fetch + ':' + each.type;
  }
  for (const schema::Value& value : probe.values) {
    if (!value.formula.empty()) text += " | " + value.formula;
  }
  return text;
}

std::vector<std::string> Offline::places(const std::string& spec) {
  std::vector<std::string> all;
  for (const tracefs::Probe& probe : resolve(spec).probes) {
    for (const tracefs::ProbeSite& site : probe.sites)
      all.push_back(targets_.chosen().describe(site.address));
  }
  return all;
}

std::string Offline::definitions(const std::string& spec) {
  std::string text;
  for (const tracefs::Probe& probe : resolve(spec).probes) {
    for (const tracefs::ProbeSite& site : probe.sites) text += to_text(site.definition) + '\n';
  }
  return text;
}

std::string Offline::warnings(const std::string& spec) {
  std::string text;
  for (const base::Diagnostic& warning : resolve(spec).warnings) text += base::render(warning);
  return text;
}

std::string Offline::error(const std::string& spec) {
  return error_of([&] { return resolve(spec); });
}

}  // namespace tests

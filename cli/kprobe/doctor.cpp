#include <fmt/format.h>

#include <memory>

#include "bpf/features.h"
#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"

namespace cli::kprobe {
namespace {

struct DoctorFlags {
  probe::TargetChoice target;
  bool json = false;
};

probe::Finding check_bpf_engine() {
  if (const auto& obstacle = bpf::obstacle())
    return {"BPF engine", obstacle->message, obstacle->hint};
  return {"BPF engine", "by " + bpf::mechanisms()};
}

int doctor(const DoctorFlags& flags) {
  ReportingTargets targets(flags.target, false);
  std::vector<probe::Finding> findings = check_machine(targets);
  findings.push_back(check_bpf_engine());
  if (flags.json) {
    print_json(findings);
    return 0;
  }
  for (const auto& [check, text, cure] : findings) {
    print_line(fmt::format("{:4}{:13}{}", cure.empty() ? "ok" : "NO", check, text));
    if (!cure.empty()) print_line(fmt::format("{:17}cure: {}", "", cure));
  }
  return 0;
}

}  // namespace

Command doctor_command() {
  const auto flags = std::make_shared<DoctorFlags>();
  std::vector<Option> options =
      target_options(flags->target, {{"--json", "", "Print JSON", &flags->json}});
  std::erase_if(options, [](const Option& each) {
    return each.names != "--json" && each.names != "-k,--vmlinux" && each.names != "-s,--source";
  });
  return {.name = "doctor",
          .summary = "Check what this machine supports, and say how to fix what is missing.",
          .examples = "  sudo kprobe doctor",
          .options = options,
          .run = [flags] { return doctor(*flags); }};
}

}  // namespace cli::kprobe

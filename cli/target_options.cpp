#include "cli/target_options.h"

#include "cli/console.h"

namespace cli {
namespace {

probe::TargetChoice completed(probe::TargetChoice choice, bool is_offline) {
  if (!choice.binary.empty() && !choice.module.empty()) {
    throw UsageError(
        {.message = "-x and -m name two different targets", .hint = "use one call for each"});
  }
  if (choice.namespace_of && choice.binary.empty()) {
    throw UsageError(
        {.message = "--target-ns says where to look for a program", .hint = "name one with -x"});
  }
  choice.is_offline = is_offline;
  choice.progress = show_progress;
  return choice;
}

}  // namespace

std::vector<Option> target_options(probe::TargetChoice& choice, const std::vector<Option>& others) {
  std::vector<Option> options = {
      {"-k,--vmlinux", "FILE", "The kernel with debuginfo (default: found by its build-id)",
       &choice.vmlinux},
      {"-m,--module", "MODULE", "Probe a module, given by name or path", &choice.module},
      {"-x,--exec", "FILE", "Probe a program or library, given by name or path", &choice.binary},
      {"-s,--source", "FOLDER", "Where the source lies", &choice.source},
      {"--btf", "FILE", "Take types from this BTF, and not from debuginfo", &choice.btf},
      {"--target-ns", "PID", "Look for -x among the files that this process sees",
       &choice.namespace_of}};
  options.insert(options.begin(), others.begin(), others.end());
  return options;
}

std::vector<Option> without_programs(std::vector<Option> options) {
  std::erase_if(options, [](const Option& option) {
    return option.names == "-x,--exec" || option.names == "-s,--source" ||
           option.names == "--target-ns";
  });
  return options;
}

ReportingTargets::ReportingTargets(const probe::TargetChoice& choice, bool is_offline)
    : Targets(completed(choice, is_offline)) {}

ReportingTargets::~ReportingTargets() {
  for (const base::Diagnostic& warning : take_warnings()) warn(warning);
}

}  // namespace cli

#include "cli/spec_completion.h"

#include <cstdlib>

#include "base/text.h"
#include "probe/query/completion.h"
#include "probe/site/system_calls.h"
#include "probe/snapshot.h"

namespace cli {

std::string option_value(const Unfinished& value, const std::string& name) {
  std::string text = value.options.contains(name) ? value.options.at(name) : "";
  // The shell has expanded nothing yet.
  const char* home = std::getenv("HOME");
  if (text.starts_with("~/") && home != nullptr) text.replace(0, 1, home);
  return text;
}

probe::TargetChoice chosen_target(const Unfinished& value) {
  const auto option = [&](const std::string& name) { return option_value(value, name); };
  // Without `progress` nothing is downloaded.
  return {.vmlinux = option("--vmlinux"),
          .module = option("--module"),
          .binary = option("--exec"),
          .btf = option("--btf"),
          .source = option("--source"),
          .namespace_of = base::parse_integer<std::uint64_t>(option("--target-ns")),
          .is_offline = true};
}

Completions complete_type(const Unfinished& type) {
  probe::Targets targets(chosen_target(type));
  Completions all{.kept = type.text.substr(0, type.text.rfind(' ') + 1)};
  if (all.kept.empty() && type.operands.empty()) all.candidates = {"enum", "struct", "union"};
  if (dwarf::TypeSource* types = targets.chosen().types()) {
    for (const std::string_view name : types->type_names()) all.candidates.emplace_back(name);
  }
  return all;
}

Completions complete_system_call(const Unfinished& call) {
  probe::Targets targets(chosen_target(call));
  const probe::Target& kernel = targets.chosen();
  const std::string_view prefix = kernel.architecture().system_call_prefix;
  Completions all;
  for (const elf::Symbol& symbol : kernel.symbols().all()) {
    if (symbol.name.starts_with(prefix) && base::is_identifier(symbol.name))
      all.candidates.push_back(probe::system_call_name(symbol.name.substr(prefix.size()), kernel));
  }
  return all;
}

Completions complete_spec(const Unfinished& spec) {
  probe::Targets targets(chosen_target(spec));
  probe::NextWords next = spec.value_name.find("EXPR") != std::string::npos
                              ? probe::complete_global(spec.text, targets)
                              : probe::complete(spec.text, targets);
  return {spec.text.substr(0, next.start), std::move(next.words), true};
}

}  // namespace cli

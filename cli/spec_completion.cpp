#include "cli/spec_completion.h"

#include <cstdlib>

#include "base/text.h"
#include "probe/query/completion.h"
#include "probe/snapshot.h"

namespace cli {

Completions complete_spec(const Unfinished& spec) {
  const auto option = [&](const std::string& name) {
    std::string value = spec.options.contains(name) ? spec.options.at(name) : "";
    // The shell has expanded nothing yet.
    const char* home = std::getenv("HOME");
    if (value.starts_with("~/") && home != nullptr) value.replace(0, 1, home);
    return value;
  };
  // Without `progress` nothing is downloaded.
  probe::Targets targets({.vmlinux = option("--vmlinux"),
                          .module = option("--module"),
                          .binary = option("--exec"),
                          .btf = option("--btf"),
                          .source = option("--source"),
                          .namespace_of = base::parse_integer<std::uint64_t>(option("--target-ns")),
                          .is_offline = true});
  probe::NextWords next = spec.value_name.find("EXPR") != std::string::npos
                              ? probe::complete_global(spec.text, targets)
                              : probe::complete(spec.text, targets);
  return {spec.text.substr(0, next.start), std::move(next.words), true};
}

}  // namespace cli

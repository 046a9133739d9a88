#include "tests/kernel/live.h"

#include <fmt/core.h>
#include <sys/stat.h>

namespace tests {

LiveCase::LiveCase()
    : engine_(GENERATE("bpf", "perf")),
      note_(Catch::MessageBuilder("", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info)
            << "with --engine " << engine_) {
  const std::string path = std::getenv("PATH");
  const std::string script = wrapper_.write(
      "ktrace", fmt::format("#!/bin/sh\n"
                            "PATH={}\n"
                            "case $1 in watch | hist | latency)\n"
                            "  command=$1; shift; set -- \"$command\" --engine {} \"$@\"\n"
                            "esac\n"
                            "exec ktrace \"$@\"\n",
                            path, engine_));
  ::chmod(script.c_str(), S_IRWXU);
  ::setenv("PATH", (wrapper_.path() + ':' + path).c_str(), 1);
}

}  // namespace tests

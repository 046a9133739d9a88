#include "cli/console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"

namespace cli {
namespace {

bool on_terminal() {
  return ::isatty(STDERR_FILENO) != 0;
}

/// Failure is ignored: there is nowhere left to report it.
void say(const std::string& text) {
  (void)std::fflush(stdout);  // Results come first where both streams share a terminal.
  (void)std::fwrite(text.data(), 1, text.size(), stderr);
}

void report(std::string_view label, std::string_view colour, const base::Diagnostic& diagnostic) {
  const char* no_colour = std::getenv("NO_COLOR");
  const bool coloured = on_terminal() && (no_colour == nullptr || *no_colour == '\0');
  say(fmt::format("{}: {}{}:{} {}", program_invocation_short_name, coloured ? colour : "", label,
                  coloured ? "\033[m" : "", base::render(diagnostic)));
}

}  // namespace

void report_error(const base::Diagnostic& diagnostic) {
  report("error", "\033[1;31m", diagnostic);
}

void warn(const base::Diagnostic& diagnostic) {
  report("warning", "\033[1;35m", diagnostic);
}

void note(std::string_view text) {
  say(fmt::format("{}: {}\n", program_invocation_short_name, base::printable(text)));
}

void show_progress(std::string_view text) {
  if (on_terminal()) say(fmt::format("\r{}\033[K", base::printable(text)));
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw base::system_error(errno, "cannot write the output");
  if (std::ferror(stdout) != 0) throw base::Error({.message = "cannot write the output"});
}

}  // namespace cli

#include "cli/manual.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"

namespace cli {
namespace {

constexpr std::string_view kCommonSections = R"(.SH EXIT STATUS
0 when done, 1 after a failure, and 2 for bad usage.
A command that runs a workload returns the workload's status, unless it failed itself.
.SH ENVIRONMENT
.TP
.B DEBUGINFOD_URLS
Servers to ask for debuginfo and source that this machine lacks.
.TP
.B NO_COLOR
Turns colour off.
.TP
.B XDG_CACHE_HOME
Holds the cache, in its folder
.IR kprobe\-tools .
.SH SEE ALSO
.BR {} (1),
.BR perf (1).
.PP
The spec language, the output formats, the limits and a tutorial are in
.IR share/doc/kprobe\-tools ,
under the prefix of the installation.
)";

/// Text that roff prints as it is, so that it can be pasted into a shell.
std::string literal(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '\\'   ? "\\e"
               : c == '-'  ? "\\-"
               : c == '\'' ? "\\(aq"
               : c == '"'  ? "\\(dq"
               : c == '\n' ? "\n\\&"
                           : std::string(1, c);
  }
  return escaped;
}

std::string details_of(const Command& command) {
  std::string text;
  for (const Option& option : command.options) {
    text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                        literal(fmt::format("{}", fmt::join(base::split(option.names, ','), ", "))),
                        literal(option.value_name), literal(option.help));
  }
  if (!command.examples.empty())
    text += fmt::format(".PP\n.EX\n{}\n.EE\n", literal(command.examples));
  return text;
}

std::string subsections_of(const Command& parent, const std::string& path) {
  std::string text;
  for (const Command& command : parent.subcommands) {
    const std::string name = path + ' ' + command.name;
    text += fmt::format(
        ".SS \"{}\"\n{}\n{}{}", literal(base::trim(name + ' ' + command.operands.usage)),
        literal(command.summary), details_of(command), subsections_of(command, name));
  }
  return text;
}

}  // namespace

std::string manual_of(const Command& tool) {
  std::string title = tool.name;
  std::ranges::transform(title, title.begin(), [](unsigned char c) { return std::toupper(c); });
  return fmt::format(
             ".TH {0} 1 \"\" \"kprobe-tools {1}\"\n.nh\n.ad l\n.SH NAME\n{2} \\- {3}\n"
             ".SH SYNOPSIS\n.B {2}\n.I COMMAND\n[\\fIOPTION\\fR...] [\\fIOPERAND\\fR...]\n"
             ".SH EXAMPLES\n{4}.SH COMMANDS\n{5}",
             title, PROJECT_VERSION, tool.name, tool.summary, details_of(tool),
             subsections_of(tool, tool.name)) +
         fmt::format(kCommonSections, tool.name == "kprobe" ? "ktrace" : "kprobe");
}

}  // namespace cli

#include "trace/script/skeleton.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.h"
#include "trace/script/handlers.h"
#include "tracefs/definition.h"

namespace trace::script {
namespace {

constexpr std::string_view kReserved =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass print raise return try "
    "while with yield event_name context common_cpu common_secs common_nsecs common_pid "
    "common_comm common_callchain";

/// The events that can have a handler of their own. A recording's names must not become code.
std::vector<const format::EventFormat*> formats_of(const model::Session& session) {
  std::vector<const format::EventFormat*> formats;
  for (const model::EventType& type : session.types()) {
    if (type.format != nullptr && std::ranges::count(formats, type.format) == 0 &&
        base::is_identifier(type.format->system() + '_' + type.format->name())) {
      formats.push_back(type.format);
    }
  }
  return formats;
}

std::vector<std::string> parameters_of(const format::EventFormat& format) {
  const std::vector<std::string_view> reserved = base::words(kReserved);
  std::set<std::string> taken(reserved.begin(), reserved.end());
  std::vector<std::string> names;
  for (const format::Field* field : handler_fields(format)) {
    std::string name = base::is_identifier(field->name) ? field->name : "field";
    while (!taken.insert(name).second) name += '_';
    names.push_back(name);
  }
  return names;
}

/// `pattern` with each of `names` for its {0}.
std::string each(const std::vector<std::string>& names, std::string_view pattern) {
  std::string text;
  for (const std::string& name : names) text += fmt::format(fmt::runtime(pattern), name);
  return text;
}

}  // namespace

std::string python_skeleton(const model::Session& session) {
  std::string text =
      R"(# Handlers for 'ktrace script -s'. A handler that declares one more parameter
# also gets the whole sample as a dict.


def trace_begin():
    pass


def trace_end():
    pass
)";
  for (const format::EventFormat* format : formats_of(session)) {
    const std::vector<std::string> names = parameters_of(*format);
    text += fmt::format(R"(

def {}__{}(
        event_name, context, common_cpu, common_secs, common_nsecs,
        common_pid, common_comm, common_callchain{}):
    print(f"{{common_secs}}.{{common_nsecs:09}} {{common_comm!r}} {{event_name}}"{})
)",
                        format->system(), format->name(), each(names, ",\n        {0}"),
                        each(names, ",\n          f\"{0}={{{0}!r}}\""));
  }
  return text + R"(

def trace_unhandled(event_name, context, fields):
    print(repr(event_name), fields)


def process_event(sample):
    print({key: sample.get(key) for key in ("ev_name", "comm", "symbol")})
)";
}

std::string perl_skeleton(const model::Session& session) {
  std::string text = R"(# Handlers for 'ktrace script -s'.
use strict;
use warnings;

# Traced text may hold anything, and a value that could not be read is undef.
sub shown { return ($_[0] // '(fault)') =~ s/([^ -~])/sprintf('\\x%02x', ord $1)/ger }

sub trace_begin { }

sub trace_end { }
)";
  for (const format::EventFormat* format : formats_of(session)) {
    const std::vector<std::string> names = parameters_of(*format);
    text += fmt::format(R"(
sub {}::{} {{
    my ($event_name, $context, $common_cpu, $common_secs, $common_nsecs,
        $common_pid, $common_comm, $common_callchain{}) = @_;
    printf '%d.%09d %s %s', $common_secs, $common_nsecs, shown($common_comm), $event_name;{}
    print "\n";
}}
)",
                        format->system(), format->name(), each(names, ",\n        ${0}"),
                        each(names, "\n    print ' {0}=', shown(${0});"));
  }
  return text + R"(
sub trace_unhandled {
    my ($event_name) = @_;
    print shown($event_name), "\n";
}
)";
}

}  // namespace trace::script

#include "probe/site/tracepoints.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/suggest.h"
#include "base/text.h"
#include "probe/target/types.h"
#include "tracefs/tracefs.h"

namespace probe {
namespace {

/// The function that calls a tracepoint's handlers. It takes a pointer, and then the arguments.
std::string iterator_of(const Point& point) {
  return "__traceiter_" + point.name.text;
}

/// The running kernel's events of a system. None if tracefs is closed to this user.
std::vector<std::string> events_of_system(const std::string& system) try {
  std::vector<std::string> names;
  for (const schema::EventName& event : tracefs::Tracefs::find().events(system))
    names.push_back(event.name);
  return names;
} catch (const base::Error&) {
  return {};
}

bool is_function_of_module(const Point& point, Targets& targets) try {
  Warnings ignored;
  return !find_sites(point, {targets.of(point), ignored}).empty();
} catch (const base::Error&) {
  return false;
}

dwarf::TypePtr prototype_of(const std::string& function, const Target& target) {
  if (dwarf::DebugInfo* info = target.debug_info()) {
    const std::vector<dwarf::Instance> copies = info->index().instances(function);
    return copies.empty() ? nullptr : info->as_type(copies[0].die.origin());
  }
  if (target.btf() == nullptr) return nullptr;
  const std::vector<dwarf::TypePtr> found = target.btf()->find_functions(function);
  return found.empty() ? nullptr : found[0];
}

Object tracepoint_argument(std::string name, dwarf::TypePtr type, std::size_t index) {
  Object object = value_of(std::move(type), leaf(Expr::Kind::argument, index));
  object.name = std::move(name);
  return object;
}

/// All system calls share two tracepoints, so the prototype of one is only in its event's format:
/// "field:const char * filename;	offset:24;	size:8;	signed:0;" for each word after its
/// number.
std::vector<Object> arguments_in_format(const Point& point, Target& target) {
  constexpr std::string_view kLabel = "field:";
  const std::string format =
      tracefs::Tracefs::find().read(fmt::format("events/syscalls/{}/format", point.name.text));
  std::vector<Object> arguments;
  bool is_past_number = false;
  for (std::string_view line : base::lines(format)) {
    line = base::trim(line.substr(0, line.find(';')));
    if (!line.starts_with(kLabel) || line.find("__data_loc") != std::string_view::npos) continue;
    line.remove_prefix(kLabel.size());
    const std::string_view name = line.substr(line.rfind(' ') + 1);
    if (!std::exchange(is_past_number, is_past_number || name == "__syscall_nr")) continue;
    dwarf::TypePtr type = dwarf::integer_type("unsigned long", 8, false);
    try {
      type = Types(target, {}).find(parse_type(line.substr(0, line.size() - name.size())));
    } catch (const base::Error&) {
      // The word is still true without its type.
    }
    arguments.push_back(tracepoint_argument(std::string(name), std::move(type), arguments.size()));
  }
  return arguments;
}

}  // namespace

std::optional<Point> as_tracepoint(const Point& point, Targets& targets) {
  if (point.kind == Point::Kind::tracepoint) return point;
  const bool is_two_names = point.kind == Point::Kind::function && point.module &&
                            base::is_identifier(point.name.text) && !point.file && !point.pattern &&
                            !point.offset && !point.line && !point.is_return;
  if (!is_two_names || !targets.choice().binary.empty()) return std::nullopt;
  const std::vector<std::string> events = events_of_system(point.module.text);
  const bool is_misspelt =
      !events.empty() && ::access(("/sys/module/" + point.module.text).c_str(), F_OK) != 0;
  bool is_event = is_misspelt || std::ranges::count(events, point.name.text) > 0;
  if (events.empty() && !targets.choice().vmlinux.empty() && targets.choice().module.empty())
    is_event = !targets.chosen().symbols().named(iterator_of(point)).empty();
  if (!is_event || is_function_of_module(point, targets)) return std::nullopt;
  return Point{.kind = Point::Kind::tracepoint,
               .span = point.span,
               .provider = point.module,
               .name = point.name};
}

Site tracepoint_site(const Point& point, Target& target) {
  Site site{.function = point.name.text, .label = point.provider.text + ':' + point.name.text};
  const std::vector<std::string> events =
      target.is_running() ? events_of_system(point.provider.text) : std::vector<std::string>();
  if (!events.empty() && std::ranges::count(events, point.name.text) == 0)
    fail(point.span, fmt::format("there is no event {}", site.label),
         base::did_you_mean(point.name.text, events));
  if (point.provider.text == "syscalls") {
    site.tracepoint_arguments = arguments_in_format(point, target);
    return site;
  }
  const dwarf::TypePtr prototype = prototype_of(iterator_of(point), target);
  if (!prototype) {
    fail(point.span, fmt::format("{} describes no tracepoint {}", target.title(), site.label),
         target.debug_info() == nullptr
             ? target.no_debuginfo_hint()
             : "'ktrace list' shows the events; one that is a probe takes no further values");
  }
  const std::vector<dwarf::Member> parameters = prototype->members();
  std::vector<Object>& arguments = site.tracepoint_arguments.emplace();
  for (std::size_t index = 1; index < parameters.size(); ++index)
    arguments.push_back(
        tracepoint_argument(parameters[index].name, parameters[index].type, index - 1));
  return site;
}

void fail_unknown_argument(const Word& name, const Site& site) {
  std::vector<std::string> names;
  for (const Object& argument : site.tracepoint_arguments.value()) names.push_back(argument.name);
  const std::string hint = base::did_you_mean(name.text, names);
  fail(name.span, fmt::format("the tracepoint {} has no argument '{}'", site.label, name.text),
       hint.empty() ? fmt::format("it has {}; its fields are shown without being named",
                                  fmt::join(names, ", "))
                    : hint);
}

}  // namespace probe

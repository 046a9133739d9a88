#include "why/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "trace/format/json_writer.h"

namespace why {
namespace {

using trace::format::JsonWriter;
using Reason = Verdict::Reason;

constexpr std::array kReasons = {"condition", "callee", "stored",  "fault",
                                 "computed",  "always", "argument"};

std::optional<std::string_view> text_or_null(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// Leaves the object open.
JsonWriter& begin_line(JsonWriter& json, const Line& line) {
  return json.begin_object()
      .member("file", line.file)
      .member("line", line.number)
      .member("function", line.function)
      .member("text", text_or_null(line.text));
}

void add_cause(JsonWriter& json, const Explanation& explanation) {
  if (!explanation.decided_at) {
    json.member("decided_at", std::nullopt).member("doubt", explanation.doubt);
    json.key("candidates").begin_array();
    for (const Line& line : explanation.candidates) begin_line(json, line).end_object();
    json.end_array();
    return;
  }
  begin_line(json.key("decided_at"), *explanation.decided_at).end_object();
  json.member("reason", std::string_view(kReasons[static_cast<int>(explanation.reason)]));
  if (explanation.doomed_at) begin_line(json.key("doomed_at"), *explanation.doomed_at).end_object();
  if (!explanation.callee.empty()) json.member("callee", explanation.callee);
}

std::string place_of(const Line& line) {
  return base::printable(fmt::format("{}:{}", line.file, line.number));
}

std::string source_of(const Line& line) {
  std::string text = line.text;
  std::ranges::replace(text, '\t', ' ');
  return base::printable(text);
}

std::string result_text(const Failure& failure) {
  if (failure.value == 0) return "NULL";
  if (failure.name.empty()) return std::to_string(failure.value);
  return fmt::format("{} ({})", failure.value, failure.name);
}

std::string cause_text(const Explanation& explanation) {
  if (!explanation.decided_at) {
    std::string text =
        fmt::format("  no line is certain: {}\n", base::printable(explanation.doubt));
    for (const Line& line : explanation.candidates)
      text += fmt::format("    candidate {}  {}\n", place_of(line), source_of(line));
    return text;
  }
  const Line& line = *explanation.decided_at;
  std::string text =
      fmt::format("  decided at {} in {}\n", place_of(line), base::printable(line.function));
  if (!line.text.empty()) text += fmt::format("      {}\n", source_of(line));
  const std::string callee = explanation.callee.empty() ? "the function called there"
                                                        : base::printable(explanation.callee);
  switch (explanation.reason) {
    case Reason::callee:
      if (!explanation.is_indirect)
        return text + fmt::format("  {} returned it; --depth or --into looks inside\n", callee);
      return text +
             fmt::format("  {} returned it, called through a pointer; --into {} looks inside\n",
                         callee, explanation.callee.empty() ? "FUNCTION" : callee);
    case Reason::stored:
      return text + fmt::format("  {} stored it through a pointer\n", callee);
    case Reason::fault:
      return text + "  an access to memory faulted there\n";
    case Reason::computed:
      return text + "  it was loaded or computed there\n";
    case Reason::always:
      return text + "  no branch could have avoided it\n";
    case Reason::argument:
      return text + "  its caller had passed it in\n";
    default:
      if (!explanation.doomed_at || explanation.doomed_at == line) return text;
      return text + fmt::format("  that chose among errors; one was certain from {} on\n      {}\n",
                                place_of(*explanation.doomed_at),
                                source_of(*explanation.doomed_at));
  }
}

std::string path_text(const std::vector<Waypoint>& path) {
  constexpr std::size_t kMaxShown = 40;
  constexpr std::size_t kWideText = 80;
  const std::size_t skipped = path.size() - std::min(path.size(), kMaxShown);
  std::string text = skipped > 0 ? fmt::format("    ({} before these)\n", skipped) : "";
  std::size_t width = 0;
  for (std::size_t index = skipped; index < path.size(); ++index)
    width = std::max(width, place_of(path[index].line).size());
  for (std::size_t index = skipped; index < path.size(); ++index) {
    const auto& [line, callee, depth] = path[index];
    std::string what = source_of(line);
    if (const std::size_t gap = what.find(' ', kWideText); gap != std::string::npos)
      what.replace(gap + 1, std::string::npos, "...");
    const bool is_evident = what.find(callee) != std::string::npos;
    if (!is_evident)
      what += fmt::format("{}-> {}", what.empty() ? "" : "  ", base::printable(callee));
    text += fmt::format("    {:{}}{:<{}}  {}\n", "", 2 * depth, place_of(line), width, what);
  }
  return text;
}

}  // namespace

std::string failure_json(const trace::model::Event& event, Failure failure,
                         const Explanation& explanation) {
  trace::format::Buffer out;
  JsonWriter json(out);
  json.begin_object().member("time", event.time).member("cpu", event.cpu);
  json.member("pid", event.pid).member("tid", event.tid).member("comm", event.comm());
  json.member("retval", failure.value).member("error", text_or_null(failure.name));
  add_cause(json, explanation);
  if (explanation.is_search_cut) json.member("search_cut", true);
  json.key("path").begin_array();
  for (const auto& [line, callee, depth] : explanation.path) {
    begin_line(json, line).member("depth", depth);
    if (!callee.empty()) json.member("callee", callee);
    json.end_object();
  }
  json.end_array().end_object().end_line();
  return std::string(out.view());
}

bool Summary::add(const trace::model::Event& event, Failure failure,
                  const Explanation& explanation) {
  Group& group = groups_[{failure.value, explanation.decided_at, explanation.callee,
                          explanation.doubt, explanation.candidates}];
  if (group.count == 0)
    group = {failure, explanation, fmt::format("{} {}", base::printable(event.comm()), event.tid)};
  group.has_other_paths = group.has_other_paths || group.first.path != explanation.path;
  group.is_search_cut = group.is_search_cut || explanation.is_search_cut;
  ++failures_;
  return ++group.count == 1;
}

std::string Summary::text(const std::string& function) const {
  std::vector<const Group*> ranked;
  for (const auto& [key, group] : groups_) ranked.push_back(&group);
  std::ranges::stable_sort(ranked, std::greater(), &Group::count);
  std::string text;
  for (const Group* group : ranked) {
    text += fmt::format("{}{} returned {} in {}, first in {}\n", text.empty() ? "" : "\n", function,
                        result_text(group->failure), base::counted(group->count, "call"),
                        group->first_caller);
    text += cause_text(group->first);
    if (group->is_search_cut)
      text +=
          "  there were more ways between the probes than were tried; another may name another "
          "line\n";
    if (group->first.path.empty()) continue;
    text += group->has_other_paths ? "  path of the first:\n" : "  path:\n";
    text += path_text(group->first.path);
  }
  return text;
}

}  // namespace why

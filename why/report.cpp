#include "why/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "trace/format/json_writer.h"

namespace why {
namespace {

using trace::format::JsonWriter;
using Reason = Verdict::Reason;

constexpr std::array kReasons = {"condition", "callee", "stored",  "fault",
                                 "computed",  "always", "argument"};
constexpr std::size_t kWidth = 80;
constexpr std::size_t kSourceIndent = 6;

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
  if (explanation.because) begin_line(json.key("because"), *explanation.because).end_object();
  if (explanation.converted_at) {
    begin_line(json.key("converted_at"), *explanation.converted_at).end_object();
    json.member("made_as", explanation.made_as.value);
  }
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

std::string variables_text(const std::vector<Variable>& variables) {
  std::string text;
  for (const Variable& each : variables)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", base::printable(each.name), each.text);
  return text;
}

/// Under the condition: a mark at the clause that was true, and its variables.
std::string clause_text(const Explanation& explanation) {
  if (!explanation.clause) return "";
  const Clause& clause = *explanation.clause;
  std::vector<Variable> own = explanation.variables;
  std::erase_if(own, [&](const Variable& each) {
    return std::ranges::count(clause.own_variables, each.name) == 0;
  });
  const std::string values = variables_text(own);
  if (clause.text.empty()) return values.empty() ? "" : fmt::format("          {}\n", values);
  const Line& line = *explanation.decided_at;
  const std::string indent(kSourceIndent, ' ');
  if (kSourceIndent + line.text.size() > kWidth) {
    return fmt::format("  this part was true:\n{}{}\n{}", indent, source_of({.text = clause.text}),
                       values.empty() ? "" : indent + values + '\n');
  }
  const std::string mark =
      indent + std::string(clause.offset, ' ') + '^' + std::string(clause.text.size() - 1, '~');
  if (values.empty()) return mark + '\n';
  const bool fits = mark.size() + 3 + values.size() <= kWidth;
  return fmt::format("{}{}{}\n", mark, fits ? "   " : '\n' + indent, values);
}

std::string place_and_source(std::string_view words, const Line& line) {
  std::string text =
      fmt::format("  {} {} in {}\n", words, place_of(line), base::printable(line.function));
  return line.text.empty() ? text : text + fmt::format("      {}\n", source_of(line));
}

std::string reason_text(const Explanation& explanation) {
  const std::string callee = explanation.callee.empty() ? "the function called there"
                                                        : base::printable(explanation.callee);
  switch (explanation.reason) {
    case Reason::callee:
      if (touches_user_memory(callee)) return fmt::format("  {} returned it\n", callee);
      if (!explanation.is_indirect)
        return fmt::format("  {} returned it; --rerun, --depth or --into looks inside\n", callee);
      return fmt::format(
          "  {} returned it, called through a pointer; --rerun or --into {} looks inside\n", callee,
          explanation.callee.empty() ? "FUNCTION" : callee);
    case Reason::stored:
      return fmt::format("  {} stored it through a pointer\n", callee);
    case Reason::fault:
      return "  an access to memory faulted there\n";
    case Reason::computed:
      return "  it was computed there, or taken from a table\n";
    case Reason::always:
      return explanation.is_default ? "  it is always stored there, and no later store was seen\n"
                                    : "  no branch could have avoided it\n";
    case Reason::argument:
      return "  its caller had passed it in\n";
    default:
      return "";
  }
}

std::string cause_text(const Explanation& explanation) {
  if (!explanation.decided_at) {
    std::string text =
        fmt::format("  no line is certain: {}\n", base::printable(explanation.doubt));
    for (const Line& line : explanation.candidates)
      text += fmt::format("    candidate {}  {}\n", place_of(line), source_of(line));
    return text;
  }
  std::string text = place_and_source("decided at", *explanation.decided_at) +
                     clause_text(explanation) + reason_text(explanation);
  if (explanation.because) text += place_and_source("because of", *explanation.because);
  if (explanation.converted_at) {
    text += fmt::format("  that made {}, which was\n", result_text(explanation.made_as)) +
            place_and_source("converted at", *explanation.converted_at);
  }
  if (!explanation.doomed_at || explanation.doomed_at == explanation.decided_at) return text;
  return text +
         fmt::format(
             "  that line only chose among errors; failing was certain from\n  {}\n      {}\n",
             place_of(*explanation.doomed_at), source_of(*explanation.doomed_at));
}

std::string chain_text(const std::vector<std::string>& chain) {
  std::string text;
  std::size_t line_start = 0;
  for (const std::string& name : chain) {
    if (text.empty()) {
      text = "  ";
    } else if (text.size() - line_start + name.size() + 3 > kWidth) {
      line_start = text.size() + 1;
      text += "\n    > ";
    } else {
      text += " > ";
    }
    text += base::printable(name);
  }
  return text.empty() ? text : text + '\n';
}

/// Cuts at a blank, unless that would leave too little.
std::string cut_to(std::string text, std::size_t room) {
  if (text.size() <= room) return text;
  const std::size_t most = room - std::string_view("...").size();
  const std::size_t blank = text.rfind(' ', most - 1);
  const bool ends_word = blank != std::string::npos && 2 * blank >= most;
  return text.replace(ends_word ? blank + 1 : most, std::string::npos, "...");
}

/// A branch is marked "?", and a call ">". `width` is that of the widest place.
std::string waypoint_text(const Waypoint& waypoint, std::size_t width, std::size_t room) {
  constexpr std::size_t kLeastSource = 16;
  std::string what = cut_to(source_of(waypoint.line), room);
  if (what.find(waypoint.callee) == std::string::npos) {
    const std::string arrow = "-> " + base::printable(waypoint.callee);
    const bool has_room = !what.empty() && arrow.size() + 2 + kLeastSource <= room;
    what =
        has_room ? cut_to(source_of(waypoint.line), room - arrow.size() - 2) + "  " + arrow : arrow;
  }
  return fmt::format("    {} {:<{}}  {}\n", waypoint.is_call ? '>' : '?', place_of(waypoint.line),
                     width, what);
}

/// The answer itself follows, so the short form leaves out the last waypoint.
std::string path_text(const Explanation& explanation, bool is_verbose, bool has_other_paths) {
  constexpr std::size_t kFewSteps = 3;
  constexpr std::size_t kLeastRoom = 24;
  std::span<const Waypoint> path = explanation.path;
  if (!is_verbose && !path.empty() && explanation.decided_at) path = path.first(path.size() - 1);
  if (!is_verbose) path = path.last(std::min(path.size(), kFewSteps));
  if (path.empty()) return "";
  std::size_t width = 0;
  for (const Waypoint& each : path) width = std::max(width, place_of(each.line).size());
  const std::size_t room =
      is_verbose ? kWidth : std::max(kLeastRoom, kWidth - std::min(kWidth, width + 8));
  std::string text = fmt::format("  {}{}:\n", is_verbose ? "path" : "last steps",
                                 has_other_paths ? " of the first" : "");
  std::string function;
  for (const Waypoint& each : path) {
    if (is_verbose && std::exchange(function, each.line.function) != each.line.function)
      text += fmt::format("    in {}\n", base::printable(function));
    text += waypoint_text(each, width, room);
  }
  return text;
}

/// All that follows a failure's heading. The answer comes last, where a terminal leaves the eye.
std::string body_text(const FailedCall& call, const Explanation& explanation, bool is_verbose,
                      bool has_other_paths) {
  std::string text = call.fields.empty() ? "" : fmt::format("  {}\n", variables_text(call.fields));
  if (!call.stack_text.empty()) text += "  called from:\n" + call.stack_text;
  if (explanation.chain.size() > 1 || !call.system_call.empty())
    text += chain_text(explanation.chain);
  return text + path_text(explanation, is_verbose, has_other_paths) + cause_text(explanation);
}

void add_variables(JsonWriter& json, std::string_view key, const std::vector<Variable>& variables) {
  json.key(key).begin_object();
  for (const Variable& each : variables) json.member(each.name, JsonWriter::Verbatim{each.json});
  json.end_object();
}

}  // namespace

std::string result_text(const Failure& failure) {
  if (failure.name.empty()) return std::to_string(failure.value);
  if (failure.value >= 0) return std::string(failure.name);
  return fmt::format("{} ({})", failure.value, failure.name);
}

std::string failure_json(const FailedCall& call, const Explanation& explanation) {
  trace::format::Buffer out;
  JsonWriter json(out);
  json.begin_object().member("time", call.time).member("cpu", call.cpu);
  json.member("pid", call.pid).member("tid", call.tid).member("comm", call.comm);
  if (!call.system_call.empty()) json.member("syscall", call.system_call);
  if (!call.path.empty()) json.member("filename", call.path);
  if (!call.fields.empty()) add_variables(json, "fields", call.fields);
  json.member("retval", call.failure.value).member("error", text_or_null(call.failure.name));
  json.key("chain").begin_array();
  for (const std::string& name : explanation.chain) json.value(name);
  json.end_array();
  add_cause(json, explanation);
  json.member("clause", explanation.clause ? text_or_null(explanation.clause->text) : std::nullopt);
  add_variables(json, "values", explanation.variables);
  if (explanation.is_search_cut) json.member("search_cut", true);
  out.add(call.stack_json);
  json.key("path").begin_array();
  for (const Waypoint& each : explanation.path) {
    begin_line(json, each.line).member("depth", each.depth);
    if (!each.callee.empty()) json.member("callee", each.callee);
    json.end_object();
  }
  json.end_array().end_object().end_line();
  return std::string(out.view());
}

bool Summary::add(const FailedCall& call, const Explanation& explanation) {
  Group& group = groups_[{call.failure.value, explanation.decided_at,
                          explanation.clause ? explanation.clause->text : explanation.callee,
                          explanation.doubt, explanation.candidates}];
  if (group.count == 0) group = {call, explanation};
  group.has_other_paths = group.has_other_paths || group.explanation.path != explanation.path;
  ++failures_;
  return ++group.count == 1;
}

std::string Summary::text(const std::string& function, bool is_verbose) const {
  std::vector<const Group*> ranked;
  for (const auto& [key, group] : groups_) ranked.push_back(&group);
  std::ranges::stable_sort(ranked, std::greater(), &Group::count);
  std::string text;
  for (const Group* group : ranked) {
    const FailedCall& call = group->call;
    text += fmt::format("{}{} returned {} in {}, first in {} {}\n", text.empty() ? "" : "\n",
                        function, result_text(call.failure), base::counted(group->count, "call"),
                        base::printable(call.comm), call.tid);
    text += body_text(call, group->explanation, is_verbose, group->has_other_paths);
  }
  return text;
}

std::string system_call_text(const FailedCall& call, const Explanation& explanation,
                             bool is_verbose) {
  return fmt::format("{}(2) {} {}{}\n", call.system_call,
                     call.is_in_message ? "sent a netlink request that got" : "returned",
                     result_text(call.failure),
                     call.path.empty() ? "" : " for " + base::printable(call.path)) +
         body_text(call, explanation, is_verbose, false);
}

}  // namespace why

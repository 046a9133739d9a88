#include "graph/printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "trace/format/json_writer.h"
#include "trace/script/duration_text.h"

namespace graph {
namespace {

using trace::format::JsonWriter;
using trace::script::duration_text;
using Calls = std::vector<const Call*>;

constexpr std::size_t kLineWidth = 80;
constexpr std::size_t kDurationWidth = 8;
constexpr std::size_t kLongestPattern = 8;
constexpr std::size_t kFewestRepeats = 3;

/// "-22 EINVAL", and not "-22 (EINVAL)".
std::string without_brackets(std::string text) {
  if (text.starts_with('-') || text.starts_with("0x"))
    std::erase_if(text, [](char letter) { return letter == '(' || letter == ')'; });
  return text;
}

class TextWriter {
 public:
  TextWriter(const RootCall& root, Tracer& tracer) : root_(root), tracer_(tracer) {}

  std::string write();

 private:
  [[nodiscard]] bool are_alike(const Call& one, const Call& other);
  [[nodiscard]] std::pair<std::size_t, std::size_t> repetition_at(const Calls& calls,
                                                                  std::size_t first);
  [[nodiscard]] std::string call_text(const Calls& same, std::size_t room);
  void add_line(std::string start, const Calls& same);
  void add_callees(const Calls& callers, std::size_t indent);

  const RootCall& root_;
  Tracer& tracer_;
  std::string text_;
  /// The root's probes have read behind its pointers. A callee that gets the same one under the
  /// same name shows the same.
  std::map<std::pair<std::string, std::string>, std::string> decoded_;
};

bool TextWriter::are_alike(const Call& one, const Call& other) {
  if (one.function != other.function || one.end.has_value() != other.end.has_value()) return false;
  const Signature& signature = tracer_.signature_of(one.function);
  return signature.has_failed(one) == signature.has_failed(other);
}

/// The length of the shortest pattern that repeats from there, and how often it does.
std::pair<std::size_t, std::size_t> TextWriter::repetition_at(const Calls& calls,
                                                              std::size_t first) {
  for (std::size_t length = 1; length <= kLongestPattern; ++length) {
    std::size_t end = first + length;
    while (end < calls.size() && are_alike(*calls[end], *calls[end - length])) ++end;
    const std::size_t repeats = (end - first) / length;
    if (repeats >= kFewestRepeats) return {length, repeats};
  }
  return {1, 1};
}

/// What differs between the calls is left out, and so are the arguments that do not fit.
std::string TextWriter::call_text(const Calls& same, std::size_t room) {
  const Call& first = *same.front();
  const Signature& signature = tracer_.signature_of(first.function);
  const bool has_own_values = &first == &root_.call && root_.arguments;
  std::vector<why::Variable> arguments =
      has_own_values ? *root_.arguments : signature.arguments_of(first);
  std::optional<why::Variable> result = signature.result_of(first);
  for (const Call* other : std::span(same).subspan(1)) {
    const std::vector<why::Variable> own = signature.arguments_of(*other);
    for (std::size_t index = 0; index < own.size(); ++index) {
      if (own[index].text != arguments[index].text) arguments[index].text = "...";
    }
    if (result && result->text != signature.result_of(*other)->text) result->text = "...";
  }

  std::string end = ")";
  if (result) end += " = " + without_brackets(result->text);
  if (same.size() > 1) end += fmt::format("  x{}", same.size());
  std::string text = base::printable(signature.name()) + '(';
  for (const why::Variable& argument : arguments) {
    if (argument.text == "?") continue;
    const auto decoded = decoded_.find({argument.name, argument.text});
    const std::string piece =
        fmt::format("{}{}={}", text.ends_with('(') ? "" : ", ", argument.name,
                    decoded != decoded_.end() ? decoded->second : argument.text);
    if (!has_own_values && text.size() + piece.size() + end.size() > room) {
      text += text.ends_with('(') ? "..." : ", ...";
      break;
    }
    text += piece;
  }
  return text + end;
}

void TextWriter::add_line(std::string start, const Calls& same) {
  constexpr std::size_t kEllipsis = 5;
  const std::size_t width = kLineWidth - kDurationWidth;
  start += call_text(same, width - std::min(width, start.size() + kEllipsis));
  std::uint64_t total = 0;
  for (const Call* call : same) total += call->duration().value_or(0);
  text_ += same.front()->end
               ? fmt::format("{:<{}}{:>{}}\n", start, width, duration_text(total), kDurationWidth)
               : start + "  has not returned\n";
}

void TextWriter::add_callees(const Calls& callers, std::size_t indent) {
  Calls calls;
  for (const Call* caller : callers) {
    for (const Call& call : caller->calls) calls.push_back(&call);
  }
  // Under folded calls the order has no meaning any more, so all that are alike come together.
  for (auto next = calls.begin(); callers.size() > 1 && next != calls.end();) {
    const Call& model = **next;
    const auto others = std::stable_partition(
        next, calls.end(), [&](const Call* each) { return are_alike(*each, model); });
    const Calls same(std::exchange(next, others), others);
    add_line(std::string(indent, ' '), same);
    add_callees(same, indent + 2);
  }
  for (std::size_t first = 0; callers.size() == 1 && first < calls.size();) {
    const auto [length, repeats] = repetition_at(calls, first);
    for (std::size_t part = 0; part < length; ++part) {
      Calls same;
      for (std::size_t turn = 0; turn < repeats; ++turn)
        same.push_back(calls[first + turn * length + part]);
      add_line(std::string(indent, ' '), same);
      add_callees(same, indent + 2);
    }
    first += length * repeats;
  }
}

std::string TextWriter::write() {
  const Call& call = root_.call;
  for (const why::Variable& raw : tracer_.signature_of(call.function).arguments_of(call)) {
    for (const why::Variable& own : root_.arguments.value_or(std::vector<why::Variable>())) {
      if (own.name == raw.name && raw.text.starts_with("0x"))
        decoded_[{raw.name, raw.text}] = own.text;
    }
  }
  // The task stands on a line of its own, which leaves the calls the whole width.
  text_ = fmt::format("{} {}", base::printable(root_.comm), root_.tid);
  if (root_.overhead && call.end)
    text_ += fmt::format(", about {} of it in probes", duration_text(*root_.overhead));
  text_ += '\n';
  add_line("  ", {&call});
  add_callees({&call}, 4);
  if (root_.dropped > 0)
    text_ += fmt::format("  there was no room for {} more calls\n", root_.dropped);
  if (root_.has_gaps) text_ += "  events were lost meanwhile, so calls may be missing\n";
  return std::move(text_);
}

void add_call(JsonWriter& json, const Call& call, const std::vector<why::Variable>* own,
              Tracer& tracer) {
  const Signature& signature = tracer.signature_of(call.function);
  json.member("function", signature.name());
  json.member("module",
              signature.module().empty() ? std::nullopt : std::optional(signature.module()));
  json.key("args").begin_object();
  for (const why::Variable& each : own != nullptr ? *own : signature.arguments_of(call))
    json.member(each.name, JsonWriter::Verbatim{each.json});
  const std::optional<why::Variable> result = signature.result_of(call);
  json.end_object().member("retval",
                           JsonWriter::Verbatim{result ? std::string_view(result->json) : "null"});
  json.member("duration", call.duration()).key("calls").begin_array();
  for (const Call& callee : call.calls) {
    add_call(json.begin_object(), callee, nullptr, tracer);
    json.end_object();
  }
  json.end_array();
}

}  // namespace

std::string tree_text(const RootCall& root, Tracer& tracer) {
  return TextWriter(root, tracer).write();
}

std::string tree_json(const RootCall& root, Tracer& tracer) {
  trace::format::Buffer out;
  JsonWriter json(out);
  json.begin_object().member("time", root.call.begin).member("pid", root.pid);
  json.member("tid", root.tid).member("comm", root.comm);
  add_call(json, root.call, root.arguments ? &*root.arguments : nullptr, tracer);
  json.member("overhead", root.overhead);
  if (root.dropped > 0 || root.has_gaps) json.member("incomplete", true);
  json.end_object().end_line();
  return std::string(out.view());
}

}  // namespace graph

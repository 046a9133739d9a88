#include "probe/query/completion.h"

#include <algorithm>

#include "base/text.h"
#include "probe/query/queries.h"
#include "probe/site/tracepoints.h"
#include "probe/value/evaluate.h"
#include "probe/value/flags.h"
#include "probe/value/formats.h"

namespace probe {
namespace {

using Words = std::vector<std::string>;

Words functions(Target& target, std::string_view stem) {
  const auto fits = [&](std::string_view name) { return name.starts_with(stem); };
  // Finding the inlined copies of a kernel's functions takes too long, so their names must do.
  const bool is_large = target.image().kind == Image::Kind::kernel;
  Words all;
  for (const ListedFunction& each : list_functions(target, fits, !is_large))
    all.push_back(each.name);
  if (is_large && target.debug_info() != nullptr) {
    for (const std::string_view name :
         target.debug_info()->index().names(dwarf::NameKind::function)) {
      if (fits(name)) all.emplace_back(name);
    }
  }
  return all;
}

NextWords complete_point(std::string_view text, Targets& targets) {
  std::size_t start = text.rfind('=') + 1;
  Words words;
  if (text.substr(start).starts_with('%')) {
    const elf::File* file = targets.chosen().code();
    for (const elf::Marker& marker : file ? elf::markers(*file) : std::vector<elf::Marker>())
      words.push_back('%' + marker.provider + ':' + marker.name);
    return {start, words};
  }
  if (const std::size_t percent = text.rfind('%'); percent != std::string_view::npos)
    return {percent, {"%return"}};
  const std::size_t colon =
      targets.choice().binary.empty() ? text.find(':', start) : std::string_view::npos;
  if (colon == std::string_view::npos)
    return {start, functions(targets.chosen(), text.substr(start))};
  const Point in_module{.module = {std::string(text.substr(start, colon - start)), {}}};
  start = colon + 1;
  return {start, functions(targets.of(in_module), text.substr(start))};
}

/// The term within `term` that ends in "->*" or ".*". Null if there is none.
const Term* open_member(const Term& term) {
  const bool selects = term.kind == Term::Kind::arrow || term.kind == Term::Kind::member;
  if (selects && term.name.text == "*") return &term;
  for (const Term& operand : term.operands) {
    if (const Term* found = open_member(operand)) return found;
  }
  return nullptr;
}

/// `head` with the brackets that it has left open.
std::string with_closing_brackets(std::string head) {
  std::string closing;
  for (const char c : head) {
    if (c == '(' || c == '[') closing.insert(0, 1, c == '(' ? ')' : ']');
    if (c == ')' || c == ']') closing.erase(0, 1);
  }
  return head += closing;
}

/// `head` ends in "->" or ".".
Words members(const std::string& head, Targets& targets) {
  const Spec spec = parse_spec(with_closing_brackets(head + '*'));
  const Argument& last = spec.arguments.back();
  const Term* term = open_member(last.format.count ? *last.format.count : last.value);
  if (term == nullptr) return {};
  const Point point = as_tracepoint(spec.point, targets).value_or(spec.point);
  Target& target = targets.of(point);
  Warnings ignored;
  const auto groups = find_sites(point, {target, ignored, false, targets.choice().source});
  Words all;
  for (const dwarf::Member& member :
       visible_members(Evaluator(target, groups.at(0).sites.at(0)).record_of(*term).type)) {
    all.push_back(member.name);
  }
  return all;
}

Words variables(const Point& point, Targets& targets) {
  Warnings ignored;
  Words all;
  for (const SiteVariables& site : list_variables(point, false, targets, ignored)) {
    for (const ListedVariable& each : site.variables) {
      // 'ktrace watch' takes the parameters in a return probe.
      if (each.absence.reason.empty() || (point.is_return && each.kind == "parameter"))
        all.push_back(each.name);
    }
  }
  return all;
}

}  // namespace

NextWords complete(std::string_view text, Targets& targets) {
  if (text.find(' ') == std::string_view::npos) return complete_point(text, targets);
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$'; };
  const std::string head(text.begin(),
                         std::find_if_not(text.rbegin(), text.rend(), in_word).base());
  const std::string_view before = base::trim(head);
  if (before.ends_with("->") || before.ends_with('.')) return {head.size(), members(head, targets)};
  if (head.ends_with('@') && !head.ends_with(" @")) return {head.size(), {"exit", "user"}};
  if (before.ends_with("flags(")) return {head.size(), flag_families()};
  if (before.ends_with(':')) return {head.size(), {kTypeNames.begin(), kTypeNames.end()}};
  const Point point = parse_spec(text.substr(0, text.find(' '))).point;
  Words words = variables(point, targets);
  if (text.substr(head.size()).starts_with('$'))
    words.insert(words.end(), {"$comm", "$params", "$vars"});
  // They are offered only once they are begun, so that a lone variable completes at once.
  if (text.size() > head.size() && targets.choice().binary.empty())
    words.insert(words.end(), {"current", "this_cpu_ptr", "per_cpu_ptr"});
  return {head.size(), words};
}

}  // namespace probe

#include "cli/kprobe/perf_spelling.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <utility>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/completion.h"

namespace cli::kprobe {
namespace {

struct Action {
  std::string_view flag;
  std::string_view long_flag;
  std::string_view subcommand;
  bool needs_value = true;
};

constexpr std::array<Action, 7> kActions = {{{"-a", "--add", "add"},
                                             {"-D", "--definition", "add"},
                                             {"-d", "--del", "del"},
                                             {"-L", "--line", "lines"},
                                             {"-V", "--vars", "vars"},
                                             {"-l", "--list", "list", false},
                                             {"-F", "--funcs", "funcs", false}}};

const Command* find_subcommand(const Command& tool, std::string_view name) {
  const auto found = std::ranges::find(tool.subcommands, name, &Command::name);
  return found == tool.subcommands.end() ? nullptr : &*found;
}

const Action* find_action(std::string_view flag) {
  const auto* found = std::ranges::find_if(
      kActions, [&](const Action& each) { return flag == each.flag || flag == each.long_flag; });
  return found == kActions.end() ? nullptr : found;
}

/// A command line, taken apart without knowing its subcommand.
struct Parts {
  std::vector<Arguments> options;                 // Each with its value.
  std::map<std::string_view, Arguments> actions;  // The operands of each subcommand.
  Arguments words;
  std::optional<Arguments> native;  // The whole call, if it has a subcommand.
};

Parts take_apart(const Arguments& typed, const Command& tool) {
  Parts parts;
  for (std::deque<std::string> rest(typed.begin(), typed.end()); !rest.empty();) {
    const std::string word = rest.front();
    rest.pop_front();
    if (word == "--") {
      parts.words.insert(parts.words.end(), rest.begin(), rest.end());
      break;
    }
    if (parts.words.empty() && parts.actions.empty() && find_subcommand(tool, word) != nullptr) {
      Arguments& call = parts.native.emplace(Arguments{word});
      for (const Arguments& option : parts.options)
        call.insert(call.end(), option.begin(), option.end());
      call.insert(call.end(), rest.begin(), rest.end());
      break;
    }
    // "-8(%sp)" and "->" are parts of a spec.
    if (word.size() < 2 || word[0] != '-' ||
        (word[1] != '-' && std::isalpha(static_cast<unsigned char>(word[1])) == 0)) {
      parts.words.push_back(word);
      continue;
    }
    const bool is_long = word[1] == '-';
    const std::string name = word.substr(0, is_long ? word.find('=') : 2);
    std::optional<std::string> value;
    if (name.size() < word.size()) value = word.substr(name.size() + (is_long ? 1 : 0));
    const Action* action = find_action(name);
    const bool needs_value = action != nullptr
                                 ? action->needs_value
                                 : std::ranges::any_of(tool.subcommands, [&](const Command& each) {
                                     const Option* option = find_option(each, name);
                                     return option != nullptr && !option->value_name.empty();
                                   });
    if (needs_value && !value) {
      if (rest.empty())
        throw UsageError(
            {.message = fmt::format("{} needs a value", name), .hint = "see 'kprobe --help'"});
      value = rest.front();
      rest.pop_front();
    }
    if (!needs_value && value && !is_long &&
        (action == nullptr || *value == "v" || *value == "x")) {
      rest.push_front('-' + *std::exchange(value, std::nullopt));  // More flags in one word.
    }
    if (name == "-D" || name == "--definition") parts.options.push_back({"-n"});
    Arguments& target = action == nullptr ? parts.options.emplace_back(Arguments{name})
                                          : parts.actions[action->subcommand];
    if (value) target.push_back(*value);
  }
  return parts;
}

/// A lone word that is nearly a subcommand is more likely that than a function of the kernel.
void check_for_typo(const Parts& parts, const Command& tool) {
  const auto names_target = [](const Arguments& option) {
    return option[0] == "-x" || option[0] == "--exec" || option[0] == "-m";
  };
  if (!parts.actions.empty() || std::ranges::any_of(parts.options, names_target)) return;
  const std::string& word = parts.words[0];
  std::vector<std::string_view> names;
  for (const Command& each : tool.subcommands) names.emplace_back(each.name);
  std::string hint =
      word.find_first_of("_ :+*") == std::string::npos ? base::did_you_mean(word, names) : "";
  if (word == "delete" || word == "remove" || word == "rm") hint = "did you mean 'del'?";
  if (word == "help") hint = "see 'kprobe --help'";
  if (!hint.empty())
    throw UsageError({.message = fmt::format("unknown command '{}'", word), .hint = hint});
}

}  // namespace

std::vector<Arguments> translate(const Arguments& typed, const Command& tool) {
  Parts parts = take_apart(typed, tool);
  if (parts.native) return {*parts.native};
  if (parts.actions.empty() && parts.words.empty()) return {typed};
  if (!parts.words.empty()) {
    check_for_typo(parts, tool);
    const std::string joined = fmt::format("{}", fmt::join(parts.words, " "));
    const bool is_query = parts.actions.contains("list") || parts.actions.contains("funcs");
    Arguments& operands = is_query ? parts.actions.begin()->second : parts.actions["add"];
    // "-a vfs_read count" has lost its quotes.
    if (is_query || operands.empty()) {
      operands.push_back(joined);
    } else {
      operands.back() += ' ' + joined;
    }
  }
  if (parts.actions.size() >
      (parts.actions.contains("add") && parts.actions.contains("del") ? 2 : 1)) {
    throw UsageError(
        {.message = fmt::format("one call cannot both {} and {}", parts.actions.begin()->first,
                                parts.actions.rbegin()->first)});
  }
  std::vector<Arguments> calls;
  for (auto action = parts.actions.rbegin(); action != parts.actions.rend();
       ++action) {  // del comes first.
    const Command& command = *find_subcommand(tool, action->first);
    Arguments& call = calls.emplace_back(Arguments{command.name});
    for (const Arguments& option : parts.options) {
      // perf probe takes a target with any action.
      const bool is_for_add = find_option(*find_subcommand(tool, "add"), option[0]) != nullptr;
      const bool is_idle = is_for_add && find_option(command, option[0]) == nullptr;
      if (!is_idle) call.insert(call.end(), option.begin(), option.end());
    }
    call.emplace_back("--");
    call.insert(call.end(), action->second.begin(), action->second.end());
  }
  return calls;
}

Arguments translate_unfinished(Arguments words, const Command& tool) {
  for (auto word = words.begin(); word + 1 != words.end(); ++word) {
    if (const Action* action = find_action(*word)) *word = action->subcommand;
    if (find_subcommand(tool, *word) == nullptr) continue;
    std::rotate(words.begin(), word, word + 1);
    return words;
  }
  const auto fits = [&](const Command& each) { return each.name.starts_with(words.back()); };
  if (!words.back().starts_with('-') && std::ranges::none_of(tool.subcommands, fits))
    words.insert(words.begin(), "add");
  return words;
}

}  // namespace cli::kprobe

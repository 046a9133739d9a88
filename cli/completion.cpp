#include "cli/completion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.h"
#include "cli/manual.h"

namespace cli {
namespace {

Completions complete(const Command& tool, const std::vector<std::string>& words,
                     const Completer& complete_value) {
  const Command* command = &tool;
  const Option* pending = nullptr;
  Unfinished value{.text = words.back()};
  for (auto word = words.begin(); word + 1 != words.end(); ++word) {
    if (*word == "--") return {};
    const std::size_t equals = word->find('=');
    const auto subcommand = std::ranges::find(command->subcommands, *word, &Command::name);
    const Option* option = pending ? pending : find_option(*command, word->substr(0, equals));
    if (option != nullptr && (pending != nullptr || equals != std::string::npos)) {
      value.options[std::string(base::split(option->names, ',').back())] =
          pending != nullptr ? *word : word->substr(equals + 1);
      pending = nullptr;
    } else if (option != nullptr) {
      if (!option->value_name.empty() && !option->value_name.starts_with('[')) pending = option;
    } else if (subcommand != command->subcommands.end()) {
      command = &*subcommand;
    } else if (command->operands.end_options && !word->starts_with('-')) {
      return {};
    } else if (!word->starts_with('-')) {
      value.operands.push_back(*word);
    }
  }
  Completions names;
  if (pending == nullptr && value.text.starts_with('-')) {
    names.candidates = {"--help"};
    for (const Option& option : command->options)
      names.candidates.emplace_back(base::split(option.names, ',').back());
    return names;
  }
  if (pending == nullptr && !command->subcommands.empty()) {
    for (const Command& each : command->subcommands) names.candidates.push_back(each.name);
    return names;
  }
  if (pending != nullptr && std::islower(pending->value_name[0]) != 0) {  // "text|json"
    for (const std::string_view choice : base::split(pending->value_name, '|'))
      names.candidates.emplace_back(choice);
    return names;
  }
  value.command = command->name;
  if (pending != nullptr) value.option = base::split(pending->names, ',').back();
  value.value_name = pending != nullptr ? pending->value_name : command->operands.usage;
  return complete_value(value);
}

void print_completions(const Command& tool, const std::vector<std::string>& words,
                       const Completer& complete_value) try {
  const Completions all = complete(tool, words, complete_value);
  const std::string rest = words.back().substr(all.kept.size());
  std::set<std::string_view> fitting;
  for (const std::string& each : all.candidates) {
    if (each.starts_with(rest) && base::printable(each) == each) fitting.insert(each);
  }
  fmt::print("{}\n{}\n", all.is_open ? "open" : "closed", all.kept);
  for (const std::string_view each : fitting) fmt::print("{}\n", each);
} catch (const std::exception&) {
  // A message would land in the line that is being typed. Running the command shows it.
}

}  // namespace

const Option* find_option(const Command& command, std::string_view name) {
  const auto found = std::ranges::find_if(command.options, [&](const Option& each) {
    return std::ranges::count(base::split(each.names, ','), name) > 0;
  });
  return found == command.options.end() ? nullptr : &*found;
}

bool describe_itself(const Command& tool, const std::vector<std::string>& arguments,
                     const Completer& complete_value, const Translator& translate) {
  if (arguments.size() == 1 && arguments[0] == "--manual") {
    fmt::print("{}", manual_of(tool));
    return true;
  }
  if (arguments.size() < 2 || arguments[0] != "--complete") return false;
  const std::vector<std::string> words(arguments.begin() + 1, arguments.end());
  print_completions(tool, translate ? translate(words, tool) : words, complete_value);
  return true;
}

}  // namespace cli

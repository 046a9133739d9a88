#include "cli/command.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/console.h"

namespace cli {
namespace {

/// Adds the operands, which CLI11 knows only as extras, and the examples, which its later versions
/// would reflow as a footer.
class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Command& command)
      : operands_(command.operands.usage), examples_(command.examples) {}

  std::string make_help(const CLI::App* app, std::string name,
                        CLI::AppFormatMode mode) const override {
    const std::string help = CLI::Formatter::make_help(app, name, mode);
    return examples_.empty() ? help
                             : fmt::format("{}\n\nExamples:\n{}\n", base::trim(help), examples_);
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    const std::string usage = CLI::Formatter::make_usage(app, name);
    return fmt::format("{}\n", base::trim(fmt::format("{} {}", base::trim(usage), operands_)));
  }

 private:
  std::string operands_;
  std::string examples_;
};

void assign(std::string& target, const std::string& value, const Option& /*option*/) {
  target = value;
}

void assign(std::optional<std::string>& target, const std::string& value,
            const Option& /*option*/) {
  target = value;
}

void assign(std::vector<std::string>& target, const std::string& value, const Option& /*option*/) {
  target.push_back(value);
}

void assign(std::optional<std::uint64_t>& target, const std::string& value, const Option& option) {
  target = base::parse_integer<std::uint64_t>(base::trim(value));
  if (!target) {
    throw UsageError({.message = fmt::format("{} takes a whole number, not '{}'",
                                             base::split(option.names, ',').back(), value)});
  }
}

void declare(CLI::App& app, const Option& option, bool* flag) {
  app.add_flag_callback(
      option.names, [flag] { *flag = true; }, option.help);
}

void declare(CLI::App& app, const Option& option,
             const std::function<void(const std::string&)>& take) {
  if (option.value_name.starts_with("[=")) {
    app.add_flag(option.names, option.help)->option_text(option.value_name)->each(take);
  } else if (option.value_name.starts_with('[')) {
    const auto store = [take](const std::string& value) { take(value.empty() ? "true" : value); };
    app.add_option_function<std::string>(option.names, store, option.help)
        ->option_text(option.value_name)
        ->expected(0, 1)
        ->trigger_on_parse();
  } else {
    app.add_option_function<std::string>(option.names, take, option.help)
        ->type_name(option.value_name)
        ->trigger_on_parse();
  }
}

template <typename Target>
void declare(CLI::App& app, const Option& option, Target* target) {
  const auto store = [target, &option](const CLI::results_t& values) {
    for (const std::string& value : values) assign(*target, value, option);
    return true;
  };
  app.add_option(option.names, CLI::callback_t(store), option.help)
      ->type_name(option.value_name)
      ->take_all();
}

void declare(CLI::App& app, const Command& command, const std::vector<std::string>& arguments) {
  app.formatter(std::make_shared<HelpFormatter>(command));
  // Operands are taken as extras because a CLI11 positional would take "[a,b]" apart.
  app.allow_extras()->prefix_command(command.operands.end_options)->require_subcommand(0, 1);
  for (const Option& option : command.options) {
    std::visit([&](const auto& target) { declare(app, option, target); }, option.target);
  }
  for (const Command& subcommand : command.subcommands) {
    CLI::App& inner = *app.add_subcommand(subcommand.name, subcommand.summary);
    // To declare the options of all would take a quarter of the time that starting takes.
    if (std::ranges::count(arguments, subcommand.name) != 0) declare(inner, subcommand, arguments);
  }
}

[[noreturn]] void reject(const std::string& word, const Command& command, const std::string& path) {
  const bool is_option = word.starts_with('-');
  std::vector<std::string_view> known;
  for (const Command& subcommand : command.subcommands) known.emplace_back(subcommand.name);
  for (const Option& option : command.options) {
    std::ranges::copy_if(base::split(option.names, ','), std::back_inserter(known),
                         [](std::string_view name) { return name.starts_with("--"); });
  }
  const std::string hint = base::did_you_mean(word, known);
  const char* kind = command.subcommands.empty() ? "unexpected argument" : "unknown command";
  throw UsageError({.message = fmt::format("{} '{}'", is_option ? "unknown option" : kind, word),
                    .hint = hint.empty() ? fmt::format("see '{} --help'", path) : hint});
}

/// `quoted` holds the words after "--".
int dispatch(const CLI::App& app, const Command& command, const std::string& path,
             const std::optional<std::vector<std::string>>& quoted) {
  std::vector<std::string> words = app.remaining();
  for (const std::string& word : words) {
    if (command.operands.target == nullptr || (word.starts_with('-') && word != "-")) {
      reject(word, command, path);
    }
    if (command.operands.end_options) break;
  }
  for (const Command& subcommand : command.subcommands) {
    const CLI::App& chosen = *app.get_subcommand(subcommand.name);
    if (chosen.parsed()) return dispatch(chosen, subcommand, path + ' ' + subcommand.name, quoted);
  }
  if (quoted && command.operands.command != nullptr) {
    *command.operands.command = *quoted;
  } else if (quoted) {
    // After a workload's first word, "--" is the workload's own.
    if (command.operands.end_options && !words.empty()) words.emplace_back("--");
    words.insert(words.end(), quoted->begin(), quoted->end());
  }
  const std::string see_help = fmt::format("see '{} --help'", path);
  if (!command.run) throw UsageError({.message = "a command is needed", .hint = see_help});
  if (command.operands.required && words.empty()) {
    throw UsageError(
        {.message = fmt::format("'{}' needs {}", path, command.operands.usage), .hint = see_help});
  }
  if (command.operands.target != nullptr) {
    *command.operands.target = std::move(words);
  } else if (!words.empty()) {
    reject(words.front(), command, path);
  }
  return command.run();
}

int parse_and_run(const Command& tool, std::vector<std::string> arguments) {
  std::optional<std::vector<std::string>> quoted;
  if (const auto marker = std::ranges::find(arguments, "--"); marker != arguments.end()) {
    quoted.emplace(marker + 1, arguments.end());
    arguments.erase(marker, arguments.end());
  }
  CLI::App app(tool.summary, tool.name);
  app.set_version_flag("--version", tool.name + " " PROJECT_VERSION);
  declare(app, tool, arguments);
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError({.message = error.what(), .hint = fmt::format("see '{} --help'", tool.name)});
  }
  return dispatch(app, tool, tool.name, quoted);
}

}  // namespace

int run(const Command& tool, std::vector<std::string> arguments) {
  try {
    const int status = parse_and_run(tool, std::move(arguments));
    flush_output();
    return status;
  } catch (const UsageError& error) {
    report_error(error.diagnostic());
    return 2;
  } catch (const base::Error& error) {
    report_error(error.diagnostic());
  } catch (const std::exception& error) {
    report_error({.message = error.what()});
  }
  return 1;
}

}  // namespace cli

#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"

// Commands are described as plain data, so that only command.cpp pays for compiling CLI11.
namespace cli {

struct Option {
  std::string names;  // "-e,--event"
  /// "EVENT"; empty for a flag. A function gets "true" where "[=WHEN]" or "[HOW]" is left out; the
  /// first of those must be joined to the option.
  std::string value_name;
  std::string help;
  /// A bool makes a flag, and a vector an option that may be repeated. A function is called for
  /// each use, in the order of the command line.
  std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<std::uint64_t>*,
               std::vector<std::string>*, std::function<void(const std::string&)>>
      target;
};

/// The words that are not options, exactly as they were typed.
struct Operands {
  std::string usage;  // "SPEC..."
  std::vector<std::string>* target = nullptr;
  bool required = false;
  bool end_options = false;  // All that follows the first operand is an operand, as in a workload.
  std::vector<std::string>* command = nullptr;  // If set, it gets the words after "--" instead.
};

/// The targets of `options` and `operands` must live as long as `run`, which usually owns them.
struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  Operands operands;
  std::vector<Command> subcommands;
  std::function<int()> run;  // Returns the exit status.
};

/// An Error in how the command was called: exit status 2.
class UsageError : public base::Error {
 public:
  using base::Error::Error;
};

/// Parses `arguments` (without the program's name), runs the chosen command, prints any error and
/// returns the exit status.
[[nodiscard]] int run(const Command& tool, std::vector<std::string> arguments);

}  // namespace cli

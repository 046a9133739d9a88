#pragma once
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/command.h"

// What the scripts in cli/shells/ ask a tool when Tab is pressed.
namespace cli {

/// An operand, or an option's value, of which only the start has been typed.
struct Unfinished {
  std::string command;     // "add"
  std::string value_name;  // As the help calls it: "SPEC...", "EVENTS".
  std::string option;      // Its long name; empty for an operand.
  std::string text;
  std::map<std::string, std::string> options;  // The values before it, by long name.
  std::vector<std::string> operands;           // Those before it.
};

struct Completions {
  std::string kept;  // The start of the text, which the candidates follow.
  std::vector<std::string> candidates;
  bool is_open = false;  // The word may go on, so no space is added.
};

/// It may give candidates that do not fit the text, and may throw.
using Completer = std::function<Completions(const Unfinished&)>;

/// Puts an unfinished line that may use another tool's spellings into this one's.
using Translator =
    std::function<std::vector<std::string>(std::vector<std::string>, const Command&)>;

/// Answers the two calls that are meant for other programs, and is false for any other.
///
/// "--manual" prints the page for man(1). "--complete WORD..." completes the last word: it prints
/// "open" or "closed", the kept text, and the candidates, each on a line.
[[nodiscard]] bool describe_itself(const Command& tool, const std::vector<std::string>& arguments,
                                   const Completer& complete_value,
                                   const Translator& translate = {});

/// By one of its names, such as "-e". Null if there is none.
[[nodiscard]] const Option* find_option(const Command& command, std::string_view name);

}  // namespace cli

#pragma once
#include <functional>
#include <string>
#include <vector>

#include "probe/site/site.h"
#include "probe/target/targets.h"
#include "probe/value/output.h"

// What a user asks before writing a spec.
namespace probe {

struct ListedLine {
  unsigned number = 0;  // In the file.
  std::string text;
  bool is_probeable = false;
};

struct Listing {
  std::string function;  // Empty for a file.
  std::string file;
  unsigned first_line = 0;  // Of the function, from which its specs count.
  std::vector<ListedLine> lines;
};

/// The source of "FUNC[@FILE][:A[-B|+N]]" or "FILE[:A[-B|+N]]": once for each function of that
/// name.
[[nodiscard]] std::vector<Listing> list_lines(std::string_view typed, Targets& targets,
                                              Warnings& warnings);

struct ListedVariable {
  std::string name;
  std::string type;
  std::string declaration;  // "const char *name"
  std::string kind;         // "parameter", "local", "global" or "result"
  Absence absence;          // Its reason is empty if it can be fetched, or its members can.
};

struct SiteVariables {
  std::string label;
  std::string place;  // "vfs_read+5"
  std::vector<ListedVariable> variables;
};

[[nodiscard]] std::vector<SiteVariables> list_variables(const Point& typed, bool with_globals,
                                                        Targets& targets, Warnings& warnings,
                                                        const OutputCheck& check = {});

/// A warning if the second of the words that were typed as specs is a variable at the first.
[[nodiscard]] Warnings doubt_quotes(const std::vector<std::string>& typed, Targets& targets);

struct ListedFunction {
  std::string name;
  bool is_only_inlined = false;
};

/// Those that can be probed, sorted by name.
[[nodiscard]] std::vector<ListedFunction> list_functions(
    Target& target, const std::function<bool(std::string_view)>& is_wanted, bool with_inlined);

}  // namespace probe

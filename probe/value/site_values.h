#pragma once
#include <map>
#include <string>
#include <vector>

#include "probe/value/formats.h"

namespace probe {

struct SiteValue {
  Output output;
  bool is_optional = false;
};

/// What one site can record of a spec's arguments.
struct SiteValues {
  std::vector<SiteValue> values;
  /// Why each of the others that $vars, $params and ->* stand for is not among them.
  std::map<std::string, std::string> left_out;
  std::vector<std::string> out_of_scope;  // See Evaluator::out_of_scope.
  std::vector<base::Diagnostic> notes;
};

/// What the engine can record.
struct Reach {
  OutputCheck check;               // May be empty.
  bool with_entry_values = false;  // See Options, as for the next.
  bool decodes_unasked = false;
};

/// Throws if an argument that names one value cannot be recorded at the site.
[[nodiscard]] SiteValues values_at(const Site& site, const std::vector<Argument>& arguments,
                                   Target& target, const Reach& reach);

/// The same for one object. Throws if it cannot be recorded.
[[nodiscard]] Output output_for(const Object& object, const Format& format, Evaluator& evaluator,
                                const Reach& reach);

}  // namespace probe

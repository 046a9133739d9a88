#pragma once
#include <memory>
#include <string>
#include <vector>

#include "trace/model/session.h"

// Users' scripts, which an embedded Python or Perl runs. Each interpreter is a plug-in, so that the
// tools start and work without it.
namespace trace::script {

struct HandlerScript {
  std::string path;
  std::vector<std::string> arguments;
  std::string library;  // The folder of the modules that scripts import.
};

/// Runs the top level of the script at `path`, or of the bundled one of that name, and returns the
/// consumer that calls its handlers. At most once in a process. `session` must outlive the result.
///
/// A handler that fails has its interpreter show why on standard error, and then throws.
[[nodiscard]] std::unique_ptr<model::Consumer> load_handlers(const std::string& path,
                                                             std::vector<std::string> arguments,
                                                             model::Session& session);

struct BundledScript {
  std::string name;
  std::string summary;
};
[[nodiscard]] std::vector<BundledScript> bundled_scripts();

/// The fields that a handler gets after the common arguments.
[[nodiscard]] std::vector<const format::Field*> handler_fields(const format::EventFormat& format);

}  // namespace trace::script

/// What a plug-in exports. The caller owns the result.
extern "C" trace::model::Consumer* ktrace_handlers(const trace::script::HandlerScript& script,
                                                   trace::model::Session& session);

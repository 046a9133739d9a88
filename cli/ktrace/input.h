#pragma once
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "trace/data/reader.h"
#include "trace/format/output.h"
#include "trace/model/selection.h"
#include "trace/model/session.h"

// What the commands that read a recording share.
namespace cli::ktrace {

struct InputFlags {
  std::optional<std::string> path;
  trace::model::SymbolSources symbols;
  bool raw = false;
  bool inlined = false;
  bool not_inlined = false;
  bool force = false;  // perf needs it for the files of other users.
  std::optional<std::uint64_t> max_stack;
  std::vector<std::string> comms, dsos, symbol_names, pids, tids, cpus, times;
  std::optional<std::string> where;

  /// -i alone.
  [[nodiscard]] Option path_option();
  /// -k, --kallsyms, --symfs and the guest's.
  [[nodiscard]] std::vector<Option> symbol_options();
  /// --comms, --time, --where and the like.
  [[nodiscard]] std::vector<Option> selection_options();
  /// --max-stack and --inline.
  [[nodiscard]] std::vector<Option> stack_options();

  [[nodiscard]] std::string chosen_path() const;
  [[nodiscard]] trace::model::SessionOptions session_options() const;
  /// Throws if a flag is malformed.
  [[nodiscard]] trace::model::Selection selection() const;
};

/// Has `print` write to the file `path`, which appears once it is complete, or for "-" to standard
/// output.
void write_output(const std::string& path,
                  const std::function<void(trace::format::Output&)>& print);

/// An open recording.
class Input {
 public:
  explicit Input(const InputFlags& flags);

  [[nodiscard]] trace::data::Reader& reader() { return reader_; }
  [[nodiscard]] trace::model::Session& session() { return session_; }

  /// Gives the selected samples to `consumer`.
  void read(trace::model::Consumer& consumer);
  /// The same, with progress on a terminal: for a consumer that prints nothing meanwhile.
  void load(trace::model::Consumer& consumer);
  /// Call it after printing the results. Warns of what they lack, and throws if there was damage.
  void finish();

 private:
  void replay(trace::model::Consumer& consumer, const trace::model::Progress& progress);

  trace::model::Selection selection_;
  trace::data::Reader reader_;
  trace::model::Session session_;
};

}  // namespace cli::ktrace

#pragma once
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/debuginfod.h"
#include "probe/spec/spec.h"
#include "probe/target/target.h"

namespace probe {

/// What the user said about where to probe. Each may be empty.
struct TargetChoice {
  std::string vmlinux;                        // -k
  std::string module;                         // -m: a name or a path
  std::string binary;                         // -x
  std::string btf;                            // --btf
  std::string source;                         // -s
  std::optional<std::uint64_t> namespace_of;  // --target-ns: a process
  std::vector<pid_t> tasks;  // -p and -t: those in which a program is to be probed.
  /// Nothing will be added, so the files need not be those of the running kernel.
  bool is_offline = false;
  elf::Progress progress;  // debuginfod is asked only if this is set.
};

/// Finds and opens targets, each once. They live as long as this object. Errors name the cure.
class Targets {
 public:
  explicit Targets(TargetChoice choice) : choice_(std::move(choice)) {}
  Targets(const Targets&) = delete;
  Targets& operator=(const Targets&) = delete;
  ~Targets() = default;

  [[nodiscard]] const TargetChoice& choice() const { return choice_; }

  /// The one that the options name.
  [[nodiscard]] Target& chosen();
  /// The same, unless the point names a module, or a function that only a loaded module has.
  [[nodiscard]] Target& of(const Point& point);

  /// What the user should know about the files that were found, each given once.
  [[nodiscard]] std::vector<base::Diagnostic> take_warnings() {
    return std::exchange(warnings_, {});
  }

 private:
  Target& kernel();
  Target& module(const Word& name_or_path);
  Target& program();
  [[nodiscard]] std::string file_that_tasks_run(const std::string& path, const std::string& root);
  const elf::Kallsyms& kallsyms();
  void describe_given_kernel(Target::Parts& parts);
  void describe_running_kernel(Target::Parts& parts);
  void read_module_file(Target::Parts& parts, const std::string& path);
  void read_module_btf(Target::Parts& parts);
  void warn_of_other_builds(const std::vector<std::string>& paths, std::string_view whose);

  TargetChoice choice_;
  std::unique_ptr<elf::Kallsyms> kallsyms_;
  std::unique_ptr<dwarf::Btf> module_base_;
  std::unique_ptr<Target> kernel_;
  std::unique_ptr<Target> program_;
  std::map<std::string, std::unique_ptr<Target>> modules_;
  std::vector<base::Diagnostic> warnings_;
};

}  // namespace probe

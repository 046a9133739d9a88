#pragma once
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "elf/kallsyms.h"
#include "trace/data/metadata.h"
#include "trace/model/image.h"

namespace trace::model {

/// Where to look for symbols, beside the usual places.
struct SymbolSources {
  std::string vmlinux;
  std::string kallsyms;
  std::string symfs;  // Goes before the paths that the recording names.
  std::string guest_vmlinux;
  std::string guest_kallsyms;
  /// If not, only the build-ids of user programs are read, and no file is kept open.
  bool names_programs = true;
  /// Files are read while they are mapped, so a path with a new inode can be read anew. It matters
  /// on kernels that put no build-ids into maps.
  bool tells_inodes_apart = false;
};

struct ModuleVariable {
  Image* module = nullptr;
  Symbol symbol;  // At its address at run time.
};

/// All images of a recording, and the search for their files. A file of another build is never
/// used.
class Images {
 public:
  /// `metadata` must outlive this. Throws if a file named in `sources` cannot be read.
  Images(const data::Metadata& metadata, SymbolSources sources);

  /// Images are never moved or removed. An empty `build_id` is looked up in the recording's table.
  /// `inode` may be 0.
  Image& get(Image::Kind kind, std::string_view path, std::string build_id = {},
             std::uint64_t inode = 0);
  [[nodiscard]] Image& kernel() const { return *kernel_; }
  [[nodiscard]] Image& guest_kernel() const { return *guest_kernel_; }

  /// Of the recorded kernel, as `uname -r` has it; empty if the recording does not say.
  [[nodiscard]] std::string_view kernel_release() const {
    return metadata_.text(data::kFeatureOsRelease);
  }

  /// Looks for the files and the symbols, once.
  void load(Image& image);

  /// A recording tells only where a module's code lies, so its variables are known only from
  /// kallsyms. Lives as long as this; null if there is none.
  [[nodiscard]] const ModuleVariable* module_variable_at(std::uint64_t address);

  /// What was looked for in vain, with the cure.
  [[nodiscard]] std::vector<base::Diagnostic> warnings() const;

 private:
  [[nodiscard]] const data::BuildId* entry_for(std::string_view path) const;
  [[nodiscard]] std::string recorded_build_id(std::string_view path) const;
  [[nodiscard]] bool is_running_kernel() const;
  std::shared_ptr<elf::File> open_first(const Image& image, const std::vector<std::string>& paths);
  void load_file(Image& image);
  void load_module(Image& image);
  void load_kernel(Image& image);
  const elf::Kallsyms* kallsyms();
  const std::vector<Symbol>* kallsyms_of(const Image& module);
  void add_variables_of(Image& module);

  const data::Metadata& metadata_;
  SymbolSources sources_;
  std::map<std::tuple<std::string, std::string, std::uint64_t>, std::unique_ptr<Image>> images_;
  Image* kernel_;
  Image* guest_kernel_;
  std::optional<std::unique_ptr<elf::Kallsyms>> kallsyms_;  // Holds null if there is none.
  std::unique_ptr<elf::Kallsyms> kallsyms_copy_;            // From the build-id cache.
  std::unique_ptr<elf::Kallsyms> guest_kallsyms_;
  std::map<std::uint64_t, ModuleVariable> module_variables_;
  std::vector<Image*> unsearched_modules_;  // Their variables have not been looked for.
  std::vector<const Image*> nameless_;
  std::vector<std::string> other_builds_;
};

}  // namespace trace::model

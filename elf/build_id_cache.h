#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace elf {

/// Copies of the files that recordings refer to, so that their symbols outlive an upgrade and can
/// travel to another machine. It is perf's cache, which both tools share:
///
///     ROOT/PATH/ID/elf           the copy; for the kernel it is "kallsyms", for the vDSO "vdso"
///     ROOT/.build-id/ID[:2]/ID[2:]   a link to that folder
///
/// Build-ids are in hex.
class BuildIdCache {
 public:
  static constexpr std::string_view kKernel = "[kernel.kallsyms]";
  static constexpr std::string_view kVdso = "[vdso]";

  struct Entry {
    std::string id;
    std::string path;  // Where the original was.
  };

  /// In $PERF_BUILDID_DIR, or else ~/.debug.
  BuildIdCache();
  explicit BuildIdCache(std::string root) : root_(std::move(root)) {}

  [[nodiscard]] const std::string& root() const { return root_; }

  /// The path of the copy. A cache that another user can write to has none.
  [[nodiscard]] std::optional<std::string> find(std::string_view id) const;
  [[nodiscard]] std::vector<Entry> entries() const;
  /// The link to an entry, relative to the root.
  [[nodiscard]] static std::string link_of(std::string_view id);

  /// Keeps a copy of the file `source`, unless there is one already. Throws on failure.
  void add(const Entry& entry, const std::string& source) const;
  /// False if there was no such entry.
  bool remove(std::string_view id) const;

 private:
  [[nodiscard]] bool is_trusted() const;

  std::string root_;
};

}  // namespace elf

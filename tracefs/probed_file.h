#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"
#include "tracefs/definition.h"

// A uprobe is an offset in an inode. The kernel does not notice when other bytes are written there,
// or when the path comes to name another inode.
namespace tracefs {

struct FileIdentity {
  std::uint64_t inode = 0;
  std::string build;  // The build-id, or else the size and the time of the last change.

  bool operator==(const FileIdentity&) const = default;
};

/// The path that a uprobe was given.
[[nodiscard]] std::string probed_path(const Definition& uprobe);

/// Nothing if it cannot be read.
[[nodiscard]] std::optional<FileIdentity> identify_file(const std::string& path);

struct FileChange {
  enum class Kind : std::uint8_t {
    overwritten,  // The probe may now lie within an instruction, and must not be enabled.
    replaced,     // The probe stays in the old file, for the processes that still run that.
  };

  Kind kind = Kind::overwritten;
  base::Diagnostic problem;
};

/// What has become of a uprobe's file since it was `noted`. Nothing if it is the same.
[[nodiscard]] std::optional<FileChange> find_change(const Definition& uprobe,
                                                    const FileIdentity& noted);

}  // namespace tracefs

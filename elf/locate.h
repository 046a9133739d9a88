#pragma once
#include <memory>
#include <string>
#include <vector>

#include "elf/debuginfod.h"
#include "elf/file.h"

// Finds the files that hold debuginfo. A file of another build is never returned.
namespace elf {

struct Search {
  std::string root;   // Goes before the system's paths: a symfs, or a container's root.
  Progress progress;  // debuginfod is asked only if this is set.
};

struct Found {
  std::shared_ptr<File> file;             // Null if there is none.
  std::vector<std::string> other_builds;  // Files in the right place with the wrong build-id.
};

/// The release of the running kernel, as `uname -r` prints it.
[[nodiscard]] std::string running_release();

/// The vDSO has no file, but each process of this word size has the running kernel's. The copy is
/// empty if there is none.
[[nodiscard]] base::Fd copy_own_vdso();

/// A vmlinux with DWARF, from the distributions' paths, a build tree, the current folder or
/// debuginfod.
[[nodiscard]] Found find_vmlinux(const std::string& release, const std::string& build_id,
                                 const Search& search = {});

/// The detached DWARF of a program, library or module: by build-id, by its debuglink, at its own
/// path under /usr/lib/debug, at `more_paths`, or from debuginfod.
[[nodiscard]] Found find_debug_file(const File& image, const Search& search = {},
                                    const std::vector<std::string>& more_paths = {});

/// The first of `paths` that has DWARF and this build-id, or else the file that the build-id leads
/// to.
[[nodiscard]] Found find_by_build_id(const std::string& build_id, std::vector<std::string> paths,
                                     const Search& search);

}  // namespace elf

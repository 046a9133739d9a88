#include "elf/locate.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <zlib.h>

#include <filesystem>

namespace elf {
namespace {

std::uint32_t checksum(const std::string& path) {
  const base::Mapping file = base::map_file(base::open_file(path, O_RDONLY).get(), path);
  return static_cast<std::uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(file.data()), file.bytes().size()));
}

}  // namespace

base::Fd copy_own_vdso() {
  base::Fd copy(::memfd_create("vdso", MFD_CLOEXEC));
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr || !copy) return copy;
  const std::size_t size = header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize;
  base::write_all(copy.get(), {reinterpret_cast<const char*>(header), size}, "a copy of the vDSO");
  return copy;
}

std::string running_release() {
  utsname names{};
  ::uname(&names);
  return names.release;
}

Found find_by_build_id(const std::string& build_id, std::vector<std::string> paths,
                       const Search& search) {
  Found found;
  if (build_id.size() < 2) return found;
  const auto accept = [&](const std::string& path) {
    std::shared_ptr<File> file = File::try_open(path);
    if (!file || !file->has_dwarf()) return false;
    if (file->build_id() == build_id) {
      found.file = std::move(file);
    } else {
      found.other_builds.push_back(path);
    }
    return found.file != nullptr;
  };
  const std::string by_id = fmt::format("/usr/lib/debug/.build-id/{}/{}.debug",
                                        build_id.substr(0, 2), build_id.substr(2));
  paths.push_back(search.root + by_id);
  if (!search.root.empty()) paths.push_back(by_id);
  for (const std::string& path : paths) {
    if (accept(path)) return found;
  }
  if (search.progress) {
    if (const auto path = download_debug_file(build_id, search.progress)) accept(*path);
  }
  return found;
}

Found find_vmlinux(const std::string& release, const std::string& build_id, const Search& search) {
  const std::string& root = search.root;
  return find_by_build_id(build_id,
                          {
                              root + "/usr/lib/debug/boot/vmlinux-" + release,
                              root + "/usr/lib/debug/lib/modules/" + release + "/vmlinux",
                              root + "/usr/lib/debug/boot/vmlinux-" + release + ".debug",
                              root + "/usr/lib/debug/usr/lib/modules/" + release + "/vmlinux.debug",
                              root + "/lib/modules/" + release + "/build/vmlinux",
                              root + "/lib/modules/" + release + "/vmlinux",
                              root + "/boot/vmlinux-" + release,
                              root + "/boot/vmlinux",
                              root + "/usr/src/linux/vmlinux",
                              "vmlinux",
                          },
                          search);
}

Found find_debug_file(const File& image, const Search& search,
                      const std::vector<std::string>& more_paths) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // The path as the image's own system knows it.
  const bool under_root = !search.root.empty() && image.path().starts_with(search.root);
  const fs::path own = under_root ? fs::path(image.path().substr(search.root.size()))
                                  : fs::weakly_canonical(image.path(), ignored);
  const std::string folder = (under_root ? search.root : "") + own.parent_path().string();
  const std::string mirror = search.root + "/usr/lib/debug" + own.parent_path().string();

  GElf_Word link_checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(image.handle(), &link_checksum);
  std::vector<std::string> paths = more_paths;
  for (const std::string& name : {std::string(link == nullptr ? "" : link),
                                  own.filename().string() + ".debug", own.filename().string()}) {
    if (name.empty()) continue;
    for (const std::string& place : {folder, folder + "/.debug", mirror}) {
      paths.push_back(fmt::format("{}/{}", place, name));
    }
  }
  const std::string build_id = image.build_id();
  if (!build_id.empty()) return find_by_build_id(build_id, std::move(paths), search);
  if (link == nullptr) return {};
  for (const std::string& path : paths) {
    const std::shared_ptr<File> file = File::try_open(path);
    if (file && file->has_dwarf() && checksum(path) == link_checksum) return {.file = file};
  }
  return {};
}

}  // namespace elf

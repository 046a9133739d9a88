#include "tests/support/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"

namespace tests {

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "kprobe-test-XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw base::system_error(errno, "cannot make a folder");
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::path(std::string_view name) const {
  return path_ + '/' + std::string(name);
}

std::string Scratch::write(std::string_view name, std::string_view contents) {
  const std::filesystem::path file = path(name);
  std::filesystem::create_directories(file.parent_path());
  base::replace_file(file, contents);
  return file;
}

}  // namespace tests

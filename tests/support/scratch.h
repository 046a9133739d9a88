#pragma once
#include <string>
#include <string_view>

namespace tests {

/// A private folder that is removed with all that is in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(std::string_view name) const;

  /// Writes the file `name`, with the folders that lead to it, and returns its path.
  std::string write(std::string_view name, std::string_view contents);

 private:
  std::string path_;
};

}  // namespace tests

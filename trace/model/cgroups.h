#pragma once
#include <cstdint>
#include <string>
#include <unordered_map>

#include "base/error.h"

namespace trace::model {

/// Names the cgroups of the running system's unified hierarchy.
class Cgroups {
 public:
  Cgroups();

  /// Throws if that hierarchy is not mounted.
  void require(const base::Span& where) const;
  /// "/system.slice/cron.service". Empty for one that was gone before it could be looked at, or
  /// that lies outside what is mounted. It lives as long as this object.
  [[nodiscard]] const std::string& path_of(std::uint64_t id);

 private:
  void learn(const std::string& path);

  std::string root_;
  std::unordered_map<std::uint64_t, std::string> paths_;
};

}  // namespace trace::model

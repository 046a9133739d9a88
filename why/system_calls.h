#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "why/taps.h"

namespace why {

/// The end of one system call.
struct SystemCallExit {
  std::int64_t result = 0;
  std::uint64_t stack_top = 0;
  std::uint64_t number = 0;
  /// Its function. Null for a number that the kernel lacks, and for a 32-bit program's call.
  const KernelCode::Symbol* function = nullptr;
  std::string_view complaint;  // What it wrote to standard error. Points into the event.
};

/// Takes the ends of all system calls, with what is needed to tell which failures matter.
class SystemCalls {
 public:
  /// Throws if the kernel's table of system calls is not known. `kernel` must outlive this.
  explicit SystemCalls(KernelCode& kernel);

  /// Its event has the fields `retval` and `path`.
  [[nodiscard]] live::Subject subject() const;
  [[nodiscard]] SystemCallExit read(const trace::model::Event& event) const;

  /// As programs know it: "stat", and not "__x64_sys_newstat".
  [[nodiscard]] std::string name_of(const SystemCallExit& exit) const;
  /// The name of a call's function that a spec takes.
  [[nodiscard]] std::string function_name(const KernelCode::Symbol& function) const;
  /// The file's name that a failed call was given. Empty if it takes none.
  [[nodiscard]] std::string path_of(const SystemCallExit& exit, const trace::model::Event& event);

 private:
  [[nodiscard]] std::string own_name(const KernelCode::Symbol& function) const;

  KernelCode& kernel_;
  std::uint64_t table_ = 0;
  std::uint64_t write_ = 0;
  std::map<std::uint64_t, bool> takes_path_;
};

}  // namespace why

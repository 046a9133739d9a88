#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "probe/site/site.h"
#include "probe/target/barriers.h"
#include "probe/target/targets.h"
#include "why/word.h"

namespace why {

class Lines;

/// What a function returns.
struct ResultType {
  unsigned size = 0;  // 0 if it is no whole number and no pointer.
  bool is_pointer = false;
  bool is_signed = false;
  bool is_in_program = false;

  [[nodiscard]] static ResultType of(const dwarf::TypePtr& type, const probe::Target& target);

  /// An unsigned long often holds an address or an errno, as mmap's does.
  [[nodiscard]] bool can_hold_errno() const { return size == 8 || (size == 4 && is_signed); }
  /// What a value of the result register means. It has a name if it is an errno, NULL or a bool.
  [[nodiscard]] Failure read(std::uint64_t result) const;
  /// The same, if it is an errno or NULL.
  [[nodiscard]] std::optional<Failure> failure(std::uint64_t result) const;
};

/// A function whose code has been read.
struct FollowedFunction {
  std::string name;
  std::uint64_t address = 0;  // At which it is called.
  dwarf::Die die;
  Code code;
  ResultType result;
  probe::Target* target = nullptr;
  Lines* lines = nullptr;
};

/// Reads functions when they are first asked for. They live as long as this.
class Functions {
 public:
  /// Both must outlive this. `warnings` gets one if source is missing.
  Functions(probe::Targets& targets, probe::Warnings& warnings);
  Functions(const Functions&) = delete;
  Functions& operator=(const Functions&) = delete;
  ~Functions();

  /// The one that holds `address`. Throws if it has no debuginfo, or cannot be decoded.
  [[nodiscard]] FollowedFunction& require(probe::Target& target, std::uint64_t address);
  /// Null in those cases.
  [[nodiscard]] FollowedFunction* find(probe::Target& target, std::uint64_t address);
  [[nodiscard]] probe::Barriers& barriers(probe::Target& target);

 private:
  /// What is known of one target as a whole.
  struct File;

  File& file_of(probe::Target& target);

  probe::Targets& targets_;
  probe::Warnings& warnings_;
  std::map<const probe::Target*, std::unique_ptr<File>> files_;
};

}  // namespace why

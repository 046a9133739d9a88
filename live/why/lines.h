#pragma once
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "probe/source.h"

namespace live::why {

struct Line {
  std::string file;
  unsigned number = 0;
  std::string function;
  std::string text;  // Empty if the source was not found.

  auto operator<=>(const Line&) const = default;
};

/// Says which line an instruction stands for. In inlined code it stands for several, one in each
/// function, and the innermost is often of some helper that merely tests a bit.
class Lines {
 public:
  /// What `search` refers to must outlive this. It gets a warning if source is missing.
  explicit Lines(probe::SiteSearch search) : search_(std::move(search)) {}

  /// The innermost line of a function that mentions `word`, such as "EINVAL". Failing that, or with
  /// no word, the innermost that is not in a header.
  [[nodiscard]] Line at(const dwarf::Die& function, std::uint64_t address,
                        std::string_view word = {});

 private:
  struct Frame {
    dwarf::Die function;
    const dwarf::SourceFile* file = nullptr;
    unsigned line = 0;
  };

  [[nodiscard]] const std::vector<Frame>& frames_at(const dwarf::Die& function,
                                                    std::uint64_t address);
  [[nodiscard]] const std::vector<std::string>& source_of(const Frame& frame);
  [[nodiscard]] bool mentions(const Frame& frame, std::string_view word);

  probe::SiteSearch search_;
  std::map<std::uint64_t, std::vector<Frame>> frames_;
  std::map<const dwarf::SourceFile*, std::vector<std::string>> sources_;
  bool has_warned_ = false;
};

}  // namespace live::why

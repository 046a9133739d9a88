#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "why/failed_call.h"

// Most failed system calls are a program's way of asking. These tell the one that ended it.
namespace why {

/// From the least telling to the most.
enum class Rank : std::uint8_t {
  routine,       // A search for a library or a locale, a look at the terminal, a call to try again.
  search,        // For a file that nobody has named.
  named_search,  // For one that the command line or the program's message names.
  plain,         // Any other failure.
  told_search,   // The program's message has the text of a search's errno.
  told,          // The same for another failure.
  told_by_name,  // It has the file's name too.
};

/// `complaint` is what the process has written to standard error since.
[[nodiscard]] Rank rank_of(const FailedCall& call, std::string_view complaint,
                           const std::vector<std::string>& command);

/// Completes "it chose this one because ...".
[[nodiscard]] std::string_view reason_for(Rank rank);

}  // namespace why

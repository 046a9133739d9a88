#include "why/ranking.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/text.h"

namespace why {
namespace {

bool is_search(int error) {
  return error == ENOENT || error == ENOTDIR;
}

/// The C library and its like look for these in every program.
bool is_routine_path(std::string_view path) {
  static constexpr auto kParts = std::to_array<std::string_view>(
      {"/locale/", "/locale-", "/gconv/", "/ld.so.", "/glibc-hwcaps/", "selinux", "/nscd/",
       "/terminfo", "/zoneinfo/", "__pycache__", ".so."});
  return path.ends_with(".so") || std::ranges::any_of(kParts, [&](std::string_view part) {
           return base::contains(path, part);
         });
}

/// The failure is the answer to a question, or a call to try again.
bool is_routine_error(std::string_view call, int error) {
  constexpr int kFirstRestart = 512;
  constexpr int kLastRestart = 516;
  if (error >= kFirstRestart && error <= kLastRestart) return true;
  if (error == EAGAIN || error == EINTR || error == EINPROGRESS || error == ECHILD) return true;
  static constexpr auto kQuestions =
      std::to_array<std::pair<std::string_view, int>>({{"ioctl", ENOTTY},
                                                       {"lseek", ESPIPE},
                                                       {"fadvise", ESPIPE},
                                                       {"readlink", EINVAL},
                                                       {"mkdir", EEXIST},
                                                       {"xattr", ENODATA},
                                                       {"xattr", EOPNOTSUPP},
                                                       {"prctl", EINVAL},
                                                       {"futex", ETIMEDOUT},
                                                       {"rseq", ENOSYS},
                                                       {"connect", ENOENT},
                                                       {"getpeername", ENOTSOCK},
                                                       {"getsockname", ENOTSOCK},
                                                       {"close", EBADF},
                                                       {"fcntl", EBADF}});
  return std::ranges::any_of(kQuestions, [&](const auto& question) {
    return question.second == error && base::contains(call, question.first);
  });
}

}  // namespace

Rank rank_of(const FailedCall& call, std::string_view complaint,
             const std::vector<std::string>& command) {
  const auto error = static_cast<int>(-call.failure.value);
  const char* text = ::strerrordesc_np(error);
  const bool is_told = text != nullptr && base::contains(complaint, text);
  const auto names_it = [&](std::string_view word) { return base::contains(word, call.path); };
  const bool is_named =
      call.path.size() > 1 && (names_it(complaint) || std::ranges::any_of(command, names_it));
  if (is_told && is_named) return Rank::told_by_name;
  if (is_search(error) && !is_named &&
      (is_routine_path(call.path) || is_routine_error(call.system_call, error))) {
    return is_told && call.path.empty() ? Rank::named_search : Rank::routine;
  }
  if (is_search(error) && !call.path.empty()) {
    if (is_told) return Rank::told_search;
    return is_named ? Rank::named_search : Rank::search;
  }
  if (is_told) return Rank::told;
  return is_routine_error(call.system_call, error) ? Rank::routine : Rank::plain;
}

std::string_view reason_for(Rank rank) {
  switch (rank) {
    case Rank::told_by_name:
    case Rank::told:
    case Rank::told_search:
      return "the program's error message matches it";
    case Rank::named_search:
      return "the command line names its file";
    case Rank::routine:
      return "it is the last";
    default:
      return "it is the last failure that is not routine";
  }
}

}  // namespace why

#pragma once
#include <sys/types.h>

#include <vector>

namespace live {

/// The processes that pass on what is written to `fd`: the rest of a pipeline, and the terminal or
/// sshd at its end. To trace them would turn each line into more. Ascending.
[[nodiscard]] std::vector<pid_t> readers_of(int fd);

}  // namespace live

#include "base/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>

#include "base/draft.h"
#include "base/error.h"

namespace base {
namespace {

[[noreturn]] void fail(const char* verb, std::string_view name) {
  const int code = errno;
  throw system_error(code, fmt::format("cannot {} {}", verb, name));
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  const Fd previous(std::exchange(fd_, std::exchange(other.fd_, -1)));
  return *this;
}

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

Fd open_file(const std::string& path, int flags) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!fd) fail("open", path);
  return fd;
}

std::string read_all(int fd, std::string_view name, std::size_t limit) {
  std::string contents;
  struct stat status {};
  if (::fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
    contents.reserve(std::min<std::size_t>(status.st_size, limit));
  std::array<char, 65536> buffer;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
    if (count < 0) fail("read", name);
    if (count == 0) return contents;
    contents.append(buffer.data(), count);
    if (contents.size() > limit) {
      throw Error({.message = fmt::format("{} is larger than the limit of {} bytes", name, limit)});
    }
  }
}

std::string read_file(const std::string& path, std::size_t limit) {
  return read_all(open_file(path, O_RDONLY).get(), path, limit);
}

std::optional<std::string> try_read_file(const std::string& path) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return std::nullopt;
  try {
    return read_all(fd.get(), path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  // A reader may take as long as it likes, unless signals keep saying that it is time to end.
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kGrace{2};
  constexpr Clock::time_point kNever = Clock::time_point::max();
  Clock::time_point give_up_at = kNever;
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
      give_up_at = kNever;
    } else if (errno != EINTR) {
      fail("write", name);
    } else if (give_up_at == kNever) {
      give_up_at = Clock::now() + kGrace;
    } else if (Clock::now() >= give_up_at) {
      throw Error({.message = fmt::format("cannot write {}: nothing has read it for {} s", name,
                                          kGrace.count()),
                   .hint = "what it did not take is lost; send it to a file instead"});
    }
  }
}

void replace_file(const std::string& path, std::string_view contents) {
  Draft draft(path);
  write_all(draft.fd(), contents, path);
  draft.publish();
}

void allow_many_files() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  Mapping taken(std::move(other));
  std::swap(address_, taken.address_);
  std::swap(size_, taken.size_);
  return *this;
}

Mapping::~Mapping() {
  if (address_ != nullptr) ::munmap(address_, size_);
}

Mapping map_file(int fd, std::string_view name) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) fail("read", name);
  if (!S_ISREG(status.st_mode)) {
    throw Error({.message = fmt::format("{} is not a regular file", name)});
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (address == MAP_FAILED) fail("map", name);
  return {address, size};
}

}  // namespace base

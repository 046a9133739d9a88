#pragma once
#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace base {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// open(2) with O_CLOEXEC. A file that it creates is private. Throws on failure.
[[nodiscard]] Fd open_file(const std::string& path, int flags);

/// Reads until the end of the file, which may be a pipe or lie in /proc. Throws past `limit` bytes.
[[nodiscard]] std::string read_all(int fd, std::string_view name,
                                   std::size_t limit = std::string::npos);
[[nodiscard]] std::string read_file(const std::string& path, std::size_t limit = std::string::npos);

/// Nothing if the file cannot be opened or read.
[[nodiscard]] std::optional<std::string> try_read_file(const std::string& path);

/// Writes all of `bytes`. `name` is for the error.
void write_all(int fd, std::string_view bytes, std::string_view name);

/// Puts a private file with these contents at `path` in one step. A symlink there is replaced, not
/// followed.
void replace_file(const std::string& path, std::string_view contents);

/// Raises the limit on open files as far as this process may.
void allow_many_files();

/// Owns a memory mapping.
class Mapping {
 public:
  Mapping() = default;
  Mapping(void* address, std::size_t size) : address_(address), size_(size) {}
  Mapping(Mapping&& other) noexcept
      : address_(std::exchange(other.address_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  /// Valid while this mapping lives.
  [[nodiscard]] char* data() const { return static_cast<char*>(address_); }
  [[nodiscard]] std::string_view bytes() const { return {data(), size_}; }

 private:
  void* address_ = nullptr;
  std::size_t size_ = 0;
};

/// Maps a whole regular file for reading.
[[nodiscard]] Mapping map_file(int fd, std::string_view name);

}  // namespace base

#pragma once
#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <string_view>

namespace base {

/// One line that a user wrote, such as a spec or a filter.
struct Source {
  std::string text;
  std::string origin;  // "FILE:LINE", or empty for the command line.
};

/// A range of bytes in a Source, which it keeps alive. The default span points nowhere.
struct Span {
  std::shared_ptr<const Source> source;
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] std::string_view text() const;
  /// From the start of this span to the end of `last`.
  [[nodiscard]] Span through(const Span& last) const { return {source, begin, last.end}; }
};

/// Something to tell the user: the cause, where it lies, and the cure.
struct Diagnostic {
  std::string message;
  Span span;
  std::string hint;
};

/// The one exception of the project.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic diagnostic);

  [[nodiscard]] const char* what() const noexcept override;
  [[nodiscard]] const Diagnostic& diagnostic() const { return *diagnostic_; }

 private:
  std::shared_ptr<const Diagnostic> diagnostic_;  // Shared, so that copying cannot throw.
};

/// "ACTION: No such file or directory".
[[nodiscard]] Error system_error(int code, std::string_view action, std::string hint = {});

/// The message, the source with carets under the span, and the hint, as lines that are safe to
/// send to a terminal.
[[nodiscard]] std::string render(const Diagnostic& diagnostic);

}  // namespace base

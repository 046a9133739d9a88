#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "trace/format/output.h"
#include "trace/model/session.h"

namespace trace::script {

struct PrettyOptions {
  std::uint64_t origin = 0;  // Times count from here.
  bool nanoseconds = false;
  std::size_t width = 0;  // Of the terminal. With 0, no line is broken.
};

/// "fs/read_write.c:470", or only the file's name if its path is absolute.
[[nodiscard]] std::string short_place(const model::SourceLine& line);

/// A line for each frame, with its place in the source.
[[nodiscard]] std::string stack_text(model::Session& session, const model::Stack& stack);

/// The frame of the layouts for people: a time and a task, pieces of text, and perhaps a stack.
///
///      0.004121 cat 160  vfs_read(file=/etc, count=131072) = -21 EISDIR
///                          92.0us  from ksys_read
///         ksys_read                       fs/read_write.c:613
///
/// A column is as wide as the widest that it has held so far.
class PrettyLines {
 public:
  /// `session` and `out` must outlive this.
  PrettyLines(model::Session& session, format::Output& out, PrettyOptions options)
      : session_(session), out_(out), options_(options) {}

  void start(const model::Event& event);
  /// Adds `piece` after so many blanks, or on a new line if it would not fit. It must be safe to
  /// send to a terminal.
  void add(std::size_t blanks, std::string_view piece);
  /// Ends the line, and adds the event's stack if it has one.
  void finish(const model::Event& event);

  void add_loss(const model::Loss& loss);

 private:
  [[nodiscard]] std::string time_text(std::uint64_t time) const;

  model::Session& session_;
  format::Output& out_;
  PrettyOptions options_;
  model::StackMemo<std::string> stacks_;
  std::size_t name_width_ = 0;
  std::size_t id_width_ = 0;
  std::size_t indent_ = 0;  // Where the line's first piece starts.
  std::size_t column_ = 0;
};

}  // namespace trace::script

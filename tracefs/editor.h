#pragma once
#include <map>
#include <optional>
#include <string>

#include "base/file.h"
#include "tracefs/tracefs.h"

namespace tracefs {

/// Why the kernel would not take a line.
struct Refusal {
  int code = 0;         // errno
  std::string reason;   // From error_log; often empty.
  std::string culprit;  // The word of the line that error_log points at.
};

/// Adds and removes probes. It keeps the kernel's files open, so a change costs one write.
class Editor {
 public:
  explicit Editor(Tracefs& tracefs) : tracefs_(tracefs) {}

  /// Makes an event, or adds a site to the one of that name.
  [[nodiscard]] std::optional<Refusal> add(const Definition& definition);
  /// Removes the sites of an event one by one. Of an event in use, only the last is refused.
  [[nodiscard]] std::optional<Refusal> remove(ProbeKind kind, const EventName& event);

 private:
  std::optional<Refusal> write(ProbeKind kind, const std::string& line);

  Tracefs& tracefs_;
  std::map<ProbeKind, base::Fd> files_;
};

}  // namespace tracefs

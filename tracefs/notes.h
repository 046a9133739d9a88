#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/value.h"
#include "tracefs/definition.h"
#include "tracefs/probed_file.h"

// What kprobe knows about an event and the kernel cannot hold.
namespace tracefs {

struct Notes {
  std::string spec;                 // As it was typed.
  std::vector<std::string> places;  // For each site, in the source's terms.
  std::vector<schema::Value> values;
  std::optional<FileIdentity> file;  // Of a uprobe, when it was added.

  bool operator==(const Notes&) const = default;
};

/// An event's format as a recording carries it.
struct RecordedFormat {
  std::string_view format;  // The kernel's text, without its last newline. Points into the input.
  /// Empty if the fields speak for themselves. Otherwise these take the place of all fields but
  /// common_* and __probe_*.
  std::vector<schema::Value> values;
};

/// The values ride as a surplus string argument of the "print fmt", which other readers ignore.
[[nodiscard]] std::string attach_values(std::string format,
                                        const std::vector<schema::Value>& values);
/// Throws if the values are malformed or of a later version.
[[nodiscard]] RecordedFormat split_values(std::string_view recorded);

/// Keeps notes in a folder that, like the probes, lasts until the next boot.
///
/// Anyone can remove a probe and reuse its name. So notes are kept with the `sites` that the kernel
/// listed for the event, and count only while it still lists the same.
class NoteFolder {
 public:
  explicit NoteFolder(std::string path = "/run/kprobe-tools") : path_(std::move(path)) {}

  /// Makes the folder if need be, and returns its path.
  [[nodiscard]] const std::string& make() const;

  [[nodiscard]] bool has(const EventName& event) const;
  [[nodiscard]] std::optional<Notes> read(const std::vector<Definition>& sites) const;
  void write(const std::vector<Definition>& sites, const Notes& notes) const;
  void remove(const EventName& event) const;

 private:
  [[nodiscard]] std::string file(const EventName& event) const;

  std::string path_;
};

}  // namespace tracefs

#pragma once
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "trace/data/sideband.h"
#include "trace/model/address_space.h"
#include "trace/model/images.h"
#include "trace/model/source_lines.h"

namespace trace::model {

/// A thread as it is at the current point of the recording. It is forgotten some time after its
/// exit, so keep its id, not a pointer to it.
struct Thread {
  std::int32_t pid = -1;
  std::int32_t tid = -1;
  /// Lives as long as the machine, and equal names are the same object. ":TID" while unknown.
  const std::string* comm = nullptr;
  bool is_named = false;
  bool has_exited = false;
  std::shared_ptr<AddressSpace> space;
};

/// An address, and what is there.
struct Frame {
  std::uint64_t ip = 0;
  std::uint64_t address = 0;       // Within the image; the ip if there is none.
  Image* image = nullptr;          // Null if nothing is mapped there.
  const Symbol* symbol = nullptr;  // Lives as long as the machine; null if there is none.
  std::uint32_t offset = 0;        // From the symbol's start.
  std::uint8_t cpu_mode = 0;       // PERF_RECORD_MISC_KERNEL and so on.
  bool is_inlined = false;         // The symbol is a function inlined into the next frame's.
  bool is_return_address = false;  // So the call that it stands for lies just before it.
  std::uint8_t line_index = 0;     // How many frames of inlined functions precede it at this ip.

  bool operator==(const Frame&) const = default;

  [[nodiscard]] std::string_view symbol_name() const {
    return symbol != nullptr ? symbol->name : "[unknown]";
  }
  /// "vfs_read+0x1c"
  [[nodiscard]] std::string symbol_and_offset() const;
  [[nodiscard]] std::string_view image_path() const {
    return image != nullptr ? std::string_view(image->path) : "[unknown]";
  }
  [[nodiscard]] std::string_view image_name() const {
    return image != nullptr ? std::string_view(image->name) : "[unknown]";
  }
};

/// The threads and the maps of the traced machine, as the records so far describe them.
class Machine {
 public:
  /// `metadata` must outlive this.
  Machine(const data::Metadata& metadata, SymbolSources sources);

  /// Learns from COMM, FORK, EXIT, MMAP, MMAP2 and KSYMBOL; ignores other records.
  void absorb(const data::Record& record);

  /// Made up if no record has told of it. `pid` may be -1.
  Thread& thread(std::int32_t pid, std::int32_t tid) {
    if (recent_ != nullptr && recent_->tid == tid && recent_->pid == pid) return *recent_;
    return *(recent_ = &find_thread(pid, tid));
  }

  /// Loads symbols as needed. `space` counts only in user mode.
  [[nodiscard]] Frame locate(const AddressSpace& space, unsigned cpu_mode, std::uint64_t ip);
  /// For an address of code or of a variable.
  [[nodiscard]] Frame locate_in_kernel(std::uint64_t ip);
  /// For an address whose side is not known.
  [[nodiscard]] Frame locate_anywhere(const AddressSpace& space, std::uint64_t ip) {
    return space.find(ip) != nullptr ? locate(space, PERF_RECORD_MISC_USER, ip)
                                     : locate_in_kernel(ip);
  }
  /// The frame for an address within an image.
  [[nodiscard]] Frame locate_in(Image& image, std::uint64_t address);

  /// See SourceLines::at. For a return address these are the lines of the call.
  [[nodiscard]] const std::vector<SourceLine>& source_of(const Frame& frame);
  /// The one of those that is the frame's own; null without debuginfo.
  [[nodiscard]] const SourceLine* line_of(const Frame& frame);
  [[nodiscard]] SourceLines& source_lines() { return source_lines_; }

  [[nodiscard]] const AddressSpace& kernel_space() const { return kernel_; }
  [[nodiscard]] Images& images() { return images_; }
  [[nodiscard]] const Images& images() const { return images_; }
  /// The one object for this name.
  const std::string* intern(std::string_view comm) { return &*comms_.emplace(comm).first; }

 private:
  struct Located {
    std::uint64_t version = 0;
    Frame frame;
  };

  Thread& find_thread(std::int32_t pid, std::int32_t tid);
  void fork(const data::TaskRecord& task, bool copies_maps);
  void exit(const data::TaskRecord& task);
  void map_user(const data::MmapRecord& map);
  void map_kernel(const data::MmapRecord& map, bool is_guest);
  void map_generated(const data::KsymbolRecord& symbol);
  [[nodiscard]] Frame look_up(const AddressSpace& maps, std::uint64_t ip);

  Images images_;
  Image nowhere_;
  SourceLines source_lines_;
  AddressSpace kernel_;
  std::uint64_t versions_ = 0;
  std::unordered_map<std::int32_t, Thread> threads_;
  Thread* recent_ = nullptr;
  std::deque<std::int32_t> exited_;
  std::unordered_set<std::string> comms_;
  std::vector<Located> located_;  // Recent answers, each in the place that its hash gives.
};

}  // namespace trace::model

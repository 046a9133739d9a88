#include "trace/model/machine.h"

#include <fmt/core.h>

#include "elf/notes.h"
#include "trace/model/hash.h"

namespace trace::model {
namespace {

/// A thread still runs for a moment after its EXIT, and is forgotten only this many exits later.
constexpr std::size_t kExitsRemembered = 1024;
constexpr std::size_t kLocatedSlots = 1 << 14;

bool is_anonymous(std::string_view path) {
  return path == "//anon" || path == "[heap]" || path.starts_with("[stack") ||
         path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") ||
         path.starts_with("/SYSV");
}

std::uint64_t end_of(const data::MmapRecord& map) {
  return map.start + std::min(map.length, UINT64_MAX - map.start);
}

std::uint8_t cpu_mode_in(const Image& image) {
  if (image.kind == Image::Kind::guest_kernel) return PERF_RECORD_MISC_GUEST_KERNEL;
  return image.is_kernel_side() ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

}  // namespace

std::string Frame::symbol_and_offset() const {
  return symbol != nullptr ? fmt::format("{}+{:#x}", symbol->name, offset) : "[unknown]";
}

Machine::Machine(const data::Metadata& metadata, SymbolSources sources)
    : images_(metadata, std::move(sources)) {
  Thread& idle = find_thread(0, 0);
  idle.comm = intern("swapper");
  idle.is_named = true;
}

Thread& Machine::find_thread(std::int32_t pid, std::int32_t tid) {
  const auto [entry, is_new] = threads_.try_emplace(tid);
  Thread& thread = entry->second;
  if (is_new) {
    thread = {.tid = tid,
              .comm = intern(fmt::format(":{}", tid)),
              .space = std::make_shared<AddressSpace>()};
  }
  if (thread.pid == -1 && pid != -1) {
    thread.pid = pid;
    if (pid != tid) thread.space = find_thread(pid, pid).space;
  }
  return thread;
}

void Machine::absorb(const data::Record& record) {
  if (record.type == PERF_RECORD_COMM) {
    const data::CommRecord comm = data::decode_comm(record);
    Thread& named = thread(comm.pid, comm.tid);
    named.comm = intern(comm.comm);
    named.is_named = true;
    named.has_exited = false;
  } else if (record.type == PERF_RECORD_FORK) {
    fork(data::decode_task(record), (record.misc & PERF_RECORD_MISC_FORK_EXEC) == 0);
  } else if (record.type == PERF_RECORD_EXIT) {
    exit(data::decode_task(record));
  } else if (record.type == PERF_RECORD_KSYMBOL) {
    map_generated(data::decode_ksymbol(record));
  } else if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2) {
    const bool is_guest = record.cpu_mode() == PERF_RECORD_MISC_GUEST_KERNEL;
    if (is_guest || record.cpu_mode() == PERF_RECORD_MISC_KERNEL) {
      map_kernel(data::decode_mmap(record), is_guest);
    } else {
      map_user(data::decode_mmap(record));
    }
  }
}

void Machine::fork(const data::TaskRecord& task, bool copies_maps) {
  const Thread parent = find_thread(task.parent_pid, task.parent_tid);
  recent_ = nullptr;
  threads_.erase(task.tid);
  Thread& child = find_thread(task.pid, task.tid);
  if (parent.pid != task.parent_pid) return;  // The parent's id is a leftover of another thread.
  if (parent.is_named) {
    child.comm = parent.comm;
    child.is_named = true;
  }
  if (copies_maps && child.space != parent.space && task.pid == task.tid)
    *child.space = *parent.space;
}

void Machine::exit(const data::TaskRecord& task) {
  find_thread(task.pid, task.tid).has_exited = true;
  exited_.push_back(task.tid);
  if (exited_.size() <= kExitsRemembered) return;
  const auto oldest = threads_.find(exited_.front());
  exited_.pop_front();
  if (oldest == threads_.end() || !oldest->second.has_exited) return;
  // New threads of a process find its maps through its first thread.
  if (oldest->second.pid == oldest->first && oldest->second.space.use_count() > 1) {
    exited_.push_back(oldest->first);
    return;
  }
  recent_ = nullptr;
  threads_.erase(oldest);
}

void Machine::map_user(const data::MmapRecord& map) {
  Map entry{map.start, end_of(map), map.start - map.file_offset};
  if (is_anonymous(map.path) && map.executable) {
    entry.image = &images_.get(Image::Kind::jit, fmt::format("/tmp/perf-{}.map", map.pid));
    entry.bias = 0;
  } else if (map.path == "[vdso]") {
    entry.image = &images_.get(Image::Kind::vdso, map.path, elf::to_hex(map.build_id));
    entry.bias = map.start;
  } else {
    entry.image = &images_.get(Image::Kind::file, map.path, elf::to_hex(map.build_id), map.inode);
    if (is_anonymous(map.path)) entry.bias = 0;
    if (is_anonymous(map.path) || map.path.starts_with('[')) entry.image->is_loaded = true;
  }
  thread(map.pid, map.tid).space->add(entry, ++versions_);
}

void Machine::map_kernel(const data::MmapRecord& map, bool is_guest) {
  // The kernel's map is called "[kernel.kallsyms]SYMBOL", and its offset is that symbol's address.
  if (map.path.starts_with("[kernel.kallsyms") || map.path.starts_with("[guest.kernel.kallsyms")) {
    Image& image = is_guest ? images_.guest_kernel() : images_.kernel();
    image.anchor = map.path.substr(map.path.find(']') + 1);
    image.anchor_address = map.file_offset;
    if (!map.build_id.empty()) image.build_id = elf::to_hex(map.build_id);
    const bool is_hidden = map.start == 0 && map.length == 0;
    if (!is_guest)
      kernel_.add({map.start, is_hidden ? UINT64_MAX : end_of(map), 0, &image}, ++versions_);
  } else if (!is_guest && (map.path.starts_with('/') || map.path.starts_with('['))) {
    Image& image = images_.get(Image::Kind::module, map.path, elf::to_hex(map.build_id));
    image.anchor_address = map.start;
    kernel_.add({map.start, end_of(map), map.start, &image}, ++versions_);
  }
}

void Machine::map_generated(const data::KsymbolRecord& symbol) {
  if (symbol.removed) return;
  Image& image = images_.get(Image::Kind::generated, symbol.name);
  kernel_.add({symbol.start, symbol.start + symbol.length, symbol.start, &image}, ++versions_);
}

Frame Machine::locate_in(Image& image, std::uint64_t address) {
  images_.load(image);
  Frame frame{.ip = address, .address = address, .image = &image, .cpu_mode = cpu_mode_in(image)};
  const std::optional<std::uint64_t> linked = image.link_address(address);
  if (linked) frame.symbol = image.symbols.find(*linked);
  if (frame.symbol != nullptr) {
    frame.offset = static_cast<std::uint32_t>(*linked - frame.symbol->address);
  }
  return frame;
}

Frame Machine::look_up(const AddressSpace& maps, std::uint64_t ip) {
  if (const Map* map = maps.find(ip)) return locate_in(*map->image, ip - map->bias);
  // The kernel's map covers only its main text; its data and its init code lie beyond.
  const std::uint64_t text = images_.kernel().anchor_address;
  if (&maps == &kernel_ && text != 0 && ip > text) {
    const Frame beyond = locate_in(images_.kernel(), ip);
    if (beyond.symbol != nullptr) return beyond;
  }
  return {.address = ip};
}

/// Most addresses recur, so recent answers are kept. A space's version changes with its maps, and
/// no two spaces with different maps have the same.
Frame Machine::locate(const AddressSpace& space, unsigned cpu_mode, std::uint64_t ip) {
  if (cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL) return locate_in(images_.guest_kernel(), ip);
  const Frame unmapped{.ip = ip, .address = ip, .cpu_mode = static_cast<std::uint8_t>(cpu_mode)};
  if (cpu_mode != PERF_RECORD_MISC_KERNEL && cpu_mode != PERF_RECORD_MISC_USER) return unmapped;
  const AddressSpace& maps = cpu_mode == PERF_RECORD_MISC_KERNEL ? kernel_ : space;
  if (maps.version() == 0) return unmapped;
  located_.resize(kLocatedSlots);
  Located& known = located_[mix(maps.version(), ip) % kLocatedSlots];
  if (known.version != maps.version() || known.frame.ip != ip) {
    known = {maps.version(), look_up(maps, ip)};
    known.frame.ip = ip;
    known.frame.cpu_mode = unmapped.cpu_mode;
  }
  return known.frame;
}

Frame Machine::locate_in_kernel(std::uint64_t ip) {
  const Frame frame = locate(kernel_, PERF_RECORD_MISC_KERNEL, ip);
  // A module's map may reach over another's data, and only a file tells where its functions end.
  const bool is_certain =
      frame.symbol != nullptr && (frame.image->kind != Image::Kind::module || frame.image->file);
  const ModuleVariable* variable = is_certain ? nullptr : images_.module_variable_at(ip);
  if (variable == nullptr) return frame;
  return {.ip = ip,
          .address = ip - variable->module->anchor_address,
          .image = variable->module,
          .symbol = &variable->symbol,
          .offset = static_cast<std::uint32_t>(ip - variable->symbol.address),
          .cpu_mode = PERF_RECORD_MISC_KERNEL};
}

const std::vector<SourceLine>& Machine::source_of(const Frame& frame) {
  const std::uint64_t address = frame.is_return_address ? frame.address - 1 : frame.address;
  return source_lines_.at(frame.image != nullptr ? *frame.image : nowhere_, address);
}

const SourceLine* Machine::line_of(const Frame& frame) {
  const std::vector<SourceLine>& lines = source_of(frame);
  return frame.line_index < lines.size() ? &lines[frame.line_index] : nullptr;
}

}  // namespace trace::model

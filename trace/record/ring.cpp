#include "trace/record/ring.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <vector>

#include "trace/record/perf_event.h"

namespace trace::record {
namespace {

/// Records are handed over, and their room given back, in pieces that stay in the CPU's cache.
constexpr std::uint64_t kPiece = 256 << 10;

std::uint64_t page_size() {
  return ::sysconf(_SC_PAGESIZE);
}

base::Fd open_owner(int cpu, const perf_event_attr& model, std::uint64_t watermark) {
  perf_event_attr attr = dummy_attr();
  attr.write_backward = model.write_backward;
  attr.use_clockid = model.use_clockid;
  attr.clockid = model.clockid;
  attr.watermark = 1;
  attr.wakeup_watermark = static_cast<std::uint32_t>(watermark);
  const Placement placement{.cpu = cpu};
  base::Fd owner = open_event(attr, placement);
  if (!owner) throw open_error(errno, "a perf event", attr, placement);
  return owner;
}

}  // namespace

/// A ring holds some 30 ms of the fastest tracepoint, unless all of them would grow too large.
std::uint64_t default_ring_pages(std::size_t cpus) {
  constexpr std::uint64_t kMost = 8 << 20, kLeast = 512 << 10, kTogether = 256 << 20;
  // Without privilege, the first rings must not use up the allowance of all.
  const std::uint64_t size = ::geteuid() == 0 ? std::bit_floor(kTogether / cpus) : kLeast;
  return std::clamp(size, kLeast, kMost) / ::sysconf(_SC_PAGESIZE);
}

Ring::Ring(int cpu, const perf_event_attr& model, std::uint64_t pages, bool immediate)
    : cpu_(cpu), backward_(model.write_backward != 0) {
  const std::uint64_t size = pages * page_size();
  owner_ = open_owner(cpu, model, immediate ? 1 : std::min(size / 4, 4 * kPiece));
  // The kernel overwrites a ring to which the reader cannot write its position.
  const int protection = backward_ ? PROT_READ : PROT_READ | PROT_WRITE;
  void* address = ::mmap(nullptr, page_size() + size, protection, MAP_SHARED, owner_.get(), 0);
  if (address == MAP_FAILED) {
    const int code = errno;
    throw base::system_error(
        code, fmt::format("cannot map a ring of {} KB for CPU {}", size >> 10, cpu),
        code == EPERM ? "use a smaller --mmap-pages, or raise the sysctl "
                        "kernel.perf_event_mlock_kb or 'ulimit -l', or run with CAP_IPC_LOCK"
                      : "use a smaller --mmap-pages");
  }
  mapping_ = base::Mapping(address, page_size() + size);
  data_ = mapping_.bytes().substr(page_size());
}

bool Ring::may_have_overflowed() const {
  constexpr std::uint64_t kLargestRecord = UINT16_MAX;
  return !backward_ && std::max(most_used_, head() - drained_) + kLargestRecord >= data_.size();
}

std::uint64_t Ring::pages() const {
  return data_.size() / page_size();
}

perf_event_mmap_page& Ring::control() const {
  return *reinterpret_cast<perf_event_mmap_page*>(mapping_.data());
}

std::uint64_t Ring::head() const {
  return __atomic_load_n(&control().data_head, __ATOMIC_ACQUIRE);
}

std::string Ring::copy(std::uint64_t position, std::uint64_t size) const {
  std::string bytes(data_.substr(position % data_.size(), size));
  bytes += data_.substr(0, size - bytes.size());
  return bytes;
}

void Ring::drain(const Sink& sink) {
  if (backward_) {
    drain_backward(sink);
  } else {
    drain_forward(sink);
  }
}

/// Records are handed over where they lie. Only one that wraps around the ring's end is copied.
void Ring::drain_forward(const Sink& sink) {
  for (const std::uint64_t end = head(); drained_ != end;) {
    const std::string_view ahead =
        data_.substr(drained_ % data_.size(), std::min(end - drained_, kPiece));
    // Records are aligned to 8 bytes, so a header never wraps.
    std::size_t size = 0;
    while (size < ahead.size()) {
      const std::size_t next = size + header_at(ahead.data() + size).size;
      if (next > ahead.size() || next == size) break;
      size = next;
    }
    if (size > 0) {
      sink(ahead.substr(0, size));
    } else {
      size = header_at(ahead.data()).size;
      if (size == 0) throw base::Error({.message = "the kernel wrote a record of no size"});
      sink(copy(drained_, size));
    }
    most_used_ = std::max(most_used_, head() - drained_);
    drained_ += size;
    __atomic_store_n(&control().data_tail, drained_, __ATOMIC_RELEASE);
  }
}

/// The head of such a ring moves down, so the newest record is at the head and older ones follow
/// it. The ring is paused and copied, and the copy is walked from the newest record until it ends
/// or a record is torn. The records are then handed over in reverse, the oldest first.
void Ring::drain_backward(const Sink& sink) {
  ::ioctl(fd(), PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
  const std::uint64_t newest = head();
  const std::uint64_t written = std::exchange(drained_, newest) - newest;
  std::string bytes = copy(newest, std::min<std::uint64_t>(written, data_.size()));
  // A writer that had begun before the pause has taken its room from the oldest records.
  const std::uint64_t taken = std::min<std::uint64_t>(newest - head(), data_.size());
  ::ioctl(fd(), PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
  bytes.resize(std::min<std::uint64_t>(bytes.size(), data_.size() - taken));
  has_overwritten_ |= written > bytes.size();

  std::vector<std::string_view> records;
  for (std::string_view rest = bytes; rest.size() >= sizeof(perf_event_header);) {
    const std::size_t size = header_at(rest.data()).size;
    if (size == 0 || size > rest.size()) break;
    records.push_back(rest.substr(0, size));
    rest.remove_prefix(size);
  }
  std::string ascending;
  for (std::size_t index = records.size(); index-- > 0;) {
    ascending += records[index];
    if (index == 0 || ascending.size() >= kPiece) sink(std::exchange(ascending, {}));
  }
}

}  // namespace trace::record

#include "bpf/objects.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"

namespace bpf {
namespace {

base::Fd descriptor(int result) {
  return result < 0 ? base::Fd() : base::Fd(result);
}

/// Before Linux 5.11, maps and programs count as locked memory. libbpf would lift that limit for
/// good, and the traced command would inherit that.
class LiftedLimit {
 public:
  LiftedLimit() {
    const rlimit none{RLIM_INFINITY, RLIM_INFINITY};
    ::getrlimit(RLIMIT_MEMLOCK, &before_);
    ::setrlimit(RLIMIT_MEMLOCK, &none);
  }
  LiftedLimit(const LiftedLimit&) = delete;
  LiftedLimit& operator=(const LiftedLimit&) = delete;
  ~LiftedLimit() { ::setrlimit(RLIMIT_MEMLOCK, &before_); }

 private:
  rlimit before_{};
};

/// The start of BPF_LINK_CREATE's argument.
struct LinkRequest {
  std::uint32_t program = 0;
  std::uint32_t target = 0;
  std::uint32_t attach_type = 0;
  std::uint32_t flags = 0;
};

struct KprobesRequest {
  LinkRequest link;
  std::uint32_t flags = 0;
  std::uint32_t count = 0;
  const char* const* symbols = nullptr;
  const std::uint64_t* addresses = nullptr;
  const std::uint64_t* cookies = nullptr;
};

struct UprobesRequest {
  LinkRequest link;
  const char* path = nullptr;
  const std::uint64_t* offsets = nullptr;
  const std::uint64_t* semaphores = nullptr;
  const std::uint64_t* cookies = nullptr;
  std::uint32_t count = 0;
  std::uint32_t flags = 0;
};

struct EventRequest {
  LinkRequest link;
  std::uint64_t cookie = 0;
};

template <typename Request>
base::Fd create_link(const Request& request) {
  return descriptor(
      static_cast<int>(::syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
}

LinkRequest link_request(int program, std::uint32_t attach_type, int target = 0) {
  return {static_cast<std::uint32_t>(program), static_cast<std::uint32_t>(target), attach_type};
}

}  // namespace

Map::Map(const char* name, const MapShape& shape) : shape_(shape) {
  const LiftedLimit lifted;
  const bool is_shared = shape.type == BPF_MAP_TYPE_ARRAY;
  const bpf_map_create_opts options{.sz = sizeof options,
                                    .map_flags = is_shared ? unsigned{BPF_F_MMAPABLE} : 0U};
  fd_ = descriptor(bpf_map_create(shape.type, name, static_cast<std::uint32_t>(shape.key_size),
                                  static_cast<std::uint32_t>(shape.value_size),
                                  static_cast<std::uint32_t>(shape.entries), &options));
  const std::size_t size = shape.value_size * shape.entries;
  if (!fd_) {
    const int code = errno;
    throw base::system_error(
        code, fmt::format("cannot make the BPF map {} of {} KB", name, size / 1024 + 1),
        "before Linux 5.11 'ulimit -l' limits maps, and since then the memory of the cgroup");
  }
  if (!is_shared) return;
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
  if (address == MAP_FAILED) throw base::system_error(errno, "cannot share a BPF map");
  mapping_ = base::Mapping(address, size);
}

void Map::put(const void* key, const void* value) const {
  if (bpf_map_update_elem(fd(), key, value, BPF_ANY) != 0)
    throw base::system_error(errno, "cannot fill a BPF map");
}

bool Map::get(const void* key, void* value) const {
  return bpf_map_lookup_elem(fd(), key, value) == 0;
}

std::size_t Map::count_keys() const {
  std::string key(shape_.key_size, '\0');
  std::size_t count = 0;
  while (bpf_map_get_next_key(fd(), count == 0 ? nullptr : key.data(), key.data()) == 0) ++count;
  return count;
}

base::Fd load_program(const ProgramKind& kind, const Code& code, std::string* log) {
  constexpr std::size_t kLogSize = 16 << 20;
  const LiftedLimit lifted;
  bpf_prog_load_opts options{.sz = sizeof options,
                             .expected_attach_type = static_cast<bpf_attach_type>(kind.attach_type),
                             .prog_flags = kind.may_sleep ? BPF_F_SLEEPABLE : 0U,
                             .attach_btf_id = kind.function};
  if (log != nullptr) {
    log->assign(kLogSize, '\0');
    options.log_buf = log->data();
    options.log_size = kLogSize;
  }
  // Only a program that declares this licence may use the helpers that read memory.
  const int result =
      bpf_prog_load(kind.type, "ktrace", "GPL", reinterpret_cast<const bpf_insn*>(code.data()),
                    code.size() / sizeof(bpf_insn), &options);
  if (log != nullptr) log->resize(std::strlen(log->c_str()));
  if (result < 0) errno = -result;
  return descriptor(result);
}

std::uint32_t run_program(int program) {
  bpf_test_run_opts options{.sz = sizeof options};
  if (bpf_prog_test_run_opts(program, &options) != 0)
    throw base::system_error(errno, "cannot run a BPF program");
  return options.retval;
}

std::optional<std::uint64_t> skipped_runs(int program) {
  bpf_prog_info info{};
  std::uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(program, &info, &size) != 0) return std::nullopt;
  if (size <= offsetof(bpf_prog_info, recursion_misses)) return std::nullopt;
  return info.recursion_misses;
}

base::Fd link_directly(int program, const char* tracepoint) {
  return descriptor(bpf_raw_tracepoint_open(tracepoint, program));
}

base::Fd link_to_event(int program, int perf_event, std::uint64_t cookie) {
  return create_link(EventRequest{link_request(program, BPF_PERF_EVENT, perf_event), cookie});
}

base::Fd link_to_many(int program, const Places& places) {
  const auto count = static_cast<std::uint32_t>(places.addresses.size());
  if (places.file.empty()) {
    return create_link(
        KprobesRequest{.link = link_request(program, BPF_TRACE_KPROBE_MULTI),
                       .flags = places.are_returns ? BPF_F_KPROBE_MULTI_RETURN : 0,
                       .count = count,
                       .addresses = places.addresses.data(),
                       .cookies = places.cookies.empty() ? nullptr : places.cookies.data()});
  }
  return create_link(UprobesRequest{.link = link_request(program, kUprobeMulti),
                                    .path = places.file.c_str(),
                                    .offsets = places.addresses.data(),
                                    .semaphores = places.semaphores.data(),
                                    .cookies = places.cookies.data(),
                                    .count = count});
}

// A kernel that knows the kind of link gets as far as the fault that is planted in the request.

bool knows_kprobe_multi(int program) {
  void* const unreadable = MAP_FAILED;
  const KprobesRequest request{.link = link_request(program, BPF_TRACE_KPROBE_MULTI),
                               .count = 1,
                               .addresses = static_cast<const std::uint64_t*>(unreadable)};
  return !create_link(request) && errno == EFAULT;
}

bool knows_uprobe_multi(int program) {
  return !link_to_many(program, {.file = "/", .addresses = {0}}) && errno == EBADF;
}

std::uint64_t link_misses(int link) {
  // The words of bpf_link_info for kprobe_multi. An older kernel leaves the last alone.
  struct {
    std::array<std::uint64_t, 4> others{};
    std::uint64_t missed = 0;
  } info;
  std::uint32_t size = sizeof info;
  return bpf_obj_get_info_by_fd(link, &info, &size) == 0 ? info.missed : 0;
}

std::size_t possible_cpus() {
  return static_cast<std::size_t>(std::max(libbpf_num_possible_cpus(), 1));
}

}  // namespace bpf

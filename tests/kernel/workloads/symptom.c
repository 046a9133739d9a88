// Makes one system call fail, complains as a program would, and exits with 1. Each case leaves
// nothing behind, so that it fails alike when it is run again.
//
//   symptom NAME
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_tun.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/swap.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kPage = 4096, kPort = 7311 };

static char room[70000];

// An empty file system that only this process sees, as its current folder.
static void enter_scratch(void) {
  if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
      mount("scratch", "/mnt", "tmpfs", 0, NULL) != 0 || chdir("/mnt") != 0) {
    err(2, "no scratch folder");
  }
  mkdir("full", 0700);
  mkdir("full/inner", 0700);
  close(creat("plain", 0600));
}

static char* map_pages(int count, int protection, int flags, int file) {
  return mmap(NULL, count * kPage, protection, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
}

static char* unmapped_page(void) {
  char* pages = map_pages(3, PROT_READ, MAP_PRIVATE, -1);
  munmap(pages + kPage, kPage);
  return pages + kPage;
}

static struct sockaddr* address_of(uint32_t host) {
  static struct sockaddr_in address;
  address = (struct sockaddr_in){AF_INET, htons(kPort), {htonl(host)}, {0}};
  return (struct sockaddr*)&address;
}

static int inet(int type) {
  return socket(AF_INET, type, 0);
}

static long nested_work_folder(void) {
  mkdir("below", 0700);
  return mount("layers", "/mnt", "overlay", 0, "lowerdir=below,upperdir=full,workdir=full/inner");
}

static long looping_link(void) {
  return symlink("loop", "loop") + open("loop", O_RDONLY);
}

static long sealed_file(void) {
  const int file = memfd_create("sealed", MFD_ALLOW_SEALING);
  fcntl(file, F_ADD_SEALS, F_SEAL_WRITE);
  return write(file, "x", 1);
}

static long full_pipe(void) {
  int ends[2];
  if (pipe2(ends, O_NONBLOCK) != 0 || write(ends[1], room, sizeof room) < 0) return 0;
  return write(ends[1], room, kPage);
}

static long past_lock_limit(void) {
  const uid_t nobody = 65534;
  if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){kPage, kPage}) != 0 || setuid(nobody) != 0)
    return 0;
  return mlock(room, sizeof room);
}

static long shrunk_pipe(void) {
  int ends[2];
  if (pipe(ends) != 0 || write(ends[1], room, 4 * kPage) < 0) return 0;
  return fcntl(ends[1], F_SETPIPE_SZ, kPage);
}

static long polled_file(void) {
  struct epoll_event event = {.events = EPOLLIN};
  return epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, open("plain", O_RDONLY), &event);
}

// The current folder must be on a file system that does direct I/O through iomap.
static long crooked_buffer(void) {
  char* buffer = map_pages(3, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
  const int file = open("direct", O_RDWR | O_CREAT | O_DIRECT, 0600);
  return write(file, buffer, kPage) < 0 ? 0 : pread(file, buffer + 3, kPage, 0);
}

static long taken_datagram_port(void) {
  if (bind(inet(SOCK_DGRAM), address_of(INADDR_ANY), 16) != 0) return 0;
  return bind(inet(SOCK_DGRAM), address_of(INADDR_ANY), 16);
}

static long taken_port(void) {
  const int holder = inet(SOCK_STREAM);
  if (bind(holder, address_of(INADDR_LOOPBACK), 16) != 0 || listen(holder, 1) != 0) return 0;
  return bind(inet(SOCK_STREAM), address_of(INADDR_LOOPBACK), 16);
}

static long deaf_socket(void) {
  const struct sockaddr_un name = {AF_UNIX, "plain"};
  return connect(socket(AF_UNIX, SOCK_STREAM, 0), (const struct sockaddr*)&name, sizeof name);
}

static long far_gateway(void) {
  struct {
    struct nlmsghdr header;
    struct rtmsg route;
    struct rtattr attribute;
    uint32_t gateway;
  } request = {{sizeof request, RTM_NEWROUTE, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE, 0, 0},
               {AF_INET, 0, 0, 0, RT_TABLE_MAIN, RTPROT_BOOT, RT_SCOPE_UNIVERSE, RTN_UNICAST, 0},
               {RTA_LENGTH(4), RTA_GATEWAY},
               htonl(0xc0000201)};
  struct {
    struct nlmsghdr header;
    struct nlmsgerr answer;
  } reply;
  const int link = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
  if (send(link, &request, sizeof request, 0) < 0 || recv(link, &reply, sizeof reply, 0) < 0)
    return 0;
  errno = -reply.answer.error;
  return errno == 0 ? 0 : -1;
}

static long split_mapping(void) {
  char* pages = map_pages(2, PROT_READ, MAP_PRIVATE, -1);
  mprotect(pages, kPage, PROT_NONE);
  return (long)mremap(pages, 2 * kPage, 8 * kPage, MREMAP_MAYMOVE);
}

static long short_deadline(void) {
  const struct {
    uint32_t size, policy;
    uint64_t flags;
    uint32_t nice, priority;
    uint64_t runtime, deadline, period;
  } attributes = {sizeof attributes, SCHED_DEADLINE, 0, 0, 0, 5000000, 2000000, 9000000};
  return syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static long absent_cpu(void) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  return sched_setaffinity(0, sizeof cpus, &cpus);
}

static long shared_root(void) {
  const uint64_t arguments[8] = {CLONE_NEWUSER | CLONE_FS};
  return syscall(SYS_clone3, arguments, sizeof arguments);
}

static long odd_ring(void) {
  const union bpf_attr map = {.map_type = BPF_MAP_TYPE_RINGBUF, .max_entries = 5 * kPage};
  return syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof map);
}

static long deferred_work(void) {
  struct io_uring_params settings = {.flags = IORING_SETUP_DEFER_TASKRUN};
  return syscall(SYS_io_uring_setup, 4, &settings);
}

static long high_frequency(void) {
  const struct perf_event_attr event = {
      .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .sample_freq = 7654321, .freq = 1};
  return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
}

static long interface_request(int file, unsigned long request, const char* name, int number) {
  struct ifreq interface = {.ifr_mtu = number};
  strcpy(interface.ifr_name, name);
  return ioctl(file, request, &interface);
}

#define CASE(label, call) \
  if (strcmp(name, label) == 0) return (long)(call)

static long fail_in_files(const char* name) {
  enter_scratch();
  CASE("overlay", nested_work_folder());
  CASE("rename", rename("full", "full/inner/moved"));
  CASE("link", link("/dev/null", "linked"));
  CASE("rmdir", rmdir("full"));
  CASE("open-folder", open("full", O_WRONLY));
  CASE("exclusive", open("plain", O_CREAT | O_EXCL, 0600));
  CASE("loop", looping_link());
  CASE("truncate", ftruncate(open("plain", O_RDONLY), 1));
  CASE("swap", swapon("plain", 0));
  CASE("busy", umount("/mnt"));
  CASE("epoll", polled_file());
  CASE("unix", deaf_socket());
  CASE("protect",
       mprotect(map_pages(1, PROT_READ, MAP_SHARED, open("plain", O_RDONLY)), kPage, PROT_WRITE));
  errx(2, "no case '%s'", name);
}

static long fail(const char* name) {
  CASE("option", mount("scratch", "/mnt", "tmpfs", 0, "nr_inodes=7q"));
  CASE("direct", crooked_buffer());
  CASE("counter", write(eventfd(0, 0), &(uint64_t){UINT64_MAX}, sizeof(uint64_t)));
  CASE("sealed", sealed_file());
  CASE("pipe", shrunk_pipe());
  CASE("full-pipe", full_pipe());
  CASE("tunable", write(open("/proc/sys/vm/overcommit_memory", O_WRONLY), "7", 1));
  CASE("listen", listen(inet(SOCK_DGRAM), 1));
  CASE("accept", accept(inet(SOCK_STREAM), NULL, NULL));
  CASE("bind", taken_port());
  CASE("bind-udp", taken_datagram_port());
  CASE("refused", connect(inet(SOCK_STREAM), address_of(INADDR_LOOPBACK), 16));
  CASE("datagram", sendto(inet(SOCK_DGRAM), room, sizeof room, 0, address_of(INADDR_LOOPBACK), 16));
  CASE("unreachable", connect(inet(SOCK_DGRAM), address_of(0xc0000201), 16));
  CASE("segment", setsockopt(inet(SOCK_STREAM), IPPROTO_TCP, TCP_MAXSEG, &(int){3}, 4));
  CASE("shutdown", shutdown(inet(SOCK_STREAM), SHUT_RDWR));
  CASE("route", far_gateway());
  CASE("advise", madvise(map_pages(1, PROT_READ, MAP_SHARED, -1), kPage, MADV_FREE));
  CASE("remap", split_mapping());
  CASE("overlap", mmap(room - (uintptr_t)room % kPage, kPage, 0,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
  CASE("lock", mlock(unmapped_page(), kPage));
  CASE("lock-limit", past_lock_limit());
  CASE("peek", process_vm_readv(getpid(), &(struct iovec){room, 8}, 1,
                                &(struct iovec){unmapped_page(), 8}, 1, 0));
  CASE("wait", waitpid(1, NULL, 0));
  CASE("sync", msync(unmapped_page(), kPage, MS_SYNC));
  CASE("priority", sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){150}));
  CASE("deadline", short_deadline());
  CASE("affinity", absent_cpu());
  CASE("limit", setrlimit(RLIMIT_CORE, &(struct rlimit){9, 3}));
  CASE("timer", timerfd_create(CLOCK_THREAD_CPUTIME_ID, 0));
  CASE("signal", kill(getpid(), 99));
  CASE("clone", shared_root());
  CASE("ring", odd_ring());
  CASE("queue", deferred_work());
  CASE("frequency", high_frequency());
  CASE("mtu", interface_request(inet(SOCK_DGRAM), SIOCSIFMTU, "lo", -5));
  CASE("tun", interface_request(open("/dev/net/tun", O_RDWR), TUNSETIFF, "none0", 0));
  CASE("tun-write", write(open("/dev/net/tun", O_RDWR), "x", 1));
  CASE("pointer", ioctl(inet(SOCK_DGRAM), FIONREAD, NULL));
  CASE("unload", syscall(SYS_delete_module, "absent", 0));
  CASE("unload-busy",
       open("/dev/net/tun", O_RDWR) < 0 ? 0 : syscall(SYS_delete_module, "tun", O_NONBLOCK));
  CASE("load", syscall(SYS_init_module, room, kPage, ""));
  return fail_in_files(name);
}

int main(int argc, char** argv) {
  if (argc != 2) errx(2, "usage: symptom NAME");
  if (fail(argv[1]) != -1) return 0;
  const int error = errno;
  // A failure that comes later and does not matter, as in most programs.
  (void)!access("/usr/share/locale/none/symptom.mo", R_OK);
  errno = error;
  err(1, "%s", argv[1]);
}

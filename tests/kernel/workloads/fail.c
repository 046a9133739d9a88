// Makes system calls that fail, each for a reason of its own, and prints each errno.
//
//   fail NAME...
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kPage = 4096, kClosed = 900 };

static int tcp(void) {
  return socket(AF_INET, SOCK_STREAM, 0);
}

static int file(int flags) {
  return open("/proc/self/exe", flags);
}

static long set_tcp(int option, int value, socklen_t size) {
  return setsockopt(tcp(), IPPROTO_TCP, option, &value, size);
}

static long bind_to(int family, socklen_t size, const char* bytes) {
  struct sockaddr_in address = {.sin_family = family};
  memcpy(&address.sin_addr, bytes, 4);
  return bind(tcp(), (struct sockaddr*)&address, size);
}

static long connect_to_nobody(int flags) {
  const struct sockaddr_in address = {AF_INET, htons(8080), {htonl(INADDR_LOOPBACK)}, {0}};
  return connect(socket(AF_INET, SOCK_STREAM | flags, 0), (const struct sockaddr*)&address,
                 sizeof address);
}

static long poll_twice(void) {
  struct epoll_event event = {.events = EPOLLIN};
  const int set = epoll_create1(0);
  const int polled = tcp();
  epoll_ctl(set, EPOLL_CTL_ADD, polled, &event);
  return epoll_ctl(set, EPOLL_CTL_ADD, polled, &event);
}

static char* page(void) {
  return mmap(NULL, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int pipe_end(void) {
  int ends[2];
  return pipe(ends) == 0 ? ends[0] : -1;
}

static long attempt(const char* name) {
  char byte = 0;
#define CASE(label, call) \
  if (strcmp(name, label) == 0) return (long)(call)
  CASE("seek", lseek(file(O_RDONLY), 1, SEEK_SET));
  CASE("whence", lseek(file(O_RDONLY), 0, 99));
  CASE("seek-closed", lseek(kClosed, 0, SEEK_SET));
  CASE("seek-pipe", lseek(pipe_end(), 0, SEEK_SET));
  CASE("seek-negative", lseek(memfd_create("empty", 0), -5, SEEK_SET));
  CASE("read-write-only", read(open("/dev/null", O_WRONLY), &byte, 1));
  CASE("read-to-kernel", syscall(SYS_read, file(O_RDONLY), -kPage, 1));
  CASE("dup-same", dup3(1, 1, 0));
  CASE("dup-flags", dup3(1, 50, O_APPEND));
  CASE("allocate-nothing", fallocate(memfd_create("empty", 0), 0, 0, 0));
  CASE("allocate-read-only", fallocate(file(O_RDONLY), 0, 0, 1));
  CASE("open-missing", open("/no/such/file", O_RDONLY));
  CASE("maxseg", set_tcp(TCP_MAXSEG, 5, sizeof(int)));
  CASE("short-option", set_tcp(TCP_NODELAY, 1, 1));
  CASE("thin-timeouts", set_tcp(TCP_THIN_LINEAR_TIMEOUTS, 7, sizeof(int)));
  CASE("unknown-option", set_tcp(999, 1, sizeof(int)));
  CASE("family", socket(999, SOCK_STREAM, 0));
  CASE("type", socket(AF_INET, 15, 0));
  CASE("bind-family", bind_to(AF_INET6, sizeof(struct sockaddr_in), "\177\0\0\1"));
  CASE("bind-foreign", bind_to(AF_INET, sizeof(struct sockaddr_in), "\300\0\2\1"));
  CASE("connect-refused", connect_to_nobody(0));
  CASE("connect-later", connect_to_nobody(SOCK_NONBLOCK));
  CASE("poll-twice", poll_twice());
  CASE("remove-dot", rmdir("/run/."));
  CASE("sync-unaligned", msync(page() + 1, kPage, MS_SYNC));
  CASE("mount-type", mount("none", "/run", "nofs", 0, NULL));
  CASE("mount-untyped", mount("none", "/run", NULL, 0, NULL));
  CASE("mount-internal", mount("none", "/run", "tmpfs", MS_NOUSER, NULL));
  CASE("map-nothing", mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CASE("map-taken",
       mmap(page(), kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
  CASE("map-read-only", mmap(NULL, kPage, PROT_WRITE, MAP_SHARED, file(O_RDONLY), 0));
  CASE("protect-unaligned", mprotect(page() + 1, kPage, PROT_READ));
  CASE("protect-unmapped", mprotect((void*)(16 * kPage), kPage, PROT_READ));
  CASE("tun-unattached", write(open("/dev/net/tun", O_WRONLY), &byte, 1));
  errx(2, "no case '%s'", name);
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i)
    fprintf(stderr, "%s: %d\n", argv[i], attempt(argv[i]) == -1 ? errno : 0);
  return 0;
}

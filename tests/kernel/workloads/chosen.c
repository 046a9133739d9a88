// Gives the kernel files, addresses and packets with chosen values. Each action ends in calls that
// no other makes: a write of 77 bytes, a seek to 7001, and the like.
//
//   chosen ACTION...
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <net/if.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static int need(long result, const char* what) {
  if (result < 0) err(1, "%s", what);
  return (int)result;
}

static int create(const char* name) {
  return need(open(name, O_RDWR | O_CREAT, 0640), name);
}

static void write_77(int file) {
  static char bytes[77];
  memset(bytes, 'x', sizeof bytes);
  need(write(file, bytes, sizeof bytes), "write");
}

/// Seeks to 7001 as root, and three times as the user 1234 of the group 4321.
static void seek_as_another(void) {
  lseek(-1, 7001, SEEK_SET);
  need(setgid(4321), "setgid");
  need(setuid(1234), "setuid");
  for (int count = 0; count < 3; ++count) lseek(-1, 7001, SEEK_SET);
}

/// Writes to mount/a/b in a tmpfs, to it once deleted, to a file in a detached mount, to one that
/// is 70 folders deep, and to a pipe, whose name it leaves in "pipe-name".
static void write_to_paths(void) {
  const int names = create("pipe-name");
  need(mkdir("mount", 0755), "mkdir");
  need(mount("none", "mount", "tmpfs", 0, NULL), "mount");
  need(mkdir("mount/a", 0755), "mkdir");
  const int file = create("mount/a/b");
  write_77(file);
  need(unlink("mount/a/b"), "unlink");
  write_77(file);
  const int detached = create("mount/a/c");
  need(umount2("mount", MNT_DETACH), "umount");
  write_77(detached);
  for (int depth = 0; depth < 70; ++depth) need(mkdir("d", 0755) + chdir("d"), "mkdir");
  write_77(create("deep"));

  int ends[2];
  struct stat status;
  need(pipe(ends) + fstat(ends[1], &status), "pipe");
  write_77(ends[1]);
  dprintf(names, "pipe:[%lu]", status.st_ino);
}

/// Writes 4 bytes with a NUL and then 5000 to a file with known flags, and reads 3 back at
/// offset 1.
static void write_buffers(void) {
  static char bytes[5000];
  const int file =
      need(open("buffers", O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_SYNC, 0640), "open");
  need(write(file, "a\0b\xff", 4), "write");
  need(pread(file, bytes, 77, 1), "pread");
  memset(bytes, 0x11, sizeof bytes);
  need(write(file, bytes, sizeof bytes), "write");
}

/// Asks about a file of 1221 bytes, and makes a pipe of the descriptors 4 and 5.
static void have_kernel_write(void) {
  struct statx answer;
  int ends[2] = {-7, -7};
  for (int file = 3; file < 6; ++file) close(file);
  need(ftruncate(create("sized"), 1221), "ftruncate");
  need(statx(AT_FDCWD, "sized", 0, STATX_SIZE, &answer), "statx");
  need(syscall(SYS_pipe2, ends, 0), "pipe2");
}

static struct sockaddr_in ipv4(const char* address, int port) {
  return (struct sockaddr_in){
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {inet_addr(address)}};
}

static struct sockaddr_in6 ipv6(int port) {
  return (struct sockaddr_in6){
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
}

static int bound(int type, const void* address, socklen_t size) {
  const int made = need(socket(((const struct sockaddr*)address)->sa_family, type, 0), "socket");
  struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  need(ioctl(made, SIOCSIFFLAGS, &loopback), "ioctl");
  need(bind(made, address, size), "bind");
  return made;
}

/// Binds to 127.0.0.1:4242, [::1]:80, and "sock", whose NUL is not passed.
static void bind_sockets(void) {
  const struct sockaddr_in first = ipv4("127.0.0.1", 4242);
  const struct sockaddr_in6 second = ipv6(80);
  const struct sockaddr_un third = {.sun_family = AF_UNIX, .sun_path = "sockets"};
  bound(SOCK_DGRAM, &first, sizeof first);
  bound(SOCK_DGRAM, &second, sizeof second);
  bound(SOCK_DGRAM, &third, offsetof(struct sockaddr_un, sun_path) + strlen("sock"));
}

/// From port 44875 to port 53, where nothing listens: 11 bytes of UDP over each version of IP, and
/// a TCP connection.
static void send_packets(void) {
  const struct sockaddr_in from = ipv4("127.0.0.1", 44875);
  const struct sockaddr_in to = ipv4("127.0.0.9", 53);
  const struct sockaddr_in6 from6 = ipv6(44875);
  const struct sockaddr_in6 to6 = ipv6(53);
  need(sendto(bound(SOCK_DGRAM, &from, sizeof from), "hello world", 11, 0, &to, sizeof to),
       "sendto");
  need(sendto(bound(SOCK_DGRAM, &from6, sizeof from6), "hello world", 11, 0, &to6, sizeof to6),
       "sendto");
  if (connect(bound(SOCK_STREAM, &from, sizeof from), &to, sizeof to) == 0) errx(1, "connected");
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } actions[] = {{"owner", seek_as_another},
                 {"paths", write_to_paths},
                 {"buffers", write_buffers},
                 {"results", have_kernel_write},
                 {"bind", bind_sockets},
                 {"packets", send_packets},
                 {NULL, NULL}};
  for (int word = 1; word < argc; ++word) {
    int index = 0;
    while (actions[index].name != NULL && strcmp(actions[index].name, argv[word]) != 0) ++index;
    if (actions[index].name == NULL) errx(2, "unknown action %s", argv[word]);
    actions[index].run();
  }
  return 0;
}

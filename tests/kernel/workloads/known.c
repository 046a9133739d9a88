// Makes system calls with chosen values.
//
//   known ACTION...
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static int make_file(const char* name, const char* text) {
  const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0);
  if (file < 0 || fchmod(file, 0640) != 0 || write(file, text, strlen(text)) < 0)
    err(1, "%s", name);
  return file;
}

/// Asks for 77 bytes from offset 2 of a file of 5, and gets 3.
static void read_file(void) {
  char buffer[77];
  if (pread(make_file("chosen-name", "hello"), buffer, sizeof buffer, 2) != 3) err(1, "pread");
}

/// Sends 5 bytes to 127.0.0.1:8080, with a time to live of 201.
static void send_datagram(void) {
  const int sender = socket(AF_INET, SOCK_DGRAM, 0);
  const int receiver = socket(AF_INET, SOCK_DGRAM, 0);
  const int ttl = 201;
  struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  const struct sockaddr_in to = {
      .sin_family = AF_INET, .sin_port = htons(8080), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (ioctl(sender, SIOCSIFFLAGS, &loopback) != 0 ||
      bind(receiver, (const struct sockaddr*)&to, sizeof to) != 0 ||
      setsockopt(sender, IPPROTO_IP, IP_TTL, &ttl, sizeof ttl) != 0 ||
      connect(sender, (const struct sockaddr*)&to, sizeof to) != 0 ||
      send(sender, "hello", 5, 0) != 5)
    err(1, "send");
}

/// Fails with EINVAL.
static void set_bad_option(void) {
  const int size = 5;
  setsockopt(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_MAXSEG, &size, sizeof size);
}

/// Opens a name that lies on a page which this process has not touched.
static void open_untouched(void) {
  const int file = make_file("names", "/dev/null");
  if (open(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0), O_RDONLY) < 0) err(1, "open");
}

/// Asks about one file in both ways.
static void ask_about_filesystem(void) {
  struct statfs answer;
  if (fstatfs(make_file("asked", ""), &answer) != 0 || statfs("asked", &answer) != 0)
    err(1, "statfs");
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } actions[] = {
      {"read", read_file},           {"send", send_datagram},          {"option", set_bad_option},
      {"untouched", open_untouched}, {"statfs", ask_about_filesystem}, {NULL, NULL}};
  for (int word = 1; word < argc; ++word) {
    int index = 0;
    while (actions[index].name != NULL && strcmp(actions[index].name, argv[word]) != 0) ++index;
    if (actions[index].name == NULL) errx(2, "unknown action %s", argv[word]);
    actions[index].run();
  }
  return 0;
}

// A program to put user probes in. Its first word picks what it does.
//
//   app packets           delivers two packets, the second with no route
//   app factorial N       recurses, and changes CPU at each level
//   app weigh TAG N...    weighs each N; the tags' arrays end in junk that differs
//   app count N           weighs 0 to N - 1
//   app reserve SIZE...   reserves each size, which may fail
//   app forget N          uses N once and keeps no copy of it
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/types.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// The optimizer may neither inline these nor change how they are called.
#ifdef __clang__
#define KEPT __attribute__((noinline, weak))
#else
#define KEPT __attribute__((noipa))
#endif

enum colour { kRed, kGreen = 5, kBlue = -3 };

struct route {
  int hops;
  const char* name;
};

struct packet {
  enum colour colour;
  bool urgent;
  __be16 port;
  __be32 address;
  unsigned char address6[16];
  unsigned mode;
  int status;
  long (*handler)(long);
  struct route* route;
};

struct item {
  char tag[16];
  long weight;
};

static volatile long sink;

KEPT long factorial(long n) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(n % 3, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  if (n <= 1) return 1;
  sink = factorial(n - 1);
  return n * sink;
}

KEPT int deliver(struct packet* packet) {
  return packet->route == NULL ? -EHOSTUNREACH : packet->route->hops;
}

KEPT void weigh(struct item* item) {
  sink = item->weight;
}

KEPT void use(long value) {
  sink = value;
}

KEPT void forget(long given) {
  use(given + 1);
  use(7);  // Here it is forgotten.
  sink = 0;
}

KEPT int take_pages(long pages) {
  if (pages > 100) return -ENOMEM;
  sink = pages;
  return 0;
}

static inline int check_alignment(long size) {
  if (size % 8 != 0) return -EINVAL;
  sink = size;
  return 0;
}

KEPT int complain(int error) {
  sink = error;
  return error;
}

KEPT int reserve(long size) {
  if (size < 0) return -EINVAL;
  use(size);
  int error = check_alignment(size);
  if (error != 0) return error;
  if (size == 64) {
    error = complain(-EBUSY);
  } else {
    error = take_pages(size / 4096);
  }
  use(0);
  return error;
}

static void send_packets(void) {
  struct route route = {3, "uplink"};
  struct packet packet = {kBlue,   true,      htons(8080), inet_addr("10.1.2.3"), {0}, 0644,
                          -ENOENT, factorial, &route};
  inet_pton(AF_INET6, "2001:db8::1", packet.address6);
  deliver(&packet);
  packet = (struct packet){.colour = kGreen, .port = htons(53)};
  deliver(&packet);
}

static void weigh_one(const char* tag, long weight) {
  static int junk;
  struct item item = {.weight = weight};
  memset(item.tag, 'a' + junk++ % 26, sizeof item.tag);
  memcpy(item.tag, tag, strnlen(tag, sizeof item.tag - 1) + 1);
  weigh(&item);
}

int main(int argc, char** argv) {
  const char* job = argc > 1 ? argv[1] : "";
  const long number = argc > 2 ? atol(argv[2]) : 0;
  if (strcmp(job, "packets") == 0) {
    send_packets();
  } else if (strcmp(job, "factorial") == 0) {
    factorial(number);
  } else if (strcmp(job, "weigh") == 0) {
    for (int i = 3; i < argc; ++i) weigh_one(argv[2], atol(argv[i]));
  } else if (strcmp(job, "count") == 0) {
    for (long i = 0; i < number; ++i) weigh_one("item", i);
  } else if (strcmp(job, "reserve") == 0) {
    for (int i = 2; i < argc; ++i) reserve(atol(argv[i]));
  } else if (strcmp(job, "forget") == 0) {
    forget(number);
  } else {
    errx(2, "no job '%s'", job);
  }
  return 0;
}

// Calls that are awkward to trace. The first word picks them.
//
//   corners hundred       relay() calls leaf(), and then comes an lseek, a hundred times
//   corners nest N        sink_to() recurses N deep
//   corners texts N       compare() gets two strings of N letters
//   corners exec N        runs true with three arguments of N letters
//   corners spans N       seeks to N offsets, and only then reads at each
//   corners cold          opens a name whose page it has not touched, and passes such to compare()
//   corners thread-exec   runs true from a second thread
//   corners wild          inspect() gets a good pointer, and then one to nowhere
//   corners idle          calls a function that only returns, three times
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// The optimizer may neither inline these nor change how they are called.
#ifdef __clang__
#define KEPT __attribute__((noinline, weak))
#else
#define KEPT __attribute__((noipa))
#endif

enum { kPage = 4096 };

static volatile long sink;

KEPT long leaf(long number) {
  return 2 * number;
}

KEPT void relay(long number) {
  sink = leaf(number);
}

KEPT long sink_to(long depth) {
  if (depth > 1) sink = sink_to(depth - 1);
  return depth;
}

KEPT int compare(const char* first, const char* second) {
  return first < second;
}

KEPT void inspect(const long* number, long index) {
  sink = (long)number + index;
}

KEPT void idle(void) {}

static char* letters(char letter, long count) {
  char* text = calloc(count + 1, 1);
  memset(text, letter, count);
  return text;
}

static const char* untouched(const char* text) {
  const int file = memfd_create("text", 0);
  if (write(file, text, strlen(text) + 1) < 0) err(1, "write");
  return mmap(NULL, kPage, PROT_READ, MAP_SHARED, file, 0);
}

static void spans(long count) {
  const int file = open("/dev/zero", O_RDONLY);
  char byte = 0;
  for (long offset = 0; offset < count; ++offset) lseek(file, offset, SEEK_SET);
  for (long offset = 0; offset < count; ++offset) sink = pread(file, &byte, 1, offset);
}

static void* become_true(void* unused) {
  execl("/bin/true", "true", NULL);
  return unused;
}

static void thread_exec(void) {
  pthread_t thread = 0;
  pthread_create(&thread, NULL, become_true, NULL);
  pthread_join(thread, NULL);
}

static void wild(void) {
  long* page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[0] = 41;
  page[100] = 43;
  inspect(page, 100);
  munmap(page, kPage);
  inspect(page, 100);
}

int main(int argc, char** argv) {
  const char* job = argc > 1 ? argv[1] : "";
  const long number = argc > 2 ? atol(argv[2]) : 0;
  if (strcmp(job, "hundred") == 0) {
    for (long i = 0; i < 100; ++i) {
      relay(i);
      lseek(-1, i, SEEK_SET);
    }
  } else if (strcmp(job, "nest") == 0) {
    sink_to(number);
  } else if (strcmp(job, "texts") == 0) {
    compare(letters('a', number), letters('b', number));
  } else if (strcmp(job, "exec") == 0) {
    execl("/bin/true", letters('a', number), letters('b', number), letters('c', number), NULL);
  } else if (strcmp(job, "spans") == 0) {
    spans(number);
  } else if (strcmp(job, "cold") == 0) {
    sink = open(untouched("/etc/passwd"), O_RDONLY);
    compare(untouched("first"), untouched("second"));
  } else if (strcmp(job, "thread-exec") == 0) {
    thread_exec();
  } else if (strcmp(job, "wild") == 0) {
    wild();
  } else if (strcmp(job, "idle") == 0) {
    for (int i = 0; i < 3; ++i) idle();
  } else {
    errx(2, "no job '%s'", job);
  }
  return 0;
}

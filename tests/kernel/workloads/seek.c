// Calls lseek COUNT times on descriptor 99, with the offsets FIRST, FIRST + 1 and so on. Nothing
// else in the program seeks.
//
//   seek [-f FIRST] [-t THREADS] [-c CPU] [-w FILE] [-d FILE] [-h] COUNT
//
//   -t  each of this many new threads makes the calls, and the main thread none
//   -c  run on this CPU only
//   -w  once the threads exist, create FILE.ready and wait until FILE exists
//   -d  create FILE when the calls are done
//   -h  then hang until a signal comes
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kDescriptor = 99, kMaxThreads = 64 };

static long first;
static long count;
static pthread_barrier_t start;

__attribute__((noinline)) static void* seek_all(void* unused) {
  pthread_barrier_wait(&start);
  for (long i = 0; i < count; ++i) lseek(kDescriptor, first + i, SEEK_SET);
  return unused;
}

static void create(const char* path) {
  if (close(creat(path, 0666)) != 0) err(1, "%s", path);
}

static void wait_for(const char* path) {
  char ready[4096];
  snprintf(ready, sizeof ready, "%s.ready", path);
  create(ready);
  while (access(path, F_OK) != 0) usleep(10000);
}

static void pin(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) err(1, "CPU %d", cpu);
}

int main(int argc, char** argv) {
  int thread_count = 0;
  int hang = 0;
  const char* go = NULL;
  const char* done = NULL;
  for (int option; (option = getopt(argc, argv, "f:t:c:w:d:h")) != -1;) {
    if (option == 'f') first = atol(optarg);
    if (option == 't') thread_count = atoi(optarg);
    if (option == 'c') pin(atoi(optarg));
    if (option == 'w') go = optarg;
    if (option == 'd') done = optarg;
    if (option == 'h') hang = 1;
    if (option == '?') return 2;
  }
  if (optind + 1 != argc || thread_count > kMaxThreads) errx(2, "bad arguments");
  count = atol(argv[optind]);
  dup2(open("/dev/null", O_RDONLY), kDescriptor);

  pthread_t threads[kMaxThreads];
  pthread_barrier_init(&start, NULL, thread_count + 1);
  for (int i = 0; i < thread_count; ++i) pthread_create(&threads[i], NULL, seek_all, NULL);
  if (go != NULL) wait_for(go);
  if (thread_count == 0) {
    seek_all(NULL);
  } else {
    pthread_barrier_wait(&start);
  }
  for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
  if (done != NULL) create(done);
  if (hang) pause();
  return 0;
}

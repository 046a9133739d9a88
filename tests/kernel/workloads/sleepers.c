// Sleeps for known times, with one call of clock_nanosleep each.
//
//   sleepers THREADS MILLISECONDS...
//
// The threads start together, and each sleeps for all of the times in turn.
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { kMaxThreads = 512, kStackSize = 65536 };

static pthread_barrier_t start;

static void* sleep_all(void* times) {
  pthread_barrier_wait(&start);
  for (char** word = times; *word != NULL; ++word) {
    const long milliseconds = atol(*word);
    const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    clock_nanosleep(CLOCK_MONOTONIC, 0, &time, NULL);
  }
  return NULL;
}

int main(int argc, char** argv) {
  const int count = argc > 2 ? atoi(argv[1]) : 0;
  if (count < 1 || count > kMaxThreads) errx(2, "bad arguments");
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, kStackSize);
  pthread_barrier_init(&start, NULL, count);
  pthread_t threads[kMaxThreads];
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], &small, sleep_all, argv + 2);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  return 0;
}

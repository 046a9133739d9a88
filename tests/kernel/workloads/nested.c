// Calls of known shape, results and durations.
//
//   nested serve        serve(1), which succeeds, and serve(-1), which fails
//   nested hang         serve(0), which never returns
//   nested sleep        a nanosleep of 300 ms
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile long sink;

KEPT int tick(int number) {
  sink = number;
  return number * 2;
}

KEPT int rest(long milliseconds) {
  const struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  nanosleep(&time, NULL);
  return 7;
}

KEPT int check(long request) {
  return request < 0 ? -EINVAL : 0;
}

KEPT int store(long request) {
  const int result = rest(request == 0 ? 600000 : 300);
  sink = result;
  return result + 1;
}

int (*volatile backend)(long) = store;

KEPT int serve(long request) {
  const int error = check(request);
  if (error != 0) return error;
  for (int number = 0; number < 5; ++number) tick(number);
  const int result = backend(request);
  sink = result;
  return result + 1;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  tick(9);
  if (strcmp(argv[1], "hang") == 0) serve(0);
  if (strcmp(argv[1], "sleep") == 0) rest(300);
  if (strcmp(argv[1], "serve") == 0) sink = serve(1) + serve(-1);
  return 0;
}

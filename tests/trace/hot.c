// A program for built recordings to point into. It is never run.
static inline __attribute__((always_inline)) void inner(volatile int* counter) {
  *counter += 7;  // The hot line.
}

__attribute__((noinline)) void hot(volatile int* counter) {
  inner(counter);
}

int main(void) {
  int counter = 0;
  hot(&counter);
  return counter;
}

static inline __attribute__((always_inline)) void pass_on(void (*callee)(void)) {
  callee();
}

int relay(void (*callee)(void)) {
  pass_on(callee);
  return 0;
}

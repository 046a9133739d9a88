// Calls serve() with 0 to 3, of which 2 throws, and then steer() with two enums that share a name.
#include <cstdio>

enum class Gate { kRest, kOpen };
enum class Pump { kRun, kStall, kRest };

volatile int sink;

__attribute__((noinline, weak)) int serve(int request) {
  if (request == 2) throw request;
  return request + 10;
}

__attribute__((noinline, weak)) void steer(Gate gate, Pump pump) {
  sink = static_cast<int>(gate) + static_cast<int>(pump);
}

int main() {
  for (int request = 0; request < 4; ++request) {
    try {
      sink = serve(request);
    } catch (int) {
      std::fputs("caught\n", stderr);
    }
  }
  steer(Gate::kRest, Pump::kRun);
  steer(Gate::kOpen, Pump::kRest);
  return 0;
}

#include "graph/tree.h"

#include <fmt/core.h>

#include "tests/support/test.h"

namespace tests {
namespace {

using graph::Tree;

/// Functions are letters: "a=7/90(b=1/10 c?)" has results, durations, and a call without a return.
std::string shape_of(const graph::Call& call) {
  std::string text(1, static_cast<char>(call.function));
  text += call.end ? fmt::format("={}/{}", call.result, *call.duration()) : "?";
  for (const graph::Call& each : call.calls)
    text += (&each == call.calls.data() ? "(" : " ") + shape_of(each);
  return call.calls.empty() ? text : text + ')';
}

std::string finish(Tree& tree) {
  tree.leave({.time = 100, .frame = 1000, .result = 7, .is_of_root = true});
  CHECK(tree.has_returned());
  return shape_of(tree.finish());
}

TEST_CASE("calls nest by their frames, down to the depth") {
  const auto [depth, shape] = GENERATE(table<unsigned, std::string>(
      {{0, "a=7/90"}, {1, "a=7/90(b=2/30 b=3/10)"}, {2, "a=7/90(b=2/30(b=1/10) b=3/10)"}}));
  Tree tree({10, 'a', 1000}, depth);
  tree.enter({20, 'b', 900});
  tree.enter({30, 'b', 800});
  tree.leave({40, 'b', 800, 1});
  tree.leave({50, 'b', 900, 2});
  tree.enter({60, 'b', 900});
  tree.leave({70, 'b', 900, 3});
  CHECK(finish(tree) == shape);
}

TEST_CASE("one return instruction ends a function and the one that jumped to it") {
  Tree tree({10, 'a', 1000}, 3);
  tree.enter({20, 'b', 900, 0x11});
  tree.enter({30, 'c', 900, 0x11});
  tree.leave({.time = 40, .frame = 900, .result = 5});
  CHECK(finish(tree) == "a=7/90(b=5/20(c=5/10))");
}

TEST_CASE("a call that an exception has ended has no return, and no later callees") {
  Tree tree({10, 'a', 1000}, 3);
  tree.enter({20, 'b', 900, 0x11});
  tree.enter({30, 'c', 800, 0x22});
  tree.enter({40, 'd', 900, 0x33});
  tree.leave({.time = 50, .frame = 900, .result = 5});
  CHECK(finish(tree) == "a=7/90(b?(c?) d=5/10)");
}

TEST_CASE("a loop that catches an exception calls the same function anew") {
  Tree tree({10, 'a', 1000}, 3);
  tree.enter({20, 'b', 900, 0x11});
  tree.enter({40, 'b', 900, 0x11});
  tree.leave({.time = 50, .frame = 900, .result = 5});
  CHECK(finish(tree) == "a=7/90(b? b=5/10)");
}

TEST_CASE("what an interrupt has called is left out with its callees") {
  Tree tree({10, 'a', 1000}, 3);
  tree.enter({20, 'i', 900});
  tree.enter({30, 'j', 800});
  tree.leave({40, 'j', 800});
  tree.leave({.time = 50, .function = 'i', .frame = 900, .is_foreign = true});
  CHECK(finish(tree) == "a=7/90");
}

TEST_CASE("a flood of callees is counted, and not kept") {
  Tree tree({10, 'a', 1000}, 3);
  for (std::size_t count = 0; count < Tree::kMaxCalls + 9; ++count) {
    tree.enter({20, 'b', 900});
    tree.leave({20, 'b', 900});
  }
  CHECK(tree.dropped() == 10);
  CHECK(tree.finish().calls.size() == Tree::kMaxCalls - 1);
}

}  // namespace
}  // namespace tests

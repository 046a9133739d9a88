#include "probe/site/go_restarts.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "arch/architecture.h"
#include "arch/operations.h"

namespace probe {

std::uint64_t past_go_restart(std::uint64_t address, const Target& target) {
  if (!target.is_go()) return address;
  const std::optional<unsigned> scratch = target.architecture().go_scratch_register;
  const auto symbol = scratch ? target.symbols().function_at(address) : std::nullopt;
  if (!symbol) return address;
  const arch::FlowGraph graph(*target.code(), {{symbol->address, symbol->address + symbol->size}});
  const std::optional<std::size_t> first = graph.find(address);
  if (!first) return address;

  const std::vector<arch::Operation> operations = arch::decode_operations(*target.code(), graph);
  const auto only_fills_scratch = [&](const arch::Operation& operation) {
    return operation.flow == arch::Flow::next && !operation.written.empty() &&
           std::ranges::all_of(operation.written, [&](unsigned each) { return each == *scratch; });
  };
  std::size_t index = *first;
  // An instruction that is also reached by a jump would be hit more often.
  while (only_fills_scratch(operations[index]) && index + 1 < operations.size() &&
         graph.predecessors(index + 1).size() == 1) {
    ++index;
  }
  return operations[index].address;
}

}  // namespace probe

#include "why/code.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "why/liveness.h"

namespace why {
namespace {

using arch::Flow;

constexpr std::string_view kReturnThunk = "__x86_return_thunk";
constexpr std::string_view kIndirectThunk = "__x86_indirect_thunk_";

// Debuginfo says nothing of these: compilers and assembly code make the calls.
constexpr auto kNeverReturn = std::to_array<std::string_view>(
    {"__stack_chk_fail", "fortify_panic", "__fortify_panic", "panic", "do_exit", "abort", "exit",
     "_exit", "__assert_fail", "err", "errx", "__cxa_throw", "_Unwind_Resume"});
constexpr auto kKeepRegisters = std::to_array<std::string_view>(
    {"__fentry__", "mcount", "__SCT__preempt_schedule", "preempt_schedule"});

/// x86's helpers that keep to no ABI: one gives its errno in rcx, and the other its value in rdx.
constexpr auto kSecondResults = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"__put_user_", "cx"}, {"__get_user_", "dx"}});

void name_callee(Node& node, const arch::Architecture& machine,
                 const std::function<Callee(std::uint64_t)>& callee_at, bool& returns) {
  const Callee callee = node.target ? callee_at(*node.target) : Callee{std::string(node.callee)};
  node.callee_name = callee.name;
  if (node.destination.kind == arch::Operand::Kind::in_register)
    node.callee_register = node.destination.base;
  if (callee.name.starts_with(kIndirectThunk)) {
    const auto holder = machine.find_register(callee.name.substr(kIndirectThunk.size()));
    // The table of thunks starts with the one for rax, and has a symbol there too.
    node.callee_register = holder ? holder->number : machine.result_register;
    node.callee_name.clear();
    node.target.reset();
  }
  const auto starts_name = [&](std::string_view start) { return callee.name.starts_with(start); };
  for (const auto& [start, name] : kSecondResults) {
    const auto second = starts_name(start) ? machine.find_register(name) : std::nullopt;
    if (second) node.second_result = second->number;
  }
  node.keeps_result = !callee.has_result || std::ranges::any_of(kKeepRegisters, starts_name);
  returns = callee.returns && std::ranges::count(kNeverReturn, callee.name) == 0;
}

void link(Node& node, const arch::Architecture& machine, const arch::FlowGraph& graph,
          const std::function<Callee(std::uint64_t)>& callee_at) {
  const bool jumps = node.flow == Flow::jump || node.flow == Flow::branch;
  const auto target = jumps && node.target ? graph.find(*node.target) : std::nullopt;
  bool returns = true;
  if (node.flow == Flow::call || (jumps && !target)) name_callee(node, machine, callee_at, returns);
  const auto following =
      node.falls_through() && (returns || jumps) ? graph.find(node.end()) : std::nullopt;
  for (const auto& place : {following, target}) {
    if (place) node.next.push_back(static_cast<Place>(*place));
  }
  node.can_leave = node.flow == Flow::leave || (jumps && !target && returns);
}

/// A test of the CPU's features jumps to code that is needed only at boot, when the kernel rewrites
/// the jump to lead to one of that code's two targets.
void link_feature_test(Node& node, const elf::File& file, const arch::FlowGraph& graph) {
  const elf::Section* section =
      node.can_leave && node.target ? file.section_at(*node.target) : nullptr;
  if (section == nullptr || section->name != ".altinstr_aux") return;
  constexpr std::uint64_t kLongest = 24;
  node.can_leave = false;
  for (const arch::Instruction& each :
       arch::decode(file, {*node.target, *node.target + kLongest})) {
    if (const auto to = graph.find(each.target.value_or(0)))
      node.next.push_back(static_cast<Place>(*to));
    if (!each.falls_through()) break;
  }
}

/// A computed jump may lead to the start of any block, or past the padding before one.
void link_jump_tables(std::vector<Node>& nodes) {
  std::set<Place> starts;
  for (Place place = 0; place < nodes.size(); ++place) {
    const Node& node = nodes[place];
    if (node.flow == Flow::jump || node.flow == Flow::branch)
      starts.insert(node.next.begin(), node.next.end());
    if (node.falls_through()) continue;
    Place next = place + 1;
    while (next < nodes.size() && nodes[next].is_nop) ++next;
    if (next < nodes.size()) starts.insert(next);
  }
  for (Node& node : nodes) {
    if (node.is_computed_jump()) node.next.assign(starts.begin(), starts.end());
  }
}

bool leads_to_stack_protector(const std::vector<Node>& nodes, Place place) {
  constexpr unsigned kLongestWay = 12;
  for (unsigned count = 0; count < kLongestWay; ++count) {
    const Node& node = nodes[place];
    if (node.flow == Flow::call || node.next.size() != 1)
      return node.callee_name.starts_with("__stack_chk_fail");
    place = node.next[0];
  }
  return false;
}

/// The stack protector's branch is no decision of the program's.
void cut_canary_checks(std::vector<Node>& nodes) {
  for (Node& node : nodes) {
    if (node.flow != Flow::branch || node.next.size() != 2) continue;
    for (const std::size_t side : {0, 1}) {
      if (!leads_to_stack_protector(nodes, node.next[side])) continue;
      node.next = {node.next[1 - side]};
      node.condition.reset();
      break;
    }
  }
}

void link_hidden_edges(Node& node, std::span<const arch::HiddenEdge> edges,
                       const arch::FlowGraph& graph) {
  using arch::HiddenEdge;
  const auto following = graph.find(node.end());
  for (const HiddenEdge& edge :
       std::span(std::ranges::lower_bound(edges, node.address, {}, &HiddenEdge::from),
                 std::ranges::upper_bound(edges, node.address, {}, &HiddenEdge::from))) {
    if (edge.kind == HiddenEdge::Kind::dead_end) node.next.clear();
    const auto to = graph.find(edge.to);
    if (!to || !following || to == following) continue;
    if (edge.kind == HiddenEdge::Kind::rewrite)
      node.next = {static_cast<Place>(*following), static_cast<Place>(*to)};
    if (edge.kind == HiddenEdge::Kind::fault) node.after_fault = static_cast<Place>(*to);
  }
}

/// QEMU 7.2 leaves junk in the flags after cmpxchg16b, and a trap there crashes its guest. The
/// kernel patches that instruction in over a call of its emulation.
void spare_wide_exchanges(std::vector<Node>& nodes) {
  bool is_junk = false;
  for (Node& node : nodes) {
    if (node.writes_flags || node.flow == Flow::call || node.is_wide_exchange ||
        !node.falls_through()) {
      is_junk = node.is_wide_exchange ||
                (node.flow == Flow::call && node.callee_name.find("cmpxchg") != std::string::npos);
    }
    node.shuns_probe = is_junk;
  }
}

}  // namespace

bool touches_user_memory(std::string_view name) {
  return base::contains(name, "_user");
}

bool Node::is_return() const {
  return flow == Flow::leave || callee_name == kReturnThunk;
}

bool Node::wants_probe() const {
  return (condition || callee_register) && !shuns_probe;
}

std::optional<unsigned> Node::probed_register() const {
  if (!condition) return callee_register;
  return own_test ? own_test->left.base : std::nullopt;
}

Code::Code(const elf::File& file, std::uint64_t entry_address,
           const std::vector<elf::Range>& ranges, std::span<const arch::HiddenEdge> edges,
           const std::function<Callee(std::uint64_t)>& callee_at)
    : machine(&arch::of(file.machine())) {
  const arch::FlowGraph graph(file, ranges);
  const std::optional<std::size_t> start = graph.find(entry_address);
  if (!graph.is_complete() || !start) {
    throw base::Error({.message = fmt::format("{} has instructions that cannot be decoded",
                                              callee_at(entry_address).name)});
  }
  entry = static_cast<Place>(*start);
  for (arch::Operation& operation : decode_operations(file, graph)) {
    Node& node = nodes.emplace_back();
    static_cast<arch::Operation&>(node) = std::move(operation);
    link(node, *machine, graph, callee_at);
    link_feature_test(node, file, graph);
    link_hidden_edges(node, edges, graph);
  }
  link_jump_tables(nodes);
  cut_canary_checks(nodes);
  spare_wide_exchanges(nodes);
  for (Place place = 0; place < nodes.size(); ++place) {
    for (const Place next : nodes[place].next) nodes[next].previous.push_back(place);
  }
  find_live_registers(*this);
}

std::optional<Place> Code::place_of(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(nodes, address, {}, &Node::address);
  if (after == nodes.begin() || address >= std::prev(after)->end()) return std::nullopt;
  return static_cast<Place>(after - nodes.begin() - 1);
}

bool Code::held(const Node& node, std::uint64_t value) const {
  if (!node.own_test) return holds(*node.condition, arch::flags_in(machine->machine, value));
  const arch::Operand& mask = node.own_test->right;
  const std::uint64_t bits = mask.base ? value : mask.value;
  return holds(*node.condition, arch::flags_of_test(value, bits, node.own_test->left.size));
}

}  // namespace why

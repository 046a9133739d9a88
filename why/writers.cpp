#include "why/writers.h"

#include <algorithm>

#include "elf/symbols.h"
#include "why/liveness.h"

namespace why {
namespace {

constexpr std::size_t kMaxWriters = 2000;  // Calls that are asked whether they stored an errno.
constexpr std::size_t kMaxWriterVertices = 100'000;  // In the surveys of all those.

bool has_literal(const Code& code, const Failure& failure) {
  const auto is_it = [&](const arch::Operand& operand) {
    return operand.kind == arch::Operand::Kind::immediate && failure.is_in(operand.value);
  };
  return std::ranges::any_of(code.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.effects, [&](const arch::Effect& effect) {
      return is_it(effect.left) || is_it(effect.right);
    });
  });
}

/// Without a literal or a callee's result that has the value, a function is not asked.
bool may_have_stored(const Call& call, const Failure& failure) {
  const auto is_it = [&](const Clue& clue) { return clue.is_return && failure.is_in(clue.value); };
  return std::ranges::any_of(call.evidence.clues, is_it) ||
         has_literal(call.function->code, failure);
}

/// The register of the argument that the call has surely stored at this offset in some object.
std::optional<unsigned> stored_argument(const Call& call, const Failure& failure,
                                        std::uint64_t member) {
  const auto stores_there = [&](const Node& node) {
    return std::ranges::any_of(node.effects, [&](const arch::Effect& effect) {
      return effect.to.kind == arch::Operand::Kind::memory &&
             static_cast<std::uint64_t>(effect.to.value) == member &&
             effect.left.kind == arch::Operand::Kind::in_register;
    });
  };
  const Code& code = call.function->code;
  if (std::ranges::none_of(code.nodes, stores_there)) return std::nullopt;
  for (const unsigned number : code.machine->argument_registers) {
    const Goal goal{failure, Goal::Store{.member = member, .given_in = number}};
    const Verdicts verdicts = judge(code, call.evidence, goal);
    if (verdicts.is_sure_store &&
        std::ranges::count(verdicts.all, Verdict::Reason::argument, &Verdict::reason) > 0)
      return number;
  }
  return std::nullopt;
}

/// The caller's code, in which the calls of `helper` count as stores of that argument.
Code with_stores_by(const Call& helper, unsigned argument) {
  Code code = helper.caller->function->code;
  for (Node& node : code.nodes) {
    if (elf::source_name(node.callee_name) == helper.name) node.stored_register = argument;
  }
  find_live_registers(code);
  return code;
}

bool is_within(const Call& call, const Call* outer) {
  const Call* each = &call;
  while (each != nullptr && each != outer) each = each->caller;
  return each != nullptr;
}

bool is_running_at_read(const Call& call, const Lead::Link& link) {
  return call.end > order_after(*link.call, link.verdict.step) + 1 || &call == link.call;
}

}  // namespace

/// How the call can have stored what `link` has read. `code` is that of its function.
Writer WriterSearch::ask(Call& call, const Code& code, const Lead::Link& link,
                         const Failure& stored) {
  const bool is_loaded = link.verdict.reason == Verdict::Reason::loaded;
  Goal::Store store{.member = is_loaded ? link.verdict.word.bits : Word::kAnyMember,
                    .may_be_in_frame = is_running_at_read(call, link)};
  if (store.may_be_in_frame) {
    const std::size_t read_at = order_after(*link.call, link.verdict.step);
    store.clues = static_cast<std::uint32_t>(
        std::ranges::lower_bound(call.sources, read_at, {}, &Call::Event::order) -
        call.sources.begin());
  }
  const ResultType& type = call.function->result;
  if (call.result && type.size > 0) store.result = type.read(*call.result);
  const Goal goal{stored, store};
  Writer writer{&call, &code, goal, judge(code, call.evidence, goal)};
  vertices_ += writer.verdicts.vertices;
  std::set<Moment> moments;
  for (const Step step : writer.verdicts.stores) moments.insert(moment_of(call, step));
  if (!moments.empty()) {
    writer.earliest = *moments.begin();
    writer.latest = *moments.rbegin();
  }
  return writer;
}

/// The call itself, or its caller if it only stores what it is given. It has no verdicts if
/// neither.
Writer WriterSearch::writer_within(Call& call, const Lead::Link& link, const Failure& stored) {
  calls_.open(call);
  if (call.function == nullptr) return {};
  if (may_have_stored(call, stored)) {
    Writer own = ask(call, call.function->code, link, stored);
    if (!own.verdicts.all.empty()) return own;
  }
  if (link.verdict.reason != Verdict::Reason::loaded || call.caller == nullptr ||
      is_running_at_read(call, link)) {
    return {};
  }
  const std::optional<unsigned> argument = stored_argument(call, stored, link.verdict.word.bits);
  if (argument) calls_.open(*call.caller);
  if (!argument || call.caller->function == nullptr) return {};
  const Code& code = revised_.emplace_back(with_stores_by(call, *argument));
  Writer caller = ask(*call.caller, code, link, stored);
  caller.earliest = caller.latest = {call.begin, depth_of(call)};
  return caller;
}

std::vector<Writer> WriterSearch::find(const Lead::Link& link, const Failure& stored) {
  const Call& reader = *link.call;
  const bool is_loaded = link.verdict.reason == Verdict::Reason::loaded;
  std::vector<Writer> writers;
  Moment sure_since{is_loaded ? 0 : reader.begin};
  const Call* after_read = callee_after(reader, link.verdict.step);
  std::size_t asked = 0;
  for (Call* call : calls_.calls_before(order_after(reader, link.verdict.step))) {
    if (call->end <= sure_since.order || ++asked > kMaxWriters) break;
    if (vertices_ > kMaxWriterVertices) {
      is_cut_ = true;
      break;
    }
    if (is_loaded && is_within(*call, after_read)) continue;
    if (!is_loaded && is_running_at_read(*call, link))
      continue;  // It was one of the reader's callees.
    Writer writer = writer_within(*call, link, stored);
    if (writer.verdicts.all.empty()) continue;
    if (writer.verdicts.is_sure_store) sure_since = std::max(sure_since, writer.earliest);
    writers.push_back(std::move(writer));
  }
  std::erase_if(writers, [&](const Writer& each) { return each.latest < sure_since; });
  std::ranges::stable_sort(writers, std::greater(), &Writer::latest);
  return writers;
}

}  // namespace why

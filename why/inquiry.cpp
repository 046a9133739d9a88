#include "why/inquiry.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "tracefs/probes/recipe.h"
#include "why/prospect.h"
#include "why/variables.h"
#include "why/verdict.h"

namespace why {
namespace {

/// Each of these is an event of its own, which takes time to remove.
constexpr std::size_t kMaxPointsWithVariables = 32;

void require_code(const Root& root) {
  const probe::Target& target = *root.target;
  if (target.is_go())
    probe::fail({}, "'ktrace why' follows errno values and pointers, and not Go's errors");
  try {
    target.require_debug_info(root.spec.point.span, "finding a line");
  } catch (const base::Error& error) {
    base::Diagnostic said = error.diagnostic();
    if (!target.is_program()) said.hint += "\nwith --rerun, BTF alone gives the chain of functions";
    throw base::Error(std::move(said));
  }
  if (target.code() == nullptr)
    probe::fail({}, fmt::format("the code of {} was not found", target.title()));
}

}  // namespace

Inquiry::Inquiry(const Question& question, probe::Targets& targets)
    : root_(question.function, targets, warnings_), functions_(targets, warnings_) {
  require_code(root_);
  root_.resolve(targets, tracefs::check_output, warnings_);
  criterion_ = question.returns ? Criterion(*question.returns, root_) : Criterion(question.error);
  criterion_.check(root_);
  for (const std::uint64_t entry : root_.entries()) {
    follow(roots_.emplace_back(&functions_.require(*root_.target, entry)), 0);
    ++probe_count_;
  }
  for (const std::string& callee : question.into) add_named_callee(callee, targets);
  descend(question);
  check_budget(question);

  std::size_t with_variables = 0;
  for (const Followed& each : followed_) add_points(*each.function, with_variables);
  probes_.add_root(root_);
}

void Inquiry::follow(FollowedFunction* function, unsigned depth) {
  if (function == nullptr || function->result.size == 0) return;
  if (std::ranges::count(followed_, function, &Followed::function) > 0) return;
  followed_.push_back({function, depth});
  probe_count_ += 1 + std::ranges::count_if(function->code.nodes, &Node::wants_probe);
}

void Inquiry::add_named_callee(const std::string& name, probe::Targets& targets) {
  Root callee(name, targets, warnings_);
  require_code(callee);
  callee.resolve(targets, {}, warnings_);
  for (const std::uint64_t entry : callee.entries())
    follow(functions_.find(*callee.target, entry), 0);
}

/// Adds the callees that can hand an error up, and any parts that the compiler split off.
void Inquiry::descend(const Question& question) {
  const bool wants_null = roots_.front()->result.is_pointer;
  const std::int64_t value = question.returns ? *criterion_.value() : kAnyErrno;
  for (std::size_t index = 0; index < followed_.size() && probe_count_ <= question.max_probes;
       ++index) {
    const auto [caller, depth] = followed_[index];
    for (Place place = 0; place < caller->code.nodes.size(); ++place) {
      const Node& node = caller->code.nodes[place];
      if (!node.calls() || !node.target) continue;
      // The body of a system call belongs to its entry point.
      const bool is_own_part =
          elf::is_continuation(node.callee_name) || node.callee_name.starts_with("__do_sys_");
      const unsigned level = depth + (is_own_part ? 0 : 1);
      if (level > question.depth) continue;
      if (!may_pass_on(caller->code, place, value) &&
          !(wants_null && caller->result.is_pointer && may_pass_on(caller->code, place, 0))) {
        continue;
      }
      FollowedFunction* callee = functions_.find(*caller->target, *node.target);
      if (callee != nullptr && callee->address == node.target &&
          (question.returns || callee->result.can_hold_errno())) {
        follow(callee, level);
      }
    }
  }
}

void Inquiry::check_budget(const Question& question) const {
  if (probe_count_ <= question.max_probes) return;
  const bool has_callees = question.depth > 0;
  probe::fail({},
              fmt::format("following {} takes {}{} probes, and the budget is {}", root_.name(),
                          has_callees ? "at least " : "", probe_count_, question.max_probes),
              has_callees
                  ? "let --rerun find the callees that matter, lower --depth, or raise "
                    "--max-probes"
                  : "raise --max-probes; each probe slows the calls, and takes time to remove");
}

void Inquiry::add_points(FollowedFunction& function, std::size_t& with_variables) {
  const probe::Target& target = *function.target;
  probe::Barriers& barriers = functions_.barriers(*function.target);
  // The kernel moves a probe past the landing pad, and a hit's address must be its point's.
  const std::uint64_t entry =
      function.address +
      (target.is_program() ? 0 : arch::landing_pad_size(*target.code(), function.address));
  if (barriers.at(entry)) return closed_.push_back(&function);
  probes_.add({&function, std::nullopt, entry});

  // The branches that can decide on an error also read their variables.
  Goal goal;
  if (criterion_.value()) goal.failure = criterion_.failure(function.result, *criterion_.value());
  std::map<Place, std::string_view> deciding;
  if (with_variables < kMaxPointsWithVariables) {
    for (const Verdict& each : judge(function.code, {.is_blind = true}, goal).all) {
      if (each.reason != Verdict::Reason::condition) continue;
      deciding[each.step.place] = goal.failure.value_or(function.result.read(each.word.bits)).name;
    }
  }
  for (Place place = 0; place < function.code.nodes.size(); ++place) {
    const Node& node = function.code.nodes[place];
    if (!node.wants_probe() || node.address == entry) continue;
    if (barriers.at(node.address)) {
      ++refused_;
      continue;
    }
    ProbePoint point{&function, place, node.address};
    if (deciding.contains(place) && with_variables < kMaxPointsWithVariables)
      point.variables = plan_variables(function, place, deciding[place], tracefs::check_output);
    if (!point.variables.empty()) ++with_variables;
    probes_.add(std::move(point));
  }
}

void Inquiry::learn(live::Stream& stream) {
  for (const ProbePoint* point : probes_.learn(stream)) {
    ++refused_;
    if (point->place) continue;
    if (std::ranges::count(roots_, point->function) > 0)
      probe::fail({}, "the kernel refuses a probe on " + point->function->name);
    closed_.push_back(point->function);
  }
}

std::string Inquiry::describe_probes() const {
  return fmt::format("{} in {}; the kernel refused {}",
                     base::counted(probes_.points().size() + roots_.size(), "probe"),
                     base::counted(followed_.size(), "function"), refused_);
}

}  // namespace why

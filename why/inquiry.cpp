#include "why/inquiry.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "probe/target/barriers.h"

namespace why {
namespace {

/// "FUNCTION%return $retval"
probe::Spec result_spec(const std::string& text) {
  probe::Spec spec = probe::parse_spec(text);
  const probe::Point& point = spec.point;
  if (point.kind != probe::Point::Kind::function || point.line || point.pattern || point.offset ||
      !spec.arguments.empty() || base::is_glob(point.name.text)) {
    probe::fail(spec.span, "why takes just the name of a function");
  }
  spec.point.is_return = true;
  spec.arguments = probe::parse_spec("f $retval").arguments;
  spec.arguments[0].span = spec.arguments[0].value.span = spec.span;
  return spec;
}

probe::Target& readable_target(const probe::Spec& spec, probe::Targets& targets) {
  probe::Target& target = targets.of(spec.point);
  if (&target.architecture() != &x86::architecture()) {
    probe::fail({}, fmt::format("why follows only x86-64 code, and {} is for {}", target.title(),
                                target.architecture().name));
  }
  if (target.is_go()) probe::fail({}, "why follows errno values and pointers, and not Go's errors");
  target.require_debug_info(spec.span, "finding a line");
  if (target.code() == nullptr)
    probe::fail({}, fmt::format("the code of {} was not found", target.title()));
  return target;
}

}  // namespace

Inquiry::Inquiry(const Question& question, probe::Targets& targets)
    : spec_(result_spec(question.function)),
      target_(readable_target(spec_, targets)),
      warnings_(targets.take_warnings()),
      functions_(target_),
      lines_({target_, warnings_, false, targets.choice().source, targets.choice().progress}) {
  add_roots(targets);
  for (const std::string& callee : question.into) add_named_callee(callee, targets);
  functions_.descend(question.depth, question.max_probes);
  check_budget(question);
}

void Inquiry::add_roots(probe::Targets& targets) {
  probe::Taps taps = resolve_taps(spec_, targets, {});
  std::ranges::move(taps.warnings, std::back_inserter(warnings_));
  taps_ = std::move(taps.all);
  for (const probe::Tap& tap : taps_) {
    for (const probe::PlanSite& site : tap.entry->sites) functions_.add_root(site.address);
    if (!tap.is_at_exits() || !tap.may_miss_returns) continue;
    warnings_.push_back(
        {.message =
             fmt::format("'{}' may leave by a jump, and the calls that do are not seen", name()),
         .hint = "if that is a tail call, ask about its function"});
  }
}

void Inquiry::add_named_callee(const std::string& name, probe::Targets& targets) {
  const probe::Spec callee = result_spec(name);
  if (const probe::Target& home = targets.of(callee.point); &home != &target_) {
    const bool is_in_kernel = home.image().kind == probe::Image::Kind::kernel;
    probe::fail(callee.span,
                fmt::format("'{}' is in {}, and one run follows only {}", name, home.title(),
                            target_.title()),
                fmt::format("run 'ktrace why {}{}'", is_in_kernel ? "" : home.image().name + ':',
                            callee.point.name.text));
  }
  probe::Resolution resolution = probe::resolve({callee}, targets);
  std::ranges::move(resolution.warnings, std::back_inserter(warnings_));
  for (const probe::Plan& plan : resolution.plans) {
    for (const probe::PlanSite& site : plan.sites) functions_.add_callee(site.address, 0);
  }
}

void Inquiry::check_budget(const Question& question) const {
  if (functions_.probe_count() <= question.max_probes) return;
  const bool has_callees = question.depth > 0;
  probe::fail(
      {},
      fmt::format("following {} takes {}{} probes, and the budget is {}", name(),
                  has_callees ? "at least " : "", functions_.probe_count(), question.max_probes),
      has_callees ? "lower --depth, name the callees that matter with --into, or raise --max-probes"
                  : "raise --max-probes; each probe slows the calls, and takes time to remove");
}

std::optional<base::Error> Inquiry::offer(const ProbePoint& point, const Placer& place) {
  std::optional<base::Error> refusal = place(points_.emplace_back(point));
  if (refusal) points_.pop_back();
  return refusal;
}

/// The kernel's return probe kills a program that unwinds its stack, so a program's returns are
/// taken at its own return instructions wherever the taps say so.
void Inquiry::place_returns(const ProbePoint& entry, const Placer& place) {
  const FollowedFunction& root = *entry.function;
  const auto require = [&](const ProbePoint& point) {
    if (const auto refusal = offer(point, place)) throw base::Error(*refusal);
  };
  for (const probe::Tap& tap : taps_) {
    for (const probe::PlanSite& site : tap.plan.sites) {
      if (tap.is_at_exits() && site.function == root.address)
        require({ProbePoint::Kind::exit, &root, std::nullopt, site.address, site.is_shared_exit});
      if (!tap.is_at_exits() && site.address == root.address)
        require({ProbePoint::Kind::return_probe, &root, std::nullopt, entry.address});
    }
  }
}

void Inquiry::close(const FollowedFunction& function) {
  closed_.push_back(function.name);
  for (FollowedFunction& caller : functions_.all()) {
    for (Node& node : caller.code.nodes) {
      if (node.target == function.address) node.closed_callee = &function;
    }
  }
}

void Inquiry::place_probes(const Placer& place) {
  probe::Barriers barriers(target_);
  for (FollowedFunction& function : functions_.all()) {
    // The kernel moves a probe past the landing pad, and a hit's address must be its point's.
    const unsigned pad =
        target_.is_program() ? 0 : arch::landing_pad_size(*target_.code(), function.address);
    const ProbePoint entry{ProbePoint::Kind::entry, &function, std::nullopt,
                           function.address + pad};
    if (function.is_root) {
      if (const auto refusal = offer(entry, place)) throw base::Error(*refusal);
      place_returns(entry, place);
    } else if (barriers.at(entry.address) || offer(entry, place)) {
      close(function);
      continue;
    }
    for (Place index = 0; index < function.code.nodes.size(); ++index) {
      Node& node = function.code.nodes[index];
      if (!node.wants_probe() || node.address == entry.address) continue;
      node.is_probed = !barriers.at(node.address) &&
                       !offer({ProbePoint::Kind::node, &function, index, node.address}, place);
      if (!node.is_probed) ++refused_;
    }
  }
}

std::string Inquiry::describe_probes() const {
  return fmt::format("{} in {}; the kernel refused {}", base::counted(points_.size(), "probe"),
                     base::counted(functions_.all().size(), "function"), refused_);
}

}  // namespace why

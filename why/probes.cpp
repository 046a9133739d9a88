#include "why/probes.h"

#include <fmt/core.h>

#include "tracefs/editor.h"
#include "tracefs/probes/lower.h"

namespace why {
namespace {

constexpr const char* kStepEvent = "step";
constexpr const char* kReturnEvent = "done";

tracefs::ProbeKind probe_kind(const probe::Target& target) {
  return target.is_program() ? tracefs::ProbeKind::uprobe : tracefs::ProbeKind::kprobe;
}

std::string value_fetch(const ProbePoint& point, const arch::Architecture& architecture) {
  if (point.kind == ProbePoint::Kind::entry) return "$stack0";
  if (point.kind == ProbePoint::Kind::return_probe) return "$retval";
  if (point.kind == ProbePoint::Kind::exit)
    return fmt::format("%{}", architecture.register_name(architecture.result_register));
  const Node& node = point.function->code.nodes[*point.place];
  if (node.condition) return "%flags";
  return fmt::format("%{}", architecture.register_name(*node.callee_register));
}

tracefs::Definition define(const ProbePoint& point, std::size_t index, const probe::Target& target,
                           const std::string& group) {
  constexpr unsigned kMaxActive = 4096;
  const bool is_return = point.kind == ProbePoint::Kind::return_probe;
  tracefs::Definition definition{
      .kind = probe_kind(target),
      .is_return = is_return,
      .max_active = is_return && !target.is_program() ? kMaxActive : 0,
      .event = {group, point.ends_call() ? kReturnEvent : kStepEvent},
      .place = tracefs::place_text(target, is_return ? point.function->address : point.address),
      .arguments = {{kPointField, fmt::format("\\{}", index), "u32"},
                    {kStackField, "%sp", "x64"},
                    {kValueField, value_fetch(point, target.architecture()), "x64"}}};
  if (point.ends_call()) definition.arguments.push_back({kStackTopField, "$stack0", "x64"});
  return definition;
}

}  // namespace

Probes::Probes(Inquiry& inquiry) : tracefs_(tracefs::Tracefs::find()) {
  tracefs_.require(probe_kind(inquiry.target()));
  group_.emplace(tracefs_);
  tracefs::Editor editor(tracefs_);
  std::size_t added = 0;
  inquiry.place_probes([&](const ProbePoint& point) -> std::optional<base::Error> {
    if (const auto refusal = editor.add(define(point, added, inquiry.target(), group_->name()))) {
      return base::system_error(
          refusal->code, "the kernel refuses a probe on " + point.function->name, refusal->reason);
    }
    ++added;
    return std::nullopt;
  });
}

std::vector<std::string> Probes::events() const {
  return {group_->name() + ':' + kStepEvent, group_->name() + ':' + kReturnEvent};
}

}  // namespace why

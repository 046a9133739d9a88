#include "why/probes.h"

#include <fmt/core.h>

#include <map>

namespace why {
namespace {

constexpr const char* kNumberField = "why_point";

probe::Expr word_at(const ProbePoint& point) {
  const unsigned machine = point.function->target->machine();
  if (!point.place) return probe::return_address(machine);
  if (const auto number = point.function->code.nodes[*point.place].probed_register())
    return probe::reg(*number);
  return {.kind = probe::Expr::Kind::status, .text = std::string(arch::status_register(machine))};
}

void set_probed(const ProbePoint& point, bool is_probed) {
  if (point.place) point.function->code.nodes[*point.place].is_probed = is_probed;
}

}  // namespace

Probes::~Probes() {
  for (const ProbePoint& point : points_) set_probed(point, false);
}

void Probes::add(ProbePoint point) {
  set_probed(points_.emplace_back(std::move(point)), true);
}

void Probes::add(Role role, live::Subject subject) {
  others_.emplace_back(role, std::move(subject));
}

void Probes::add_root(const Root& root) {
  for (probe::Tap tap : root.taps) {
    add_return_words(tap);
    add(Role::root_return, {.tap = std::move(tap), .hooking = {.ignores_scope = true}});
  }
}

probe::PlanSite Probes::site_of(std::size_t number) {
  const ProbePoint& point = points_[number];
  const probe::Target& target = *point.function->target;
  std::vector<probe::Output> outputs = {
      word_output(kStackField, probe::reg(target.architecture().stack_pointer)),
      word_output(kValueField, word_at(point))};
  if (kernel_ == nullptr) {
    outputs.push_back(word_output(kNumberField, probe::constant(number)));
  } else {
    by_address_[kernel_->running(target, point.address).value_or(0)] = &point;
  }
  std::ranges::copy(point.variables, std::back_inserter(outputs));
  return site_in(target, point.address, std::move(outputs));
}

/// Points without variables share an event, which is quicker to remove.
void Probes::name(live::Subjects& subjects) {
  roles_.clear();
  const auto add_subject = [&](Role role, probe::Tap tap, const bpf::Hooking& hooking) {
    if (role != Role::root_return) tap.plan.event.name = fmt::format("why_{}", roles_.size());
    if (tap.entry) tap.entry->event = tap.plan.event;
    subjects.add_tap(std::move(tap), hooking);
    roles_.push_back(role);
  };
  std::map<probe::Target*, std::vector<probe::PlanSite>> shared;
  for (std::size_t number = 0; number < points_.size(); ++number) {
    const ProbePoint& point = points_[number];
    probe::Target& target = *point.function->target;
    if (point.variables.empty() && !point.is_breakpoint) {
      shared[&target].push_back(site_of(number));
      continue;
    }
    using enum bpf::Hooking::Kind;
    add_subject(Role::point, tap_at(target, {site_of(number)}),
                {.kind = point.is_breakpoint ? breakpoints : sites, .lacks_stack = true});
  }
  for (auto& [target, sites] : shared)
    add_subject(Role::point, tap_at(*target, std::move(sites)), {.lacks_stack = true});
  for (const auto& [role, subject] : others_) add_subject(role, *subject.tap, subject.hooking);
}

std::vector<const ProbePoint*> Probes::learn(live::Stream& stream) {
  const std::vector<std::size_t>& words = stream.engine().words();
  for (std::size_t index = 0; index < words.size(); ++index) {
    const trace::model::EventType& type = stream.session().types()[index];
    types_.push_back({roles_[words[index]], WordReader(type), type.format->find(kNumberField)});
  }
  std::vector<const ProbePoint*> refused;
  for (const ProbePoint& point : points_) {
    if (!was_refused(stream, *point.function->target, point.address)) continue;
    set_probed(point, false);
    refused.push_back(&point);
  }
  return refused;
}

Hit Probes::hit_of(const trace::model::Event& event) const {
  const auto& [role, words, number] = types_[event.type->index];
  Hit hit{.time = event.time,
          .stack = WordReader::read(words.stack, event),
          .value = WordReader::read(words.value, event),
          .address = WordReader::read(words.address, event),
          .caller = WordReader::read(words.caller, event)};
  if (role != Role::point) return hit;
  hit.point = number != nullptr ? &points_.at(WordReader::read(number, event))
                                : by_address_.at(hit.address);
  if (!hit.point->variables.empty())
    hit.reading = std::make_shared<Reading>(Reading{event.type->format, std::string(event.raw)});
  return hit;
}

}  // namespace why

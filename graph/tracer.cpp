#include "graph/tracer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "graph/recorder.h"
#include "probe/site/functions.h"

namespace graph {
namespace {

using trace::model::Event;
using why::WordReader;

/// Of all trees that are open. A call takes 130 bytes.
constexpr std::size_t kMaxOpenCalls = 1'000'000;
constexpr std::size_t kMaxOpenThreads = 1 << 14;

void prune(Call& call, std::uint64_t least) {
  std::erase_if(call.calls,
                [&](const Call& each) { return each.duration().value_or(least) < least; });
  for (Call& each : call.calls) prune(each, least);
}

}  // namespace

Tracer::Tracer(Request request, probe::Targets& targets)
    : request_(std::move(request)),
      root_(request_.function, targets, warnings_),
      functions_(targets, warnings_) {
  if (root_.target->is_go())
    probe::fail(root_.spec.point.span,
                "a call in Go moves between threads, so its callees cannot be followed");
  add_default_values(root_.spec, targets, {});
  root_.resolve(targets, {}, warnings_, request_.is_for_people);
  if (request_.only_failed) why::Criterion().check(root_);
  const std::size_t budget = request_.max_probes / 2;
  reach_ = root_.target->is_program() ? reach_in_program(root_, request_.depth, budget, functions_)
                                      : reach_in_kernel(root_, request_.depth, budget,
                                                        kernel_.emplace(targets), functions_);
  std::ranges::move(reach_.blind_spots, std::back_inserter(warnings_));
}

void Tracer::name(live::Subjects& subjects) {
  roles_.clear();
  const auto add = [&](Role role, const live::Subject& subject) {
    subjects.add_tap(*subject.tap, subject.hooking);
    roles_.push_back(role);
    if (kernel_ || (role != Role::entry && role != Role::root_entry)) return;
    for (const probe::PlanSite& site : subject.tap->plan.sites)
      entries_[root_.target->file_offset(site.address)] = site.address;
  };
  add(Role::root_entry, reach_.root_entries);
  for (probe::Tap tap : root_.taps) {
    why::add_return_words(tap);
    add(Role::root_return,
        {.tap = std::move(tap), .hooking = {.ignores_scope = true, .lacks_stack = true}});
  }
  for (const live::Subject& subject : reach_.entries) add(Role::entry, subject);
  for (const live::Subject& subject : reach_.returns)
    add(subject.tap->is_return ? Role::callee_return : Role::exit, subject);
  if (request_.is_recorded) add(Role::recorded, recorded_subject(*root_.target));
  subjects.limit_to(root_.taps);
}

void Tracer::start(live::Stream& stream, Report report) {
  stream_ = &stream;
  report_ = std::move(report);
  filter_.emplace(stream, request_.where);
  thread_.emplace(stream.session(), "common_pid");
  const std::vector<std::size_t>& words = stream.engine().words();
  for (std::size_t index = 0; index < words.size(); ++index) {
    const trace::model::EventType& described = stream.session().types()[index];
    Type& type = types_.emplace_back(Type{roles_[words[index]], WordReader(described)});
    while (const auto* field =
               described.format->find(fmt::format("{}{}", kArgumentField, type.arguments.size())))
      type.arguments.push_back(field);
  }
}

Tree::Entry Tracer::entry_of(const Event& event, const Type& type) {
  Tree::Entry entry{event.time, WordReader::read(type.words.address, event),
                    WordReader::read(type.words.stack, event)};
  if (type.words.caller != nullptr)
    entry.return_address = WordReader::read(type.words.caller, event);
  for (std::size_t index = 0; index < type.arguments.size(); ++index)
    entry.arguments.at(index) = WordReader::read(type.arguments[index], event);
  if (kernel_) {
    if (const auto* symbol = kernel_->symbol_at(entry.function)) entry.function = symbol->address;
  } else {
    offsets_[entry.function] = stream_->session().frame_of(event).address;
  }
  return entry;
}

/// An interrupt can preempt the task before it has left its stack, or without one of its own.
bool Tracer::is_foreign(std::uint64_t caller, const OpenTree& open) {
  const why::KernelCode::Symbol* symbol = kernel_ ? kernel_->function_at(caller) : nullptr;
  const std::optional<std::uint64_t> parent = open.tree.caller_of_last();
  if (symbol == nullptr || !parent || symbol->address == parent) return false;
  const std::string_view name = symbol->name;
  using base::contains;
  const why::KernelCode::Symbol* around = kernel_->symbol_at(*parent);
  if (name == "__schedule") return around != nullptr && !contains(around->name, "sched");
  if (contains(name, "irqentry") || contains(name, "sysvec") || contains(name, "_irq_exit") ||
      contains(name, "irq_enter") || name.ends_with("_interrupt") ||
      name.ends_with("schedule_irq")) {
    return true;
  }
  if (open.tree.is_last_shown() && !contains(name, "trampoline") && name != "return_to_handler" &&
      !open.tree.is_last_a_tail()) {
    passed_through_.emplace(elf::source_name(name));
  }
  return false;
}

void Tracer::begin_tree(const Event& event, const Tree::Entry& entry, std::vector<OpenTree>& open) {
  // One that lay at this frame or below has ended unseen.
  std::erase_if(open, [&](OpenTree& each) {
    const bool is_over = why::is_on_stack(entry.frame, each.tree.frame());
    if (is_over) report(each, nullptr);
    return is_over;
  });
  open.push_back({Tree(entry, request_.depth), {event.cpu, event.pid, event.tid, event.comm()}});
  ++open_calls_;
}

void Tracer::sample(const Event& event) {
  const Type& type = types_[event.type->index];
  const std::uint64_t frame = WordReader::read(type.words.stack, event);
  const std::uint64_t thread = thread_->read(event).bits;
  if (!trees_.contains(thread) &&
      (type.role != Role::root_entry || trees_.size() >= kMaxOpenThreads)) {
    if (type.role == Role::root_return) ++unseen_;
    return;
  }
  std::vector<OpenTree>& open = trees_[thread];
  const auto holder = std::ranges::find_if(open, [&](const OpenTree& each) {
    return why::is_on_stack(each.tree.frame(), frame) &&
           (type.role != Role::root_entry || frame != each.tree.frame());
  });
  if (holder == open.end()) {
    if (type.role == Role::root_entry) begin_tree(event, entry_of(event, type), open);
    return;
  }
  Tree& tree = holder->tree;
  open_calls_ -= tree.size();
  if (open_calls_ >= kMaxOpenCalls) tree.keep_no_more();
  if (type.role == Role::root_entry || type.role == Role::entry) {
    tree.enter(entry_of(event, type));
  } else {
    Tree::Exit exit{event.time, std::nullopt, frame, WordReader::read(type.words.value, event)};
    if (type.role != Role::exit && kernel_) {
      const auto* symbol = kernel_->symbol_at(WordReader::read(type.words.address, event));
      exit.function = symbol != nullptr ? symbol->address : 0;
    }
    exit.is_of_root = type.role == Role::root_return;
    exit.is_foreign =
        !exit.is_of_root && is_foreign(WordReader::read(type.words.caller, event), *holder);
    tree.leave(exit);
  }
  open_calls_ += tree.size();
  if (!tree.has_returned()) return;
  report(*holder, &event);
  open.erase(holder);
  if (open.empty()) trees_.erase(thread);
}

void Tracer::report(OpenTree& open, const Event* returned) {
  open_calls_ -= open.tree.size();
  if (returned != nullptr && !filter_->is_in_target(*returned)) return;
  ++calls_;
  RootCall& root = open.root;
  const std::uint64_t end = returned != nullptr ? returned->time : live::monotonic_now();
  root.overhead = open.tree.overhead();
  root.dropped = open.tree.dropped();
  root.has_gaps = stream_->gaps().between(open.tree.begin(), end);
  root.call = open.tree.finish();
  if (request_.slower && end - root.call.begin < *request_.slower) return;
  if (request_.only_failed) {
    const dwarf::TypePtr type = root_.result();
    if (returned == nullptr || !type ||
        !why::ResultType::of(type, *root_.target).failure(root.call.result))
      return;
  }
  if (request_.where) {
    const bool is_known = returned != nullptr && filter_->judge(*returned).has_value();
    if (!is_known) ++unjudged_;
    if (!is_known || !filter_->judge(*returned).value_or(false)) return;
  }
  if (request_.slower) prune(root.call, *request_.slower);
  if (returned != nullptr) root.arguments = why::CallFilter::fields_of(*returned);
  report_(root);
}

void Tracer::end() {
  for (auto& [thread, open] : std::exchange(trees_, {})) {
    for (OpenTree& each : open) report(each, nullptr);
  }
  if (unseen_ == 0) return;
  warnings_.push_back(
      {.message = fmt::format(
           "{} of the calls began before the probes were set, or did not fit the table of calls",
           unseen_)});
}

const Signature& Tracer::signature_of(std::uint64_t function) {
  if (const auto known = signatures_.find(function); known != signatures_.end())
    return known->second;
  std::optional<why::KernelCode::Home> home;
  std::string name = fmt::format("{:#x}", function);
  std::string module;
  if (!kernel_) {
    if (const auto entry = entries_.find(offsets_.at(function)); entry != entries_.end()) {
      home = {root_.target, entry->second};
      name = probe::source_spelling(root_.target->symbols().function_at(entry->second).value());
    }
  } else if (const why::KernelCode::Symbol* symbol = kernel_->symbol_at(function)) {
    home = kernel_->home_of(*symbol);
    name = elf::source_name(symbol->name);
    module = symbol->module;
  }
  Signature& signature = signatures_.try_emplace(function, name, module).first->second;
  if (home)
    signature.learn_types(*home->target, home->address,
                          stream_->session().types()[0].format->kernel());
  return signature;
}

}  // namespace graph

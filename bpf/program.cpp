#include "bpf/program.h"

#include <algorithm>
#include <cerrno>

#include "bpf/filter.h"
#include "bpf/keys.h"
#include "bpf/outputs.h"
#include "bpf/place.h"
#include "bpf/summaries.h"
#include "probe/value/at_exit.h"
#include "trace/format/probe_format.h"

// The program at a function's entry reads its values, and keeps them under the call's identity.
// In the same way, a tracepoint's program keeps its fields for the one that sees its arguments.
// The program of an event goes through these steps, and leaves out those that its job lacks:
//
//   1. Is the run on, and are the CPU and the task wanted, and is the task inside the scope?
//   2. Take over what the call's entry has kept.
//   3. Keep a span's beginning, or exchange its end for that.
//   4. Judge the condition.
//   5. Count the hit, or else send its record.
//
// A record has two costly parts, its description (task, time, place) and its values. Each is filled
// before step 3 only if some column needs it, and otherwise just before it is sent.
namespace bpf {
namespace {

bool is_description(const trace::format::Field* field) {
  return field->name.starts_with("common_") || field->name.starts_with("__probe_");
}

bool needs_description(const Job& job) {
  using enum trace::model::Column::Builtin;
  const auto is_read = [&](auto builtin) { return job.reads(builtin); };
  return std::ranges::any_of(std::array{comm, pid, tid, cpu, time, ip, sym, dso, uid, gid, cgroup},
                             is_read) ||
         std::ranges::any_of(job.columns(), [](const trace::model::Column* column) {
           return std::ranges::any_of(column->fields(), is_description);
         });
}

bool needs_values(const Job& job) {
  return std::ranges::any_of(job.columns(), [](const trace::model::Column* column) {
    return !std::ranges::all_of(column->fields(), is_description);
  });
}

/// Recent kernels give a probe's program one stack for each CPU. But a uprobe's can be preempted,
/// and the next hit on that CPU would then overwrite its variables. A program that has a tail call
/// keeps the task's own stack, even if that call is never reached.
void keep_own_stack(Frame& frame) {
  const Label skipped = frame.label();
  frame.move(r0, 0);
  frame.jump_if(r0, If::equal, 0, skipped);
  frame.call(BPF_FUNC_tail_call);
  frame.place(skipped);
}

class ProgramWriter {
 public:
  ProgramWriter(const Hook& hook, const Workshop& shop)
      : hook_(hook), source_(*hook.source), job_(shop.job), shop_(shop), frame_(shop.memory) {}

  Code write(const Map& tags);

 private:
  [[nodiscard]] Address header(std::size_t offset) const { return frame_.header(offset); }
  void find_tag(const Map& tags, Label unknown);
  void require_enabled(Label off);
  void require_cpu(Label other);
  void start_record(Label busy);
  void find_call(const probe::PlanSite& site, Label fault);
  [[nodiscard]] bool has_call_slots() const {
    return hook_.mechanism == Hook::Mechanism::trampoline && shop_.memory.call_slots;
  }
  void find_call_slot(Label none);
  void keep_entry();
  void fetch_entry(Label unpaired);
  void write_entry(Label done);

  void stamp_time();
  void describe();
  void copy_tracepoint(const Tracepoint& tracepoint);
  void write_values();
  void find_hit();
  void keep_fields(Label done);
  void take_over_fields(Label unseen);
  void drop_nested_fields();
  void copy_kept(Label damaged);
  void take_over_entry(Label anothers);
  void begin_span();
  void end_span(Label none);
  void judge(Columns& columns, Label send, Label close);
  void hash_caller();
  void send();
  void write_event(Label done);

  const Hook& hook_;
  const Source& source_;
  const Job& job_;
  const Workshop& shop_;
  Frame frame_;
  Place place_{frame_, hook_, shop_.kernel};
  // What the record has on every path to the code that is being written.
  bool has_time_ = false;
  bool has_description_ = false;
  bool has_values_ = false;
};

void ProgramWriter::find_tag(const Map& tags, Label unknown) {
  if (hook_.tagging == Hook::Tagging::constant) {
    frame_.move_word(r0, hook_.tag());
  } else if (hook_.tagging == Hook::Tagging::cookie) {
    frame_.move(r1, kContext);
    frame_.call(BPF_FUNC_get_attach_cookie);
  } else {
    place_.read_address();
    frame_.store(Frame::kMapKey + offsetof(AddressKey, address), r0);
    frame_.store(Frame::kMapKey + offsetof(AddressKey, layer), hook_.layer);
    frame_.look_up(tags, Frame::kMapKey, unknown);
    frame_.load(r0, {r0});
  }
  frame_.store(Frame::kTag, r0);
}

void ProgramWriter::require_enabled(Label off) {
  frame_.load(r0, frame_.control(offsetof(Control, is_enabled)));
  frame_.jump_if(r0, If::equal, 0, off);
}

void ProgramWriter::require_cpu(Label other) {
  if (job_.cpus.empty() || source_.is_everywhere) return;
  const Label is_wanted = frame_.label();
  frame_.call(BPF_FUNC_get_smp_processor_id);
  for (const int cpu : job_.cpus) frame_.jump_if(r0, If::equal, cpu, is_wanted);
  frame_.jump(other);
  frame_.place(is_wanted);
}

/// The verifier wants all that a helper may read of the stack to have been written.
void ProgramWriter::start_record(Label busy) {
  const Memory& memory = shop_.memory;
  const std::uint32_t fixed_size = source_.fixed_size();
  frame_.open_record(busy);
  frame_.clear(Frame::key(), memory.key.size + sizeof(Header) +
                                 (memory.workspace_size == 0 ? memory.payload_size : fixed_size));
  frame_.store(header(offsetof(Header, size)), fixed_size, 4);
}

/// Puts a CallKey at Frame::kMapKey.
void ProgramWriter::find_call(const probe::PlanSite& site, Label fault) {
  place_.read_call(site, fault);
  frame_.store(Frame::kMapKey + offsetof(CallKey, call), r0);
  frame_.load(r0, Frame::kTag);
  frame_.store(Frame::kMapKey + offsetof(CallKey, type), r0, 4);
  // A kernel stack is one thread's alone, even while an exec changes that thread's id.
  if (hook_.in_program()) {
    frame_.call(BPF_FUNC_get_current_pid_tgid);
    frame_.compute(Op::shr, r0, 32);
  } else {
    frame_.move(r0, 0);
  }
  frame_.store(Frame::kMapKey + offsetof(CallKey, process), r0, 4);
}

/// Points r0 at the slot of the call at Frame::kMapKey, and leaves that call's word in r2.
void ProgramWriter::find_call_slot(Label none) {
  const Address call = Frame::kMapKey + offsetof(CallKey, call);
  frame_.load(r0, call);
  frame_.move_word(r1, kGoldenRatio);
  frame_.compute(Op::mul, r0, r1);
  frame_.compute(Op::shr, r0, 64 - Memory::kCallSlotBits);
  frame_.store(Frame::kBuffer, r0, 4);
  frame_.look_up(shop_.memory.call_slots, Frame::kBuffer, none);
  frame_.load(r2, call);
}

/// The locks of a hash map would be most of a trampoline's cost, so a call first tries its slot.
void ProgramWriter::keep_entry() {
  const Address kept = header(offsetof(Header, size));
  const Label is_taken = frame_.label();
  const Label done = frame_.label();
  if (has_call_slots()) {
    const Label is_ours = frame_.label();
    find_call_slot(is_taken);
    frame_.move(r5, r0);
    frame_.move(r0, 0);
    frame_.compare_and_exchange({r5}, r2);
    frame_.jump_if(r0, If::equal, 0, is_ours);
    frame_.jump_if(r0, If::not_equal, r2, is_taken);  // Or else its last call never returned.
    frame_.place(is_ours);
    frame_.copy(Address{r5} + sizeof(CallKey::call), kept, shop_.memory.calls.shape().value_size);
    frame_.jump(done);
  }
  frame_.place(is_taken);
  frame_.update(shop_.memory.calls, Frame::kMapKey, kept);
  frame_.place(done);
}

/// Copies what keep_entry() has kept into the record. A return frees its room.
void ProgramWriter::fetch_entry(Label unpaired) {
  const Label is_anothers = frame_.label();
  const Label done = frame_.label();
  if (has_call_slots()) {
    find_call_slot(is_anothers);
    frame_.load(r1, {r0});
    frame_.jump_if(r1, If::not_equal, r2, is_anothers);
    frame_.copy(header(offsetof(Header, size)), Address{r0} + sizeof(CallKey::call),
                shop_.memory.calls.shape().value_size);
    frame_.store({r0}, 0);
    frame_.jump(done);
  }
  frame_.place(is_anothers);
  frame_.look_up(shop_.memory.calls, Frame::kMapKey, unpaired);
  copy_kept(unpaired);
  if (source_.tap->is_return) frame_.erase(shop_.memory.calls, Frame::kMapKey);
  frame_.place(done);
}

/// It runs even before the run is on, so that the first returns have their entries.
void ProgramWriter::write_entry(Label done) {
  const Payload& payload = source_.payload;
  const Label close = frame_.label();
  start_record(done);
  if (!job_.counting || needs_values(job_))
    write_outputs(frame_, place_.words(), shop_.kernel, hook_.entry->outputs, payload.entry);
  for (const auto& [number, offset] : payload.entry_registers) {
    place_.words().evaluate(probe::entry_word(number, hook_.target().machine()), close);
    frame_.store(frame_.payload(offset), r0);
  }
  if (hook_.mechanism != Hook::Mechanism::trampoline) {
    place_.read_address();
    frame_.store(frame_.payload(kSiteOffset), r0);
  }
  place_.keep_caller();
  find_call(*hook_.entry, close);
  frame_.call(BPF_FUNC_ktime_get_ns);
  frame_.store(frame_.payload(payload.entry_time), r0);
  keep_entry();
  if (hook_.in_program() && source_.tap->is_return) {
    require_enabled(close);
    frame_.count(offsetof(Counts, begun));
  }
  frame_.place(close);
  frame_.close_record();
}

void ProgramWriter::stamp_time() {
  if (std::exchange(has_time_, true)) return;
  frame_.call(BPF_FUNC_ktime_get_ns);
  frame_.store(header(offsetof(Header, time)), r0);
}

void ProgramWriter::describe() {
  if (std::exchange(has_description_, true)) return;
  stamp_time();
  frame_.load(r0, Frame::kTag);
  frame_.store(header(offsetof(Header, type)), r0, 4);
  frame_.call(BPF_FUNC_get_smp_processor_id);
  frame_.store(header(offsetof(Header, cpu)), r0, 4);
  frame_.call(BPF_FUNC_get_current_pid_tgid);
  frame_.store(frame_.payload(trace::format::kCommonPidOffset), r0, 4);
  shop_.tasks.read_ids(frame_);
  frame_.store(header(offsetof(Header, tid)), r0, 4);
  frame_.compute(Op::shr, r0, 32);
  frame_.store(header(offsetof(Header, pid)), r0, 4);
  frame_.point(r1, header(offsetof(Header, comm)));
  frame_.move(r2, sizeof Header::comm);
  frame_.call(BPF_FUNC_get_current_comm);
  frame_.write_owner();
  place_.write_site();
}

/// The context is the payload, but for the common fields. It ends with the last bytes that a
/// locator points at. Those move up by the room of any values that are added.
void ProgramWriter::copy_tracepoint(const Tracepoint& tracepoint) {
  const std::uint32_t shift = source_.fixed_size() - tracepoint.fixed_size;
  const auto copy_from = [&](std::uint32_t start, std::uint32_t to) {
    frame_.point(r1, frame_.payload(to));
    frame_.point(r3, Address{kContext} + start);
    frame_.call(BPF_FUNC_probe_read_kernel);
  };
  frame_.move(r2, tracepoint.readable_size - trace::format::kCommonSize);
  copy_from(trace::format::kCommonSize, trace::format::kCommonSize);
  if (tracepoint.located.empty()) return;

  const Label done = frame_.label();
  frame_.move(r2, tracepoint.fixed_size);
  for (const trace::format::Field& field : tracepoint.located) {
    const Label ends_earlier = frame_.label();
    frame_.load(r0, frame_.payload(field.offset), 2);
    frame_.load(r1, frame_.payload(field.offset + 2), 2);
    if (shift != 0) {
      frame_.move(r3, r0);
      frame_.compute(Op::add, r3, shift);
      frame_.store(frame_.payload(field.offset), r3, 2);
    }
    frame_.compute(Op::add, r0, r1);
    if (field.storage == trace::format::Field::Storage::relative)
      frame_.compute(Op::add, r0, field.offset + 4);
    frame_.jump_if(r0, If::at_most, r2, ends_earlier);
    frame_.move(r2, r0);
    frame_.place(ends_earlier);
  }
  frame_.jump_if(r2, If::above, kMaxTracepointPayload, done);
  frame_.compute(Op::add, r2, shift);
  frame_.store(header(offsetof(Header, size)), r2, 4);
  frame_.compute(Op::sub, r2, source_.fixed_size());
  frame_.jump_if(r2, If::above, kMaxTracepointPayload - tracepoint.fixed_size, done);
  copy_from(tracepoint.fixed_size, source_.fixed_size());
  frame_.place(done);
}

void ProgramWriter::write_values() {
  if (std::exchange(has_values_, true)) return;
  if (hook_.mechanism == Hook::Mechanism::tracepoint) copy_tracepoint(*source_.tracepoint);
  if (source_.tracepoint && source_.added == nullptr) return;
  const Payload& payload = source_.payload;
  retry_strings(frame_, place_.words(), shop_.kernel, payload.entry);
  write_outputs(frame_, place_.words(), shop_.kernel,
                source_.added != nullptr ? source_.added->outputs() : hook_.event->outputs,
                payload.event);
}

/// Puts a CallKey for a tracepoint's hit at Frame::kMapKey. Between its two programs, only an
/// interrupt can make another in the same task.
void ProgramWriter::find_hit() {
  const Address call = Frame::kMapKey + offsetof(CallKey, call);
  const Frame::Temporary context(frame_);
  shop_.tasks.read_context(frame_);
  frame_.store(context, r0);
  frame_.call(BPF_FUNC_get_current_task);
  frame_.store(call, r0);
  frame_.load(r0, context);
  frame_.store(Frame::kMapKey + offsetof(CallKey, process), r0, 4);
  frame_.load(r0, Frame::kTag);
  frame_.store(Frame::kMapKey + offsetof(CallKey, type), r0, 4);
}

void ProgramWriter::keep_fields(Label done) {
  start_record(done);
  copy_tracepoint(*source_.tracepoint);
  place_.write_site();
  frame_.store(frame_.payload(source_.payload.kept_address), r0);
  find_hit();
  frame_.update(shop_.memory.calls, Frame::kMapKey, header(offsetof(Header, size)));
  frame_.close_record();
}

/// From the value of Memory::calls at r0 into the record.
void ProgramWriter::copy_kept(Label damaged) {
  constexpr std::size_t kKeptHeader = sizeof(Header) - offsetof(Header, size);
  const Payload& payload = source_.payload;
  const Address kept = header(offsetof(Header, size));
  if (payload.entry_size == payload.fixed_size)
    return frame_.copy(kept, {r0}, kKeptHeader + payload.fixed_size);
  frame_.load(r2, {r0}, 4);
  frame_.jump_if(r2, If::above, payload.entry_size, damaged);
  frame_.compute(Op::add, r2, kKeptHeader);
  frame_.move(r3, r0);
  frame_.point(r1, kept);
  frame_.call(BPF_FUNC_probe_read_kernel);
}

void ProgramWriter::take_over_fields(Label unseen) {
  const Label missed = frame_.label();
  const Label done = frame_.label();
  find_hit();
  frame_.look_up(shop_.memory.calls, Frame::kMapKey, missed);
  copy_kept(missed);
  frame_.erase(shop_.memory.calls, Frame::kMapKey);
  frame_.jump(done);
  frame_.place(missed);
  frame_.count(offsetof(Counts, missed));
  frame_.jump(unseen);
  frame_.place(done);
}

/// The kernel has skipped this program for the hits of interrupts that came while it ran. Their
/// fields must not be taken for those of a later hit.
void ProgramWriter::drop_nested_fields() {
  find_hit();
  for (const int context : {Tasks::kInSoftirq, Tasks::kInHardirq}) {
    const Address own = Frame::kMapKey + offsetof(CallKey, process);
    const Label is_outer = frame_.label();
    frame_.load(r0, own, 4);
    frame_.jump_if(r0, If::at_least, context, is_outer);
    frame_.store(own, context, 4);
    frame_.erase(shop_.memory.calls, Frame::kMapKey);
    frame_.place(is_outer);
  }
}

/// Without an entry the record stays clear, which makes the entry's values faults.
void ProgramWriter::take_over_entry(Label anothers) {
  const Payload& payload = source_.payload;
  const Label unpaired = hook_.event->is_shared_exit ? anothers : frame_.label();
  stamp_time();
  find_call(*hook_.event, unpaired);
  fetch_entry(unpaired);
  if (source_.tap->is_return) {
    frame_.load(r0, header(offsetof(Header, time)));
    frame_.load(r2, frame_.payload(payload.entry_time));
    frame_.compute(Op::sub, r0, r2);
    frame_.store(header(offsetof(Header, duration)), r0);
    frame_.set_flag(Header::kHasDuration);
  }
  if (source_.tap->is_return && hook_.in_program()) {
    const Label began_earlier = frame_.label();
    frame_.load(r0, frame_.control(offsetof(Control, enabled_at)));
    frame_.jump_if(r2, If::below, r0, began_earlier);
    frame_.count(offsetof(Counts, ended));
    frame_.place(began_earlier);
  }
  if (!hook_.event->is_shared_exit) frame_.place(unpaired);
}

void ProgramWriter::begin_span() {
  const Map& spans = shop_.memory.spans;
  const Address size = header(offsetof(Header, size));
  const std::size_t room = spans.shape().value_size - sizeof(Header);
  const Label keyless = frame_.label();
  const Label fits = frame_.label();
  const Label done = frame_.label();
  Columns columns(frame_, *source_.type);
  describe();
  write_values();
  write_span_key(frame_, columns, job_.matching->from_key, keyless);
  frame_.load(r0, size, 4);
  frame_.jump_if(r0, If::at_most, room, fits);
  frame_.store(size, room, 4);
  frame_.place(fits);
  frame_.count(offsetof(Counts, begun));
  frame_.update(spans, Frame::key(), frame_.header(), BPF_NOEXIST);
  frame_.jump_if(r0, If::not_equal, -EEXIST, done);
  frame_.count(offsetof(Counts, replaced));
  frame_.update(spans, Frame::key(), frame_.header());
  frame_.jump(done);
  frame_.place(keyless);
  frame_.count(offsetof(Counts, keyless));
  frame_.place(done);
}

/// From here on, the record and the counts are those of the beginning.
void ProgramWriter::end_span(Label none) {
  const Map& spans = shop_.memory.spans;
  Columns columns(frame_, *source_.type);
  write_span_key(frame_, columns, job_.matching->to_key, none);
  frame_.look_up(spans, Frame::key(), none);
  frame_.copy(frame_.header(), {r0}, spans.shape().value_size);
  frame_.erase(spans, Frame::key());
  frame_.jump_if(r0, If::not_equal, 0, none);  // An end on another CPU has taken it.
  frame_.call(BPF_FUNC_ktime_get_ns);
  frame_.load(r1, header(offsetof(Header, time)));
  frame_.compute(Op::sub, r0, r1);
  frame_.store(header(offsetof(Header, duration)), r0);
  frame_.set_flag(Header::kHasDuration);
  frame_.point(kCounts, Address{kCpu} + sizeof(CpuState));
  frame_.count(offsetof(Counts, ended));
  has_time_ = has_description_ = has_values_ = true;
}

void ProgramWriter::judge(Columns& columns, Label send, Label close) {
  const Outcomes outcomes{frame_.label(), frame_.label(), frame_.label(), send};
  write_filter(frame_, columns, *job_.where, outcomes);
  frame_.place(outcomes.no);
  frame_.count(offsetof(Counts, rejected));
  frame_.jump(close);
  frame_.place(outcomes.unknown);
  frame_.count(offsetof(Counts, unjudged));
  frame_.jump(close);
  frame_.place(outcomes.yes);
}

/// At a function's first instruction and at its last, no frame leads to its caller. The kernel
/// finds its own function's all the same, unless that is in a register.
void ProgramWriter::hash_caller() {
  if (hook_.event == nullptr || hook_.is_return_probe()) return;
  const bool is_skipped =
      hook_.in_program()
          ? job_.counting->by_user_stack &&
                (hook_.is_at_exit() || hook_.event->address == hook_.event->function)
          : job_.counting->by_kernel_stack && hook_.target().architecture().link_register;
  if (!is_skipped) return;
  const Label fault = frame_.label();
  place_.words().evaluate(probe::return_address(hook_.target().machine()), fault);
  add_to_stack_hash(frame_);
  frame_.place(fault);
}

void ProgramWriter::send() {
  const Memory& memory = shop_.memory;
  const Label lost = frame_.label();
  const Label done = frame_.label();
  describe();
  if (!job_.counting) write_values();
  frame_.load(r5, header(offsetof(Header, size)), 4);
  frame_.jump_if(r5, If::above, memory.payload_size, lost);
  frame_.compute(Op::add, r5, memory.key.size + sizeof(Header));
  frame_.move(r1, kContext);
  const bool is_stackless = source_.hooking.lacks_stack && memory.stackless_rings;
  frame_.name_map(r2, (is_stackless ? memory.stackless_rings : memory.rings).fd());
  frame_.move_word(r3, BPF_F_CURRENT_CPU);
  frame_.move(r4, kRecord);
  frame_.call(BPF_FUNC_perf_event_output);
  frame_.jump_if(r0, If::not_equal, 0, lost);
  if (job_.counting) note_exemplar(frame_);
  if (job_.slowest) note_extreme(frame_, *job_.slowest);
  frame_.jump(done);
  frame_.place(lost);
  frame_.count(offsetof(Counts, lost));
  frame_.add_atomically(Address{kCpu} + offsetof(CpuState, lost), r1);
  frame_.place(done);
}

void ProgramWriter::write_event(Label done) {
  const Label busy = frame_.label();
  const Label to_send = frame_.label();
  const Label close = frame_.label();
  const bool is_paired = job_.pairs(source_);
  const bool is_second = hook_.mechanism == Hook::Mechanism::raw_tracepoint;
  require_enabled(done);
  if (!is_paired) require_cpu(done);
  if (shop_.memory.key.is_type_alone && !job_.where && !is_paired) count_by_type(frame_, done);

  start_record(busy);
  if (is_second) take_over_fields(close);
  if (is_paired) {
    take_over_entry(close);
    require_cpu(close);
  }
  if (job_.matching && hook_.type == 0) {
    begin_span();
  } else {
    if (needs_description(job_)) describe();
    if (needs_values(job_)) write_values();
    if (job_.matching) end_span(close);
    Columns columns(frame_, *(job_.matching ? job_.sources.front() : source_).type);
    if (job_.where) judge(columns, to_send, close);
    if (job_.counting) hash_caller();
    if (job_.counting) count_by_key(frame_, columns, *job_.counting, to_send);
    if (job_.slowest) count_duration(frame_, to_send);
    if (job_.counting || job_.slowest) frame_.jump(close);
    frame_.place(to_send);
    send();
  }
  frame_.place(close);
  frame_.close_record();
  if (is_second) drop_nested_fields();
  frame_.jump(done);
  frame_.place(busy);
  frame_.count(offsetof(Counts, missed));
}

Code ProgramWriter::write(const Map& tags) {
  const Label done = frame_.label();
  const Label entered = frame_.label();
  if (hook_.in_program()) keep_own_stack(frame_);
  shop_.tasks.require_target(frame_, source_.is_everywhere, hook_.in_program(), done);
  // The end of a span may come in any task, so only its beginning has to be inside.
  if (!source_.hooking.ignores_scope && !source_.is_everywhere)
    shop_.scope.require_inside(frame_, hook_.in_program(), done);
  find_tag(tags, done);
  frame_.find_counts(done);
  if (hook_.entry != nullptr) write_entry(entered);
  frame_.place(entered);
  if (hook_.mechanism == Hook::Mechanism::tracepoint && source_.reads_raw_arguments()) {
    keep_fields(done);
  } else if (hook_.event != nullptr || source_.tracepoint) {
    write_event(done);
  }
  frame_.place(done);
  // At a tracepoint, 0 would keep the hit from everyone else who records it.
  frame_.leave(source_.tracepoint ? 1 : 0);
  return frame_.finish();
}

}  // namespace

Code compile(const Hook& hook, const Workshop& shop, const Map& tags) {
  return hook.bounds_scope ? shop.scope.compile(hook) : ProgramWriter(hook, shop).write(tags);
}

Code compile_pager(const Hook& hook, const Workshop& shop, const Map& scrap) {
  Frame frame(shop.memory);
  Place place(frame, hook, shop.kernel, true);
  const Label done = frame.label();
  keep_own_stack(frame);
  shop.tasks.require_target(frame, hook.source->is_everywhere, true, done);
  for (const probe::PlanSite* half : {hook.entry, hook.event}) {
    if (half != nullptr) touch_outputs(frame, place.words(), half->outputs, scrap);
  }
  frame.place(done);
  frame.leave(0);
  return frame.finish();
}

}  // namespace bpf

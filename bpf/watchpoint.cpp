#include "bpf/watchpoint.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "bpf/outputs.h"
#include "probe/watchpoint.h"
#include "trace/format/probe_format.h"
#include "trace/record/perf_event.h"
#include "trace/record/system.h"

namespace bpf {
namespace {

struct WatchState {
  std::uint64_t address;
  std::uint64_t last;    // What the memory held after the last write.
  std::uint64_t primed;  // What it held before the first.
  std::uint64_t runs;
};

WatchState& state_in(const Map& map) {
  return *reinterpret_cast<WatchState*>(map.values());
}

/// Changes r1.
Address state_member(Frame& frame, const Map& state, std::size_t offset) {
  frame.point_into_map(r1, state.fd());
  return Address{r1} + offset;
}

/// Leaves the watched memory in r0.
void read_watched(Frame& frame, const Map& state, unsigned size, Label fault) {
  const auto address = [&](const probe::Expr& /*leaf*/, Label /*fault*/) {
    frame.load(r0, state_member(frame, state, offsetof(WatchState, address)));
  };
  Words(frame, address, Words::Space::kernel)
      .evaluate(probe::load(probe::leaf(probe::Expr::Kind::result), size), fault);
}

/// Notes the present value, unless a write has been seen. Its result is 1 if that can be read.
Code primer_program(Memory& memory, const Map& state, unsigned size) {
  Frame frame(memory);
  const Label fault = frame.label();
  const Label done = frame.label();
  read_watched(frame, state, size, fault);
  frame.load(r2, state_member(frame, state, offsetof(WatchState, runs)));
  frame.jump_if(r2, If::not_equal, 0, done);
  frame.store(state_member(frame, state, offsetof(WatchState, last)), r0);
  frame.store(state_member(frame, state, offsetof(WatchState, primed)), r0);
  frame.place(done);
  frame.leave(1);
  frame.place(fault);
  frame.leave(0);
  return frame.finish();
}

/// The trap's address is that of the next instruction, which may be of another line or function. So
/// the record gets the store's last byte, unless the store repeats and has not finished.
void write_store_address(Frame& frame) {
  const arch::Architecture& machine = arch::running();
  const Label is_within = frame.label();
  frame.load(r0, {kContext, machine.saved_register_offset(machine.program_counter_name())});
  frame.load(r1, {kContext, machine.saved_register_offset("flags")});
  frame.jump_if(r1, If::any_bits, machine.unfinished_flag, is_within);
  frame.compute(Op::sub, r0, 1);
  frame.place(is_within);
  frame.store(frame.header(offsetof(Header, ip)), r0);
  frame.store(frame.payload(kSiteOffset), r0);
  frame.set_flag(Header::kIsAtExit);  // It makes the stack start at that address too.
}

void describe_write(Frame& frame, Tasks& tasks, std::size_t type) {
  frame.call(BPF_FUNC_ktime_get_ns);
  frame.store(frame.header(offsetof(Header, time)), r0);
  frame.store(frame.header(offsetof(Header, type)), type, 4);
  frame.call(BPF_FUNC_get_smp_processor_id);
  frame.store(frame.header(offsetof(Header, cpu)), r0, 4);
  frame.call(BPF_FUNC_get_current_pid_tgid);
  frame.store(frame.payload(trace::format::kCommonPidOffset), r0, 4);
  tasks.read_ids(frame);
  frame.store(frame.header(offsetof(Header, tid)), r0, 4);
  frame.compute(Op::shr, r0, 32);
  frame.store(frame.header(offsetof(Header, pid)), r0, 4);
  frame.point(r1, frame.header(offsetof(Header, comm)));
  frame.move(r2, sizeof Header::comm);
  frame.call(BPF_FUNC_get_current_comm);
  frame.write_owner();
  write_store_address(frame);
}

void send_write(Frame& frame, std::size_t record_size) {
  const Label sent = frame.label();
  frame.move(r1, kContext);
  frame.name_map(r2, frame.memory().rings.fd());
  frame.move_word(r3, BPF_F_CURRENT_CPU);
  frame.move(r4, kRecord);
  frame.move(r5, record_size);
  frame.call(BPF_FUNC_perf_event_output);
  frame.jump_if(r0, If::equal, 0, sent);
  frame.count(offsetof(Counts, lost));
  frame.add_atomically(Address{kCpu} + offsetof(CpuState, lost), r1);
  frame.place(sent);
}

Code write_program(const Workshop& shop, const Map& state, std::size_t type, unsigned size) {
  const Source& source = shop.job.sources[type];
  const std::size_t record_size = shop.memory.key.size + sizeof(Header) + source.payload.fixed_size;
  Frame frame(shop.memory);
  const Frame::Temporary before(frame);
  const Frame::Temporary after(frame);
  const Label missed = frame.label();
  const Label anothers = frame.label();
  const Label done = frame.label();
  frame.store(Frame::kTag, type);
  frame.find_counts(done);
  frame.move(r2, 1);
  frame.add_atomically(state_member(frame, state, offsetof(WatchState, runs)), r2);

  read_watched(frame, state, size, missed);
  const Address last = state_member(frame, state, offsetof(WatchState, last));
  frame.load(r2, last);
  frame.store(last, r0);
  frame.store(before, r2);
  frame.store(after, r0);

  shop.tasks.require_target(frame, false, false, anothers);
  frame.open_record(missed);
  frame.clear(Frame::key(), record_size);
  frame.store(frame.header(offsetof(Header, size)), source.payload.fixed_size, 4);
  describe_write(frame, shop.tasks, type);
  const auto read_word = [&](const probe::Expr& leaf, Label /*fault*/) {
    frame.load(r0, leaf.number == probe::Watchpoint::kOldWord ? before : after);
  };
  Words words(frame, read_word, Words::Space::kernel);
  write_outputs(frame, words, shop.kernel, source.tap->plan.outputs(), source.payload.event);
  send_write(frame, record_size);
  frame.close_record();
  frame.jump(done);

  frame.place(anothers);
  frame.count(offsetof(Counts, rejected));
  frame.jump(done);
  frame.place(missed);
  frame.count(offsetof(Counts, missed));
  frame.place(done);
  frame.leave(0);  // The perf event itself takes no sample.
  return frame.finish();
}

base::Fd load_for_watching(bpf_prog_type type, const Code& code) {
  base::Fd program = load_program({.type = type}, code);
  if (!program) throw base::system_error(errno, "the kernel refuses a watchpoint's BPF program");
  return program;
}

}  // namespace

Watchpoint::Watchpoint(const Workshop& shop, std::size_t type, unsigned size)
    : state_("watched", {BPF_MAP_TYPE_ARRAY, 4, sizeof(WatchState), 1}),
      primer_(load_for_watching(BPF_PROG_TYPE_RAW_TRACEPOINT,
                                primer_program(shop.memory, state_, size))) {
  const base::Fd program =
      load_for_watching(BPF_PROG_TYPE_PERF_EVENT, write_program(shop, state_, type, size));
  attr_.type = PERF_TYPE_BREAKPOINT;
  attr_.size = PERF_ATTR_SIZE_VER7;
  attr_.sample_period = 1;
  attr_.disabled = 1;
  attr_.pinned = 1;
  attr_.bp_type = HW_BREAKPOINT_W;
  attr_.bp_len = size;
  for (const int cpu : trace::record::online_cpus()) {
    const trace::record::Placement placement{.thread = -1, .cpu = cpu};
    const int event = events_.emplace_back(trace::record::open_event(attr_, placement)).get();
    if (event < 0) throw trace::record::open_error(errno, "a watchpoint", attr_, placement);
    if (::ioctl(event, PERF_EVENT_IOC_SET_BPF, program.get()) != 0)
      throw base::system_error(errno, "cannot attach a BPF program to a watchpoint");
  }
}

/// The value is read first, for a write that comes at once, and then again, in case one came while
/// some CPU was not yet watching.
std::optional<std::uint64_t> Watchpoint::arm(std::uint64_t address) {
  state_in(state_).address = address;
  if (run_program(primer_.get()) == 0) return std::nullopt;
  attr_.bp_addr = address;
  attr_.disabled = 0;
  for (const base::Fd& event : events_) {
    if (::ioctl(event.get(), PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attr_) == 0) continue;
    throw base::system_error(errno, "cannot arm a watchpoint",
                             "the kernel allows no watchpoint on data that its entry code uses");
  }
  run_program(primer_.get());
  return state_in(state_).primed;
}

void Watchpoint::disarm() {
  for (const base::Fd& event : events_) ::ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
}

std::uint64_t Watchpoint::skipped() const {
  std::uint64_t traps = 0;
  for (const base::Fd& event : events_)
    traps += trace::record::read_event(event.get(), attr_).count;
  return traps - std::min(traps, state_in(state_).runs);
}

}  // namespace bpf

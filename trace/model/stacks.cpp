#include "trace/model/stacks.h"

#include <algorithm>

#include "arch/architecture.h"
#include "trace/model/hash.h"

namespace trace::model {
namespace {

unsigned mode_after(std::uint64_t marker) {
  switch (marker) {
    case PERF_CONTEXT_HV:
      return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_KERNEL:
      return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
      return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_GUEST:
    case PERF_CONTEXT_GUEST_KERNEL:
      return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
      return PERF_RECORD_MISC_GUEST_USER;
    default:
      return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
  }
}

std::size_t slot_for(std::string_view chain) {
  constexpr int kRotation = 7;  // Makes the order of the frames count.
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < chain.size(); at += sizeof hash) {
    hash = std::rotl(hash, kRotation) + base::load<std::uint64_t>(chain.data() + at);
  }
  return mix(hash, chain.size()) % Stacks::kSlots;
}

std::uint64_t return_ip_of(const Event& event) {
  return event.type->is_return ? event.ip : 0;
}

/// The kernel's entry points for interrupts and exceptions. No call led to one, so the next frame
/// is the very instruction that was interrupted.
bool is_interrupt_entry(const Frame& frame) {
  const std::string_view name = frame.symbol_name();
  return frame.cpu_mode == PERF_RECORD_MISC_KERNEL &&
         (name.starts_with("asm_") || name.starts_with("el1h_64_")) && !name.ends_with("_handler");
}

/// A BPF program, or what leads to it from a raw tracepoint.
bool is_tracer_frame(const Frame& frame) {
  const std::string_view name = frame.symbol_name();
  return frame.cpu_mode == PERF_RECORD_MISC_KERNEL &&
         (frame.image == nullptr || frame.image->kind == Image::Kind::generated ||
          name.starts_with("bpf_trace_run") || name.starts_with("__bpf_trace_") ||
          name.starts_with("__traceiter_"));
}

}  // namespace

const Stack& Stacks::of(const Event& event) {
  if (entries_.empty()) entries_.resize(kSlots);
  const bool can_unwind = event.type->attr->samples(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER |
                                                    PERF_SAMPLE_REGS_INTR);
  const data::Words chain = can_unwind ? complete(event) : event.callchain;
  const std::size_t slot = slot_for(chain.bytes());
  Entry& entry = entries_[slot];
  entry.stack.has_recurred = is_current(entry, chain, event);
  if (!entry.stack.has_recurred) {
    entry.stack.slot = slot;
    resolve(chain, event, entry);
  }
  return entry.stack;
}

inline bool Stacks::is_current(const Entry& entry, const data::Words& chain,
                               const Event& event) const {
  return entry.stack.serial != 0 && entry.chain == chain.bytes() &&
         entry.return_ip == return_ip_of(event) &&
         entry.kernel_version == machine_.kernel_space().version() &&
         (!entry.has_user_frames || entry.user_version == event.thread->space->version());
}

/// Where calls leave their return address in a register, the kernel's chain skips the caller of a
/// function that has no frame yet. A probe's sample then has just that register.
void Stacks::add_kernel_caller(const data::Registers& registers) {
  constexpr std::uint64_t kBeforeFrame = 12;  // A landing pad and the two patchable instructions.
  if (registers.values.size() != 1 || completed_.size() < 2 || completed_[0] != PERF_CONTEXT_KERNEL)
    return;
  const auto is_only_link = [&](const arch::Architecture* each) {
    return each->link_register &&
           registers.mask == std::uint64_t{1}
                                 << each->sampled.by_dwarf_number[*each->link_register];
  };
  if (std::ranges::none_of(arch::all(), is_only_link)) return;
  const Frame own = machine_.locate_in_kernel(completed_[1]);
  const std::uint64_t caller = registers.values[0];
  const bool is_there = own.offset > 0 && completed_.size() > 2 && completed_[2] == caller;
  if (own.symbol == nullptr || own.offset > kBeforeFrame || is_there) return;
  // A return probe that ran first has put its trampoline there.
  if (machine_.locate_in_kernel(caller).symbol_name().ends_with("kretprobe_trampoline")) return;
  completed_.insert(completed_.begin() + 2, caller);
}

/// The call chain, with what the sample's user registers and its copy of the user stack add: all
/// of the user's part if the kernel has left that out, and otherwise at most one caller.
data::Words Stacks::complete(const Event& event) {
  completed_.resize(event.callchain.size());
  for (std::size_t index = 0; index < completed_.size(); ++index)
    completed_[index] = event.callchain[index];
  try {
    const data::SampleDetails details = event.details();
    if (!event.type->is_return) add_kernel_caller(details.interrupt_registers);
    const std::size_t marker =
        std::ranges::find(completed_, PERF_CONTEXT_USER) - completed_.begin();
    if (marker == completed_.size()) {
      completed_.push_back(PERF_CONTEXT_USER);
      if (event.type->attr->samples(PERF_SAMPLE_STACK_USER)) {
        unwinder_.unwind(*event.thread->space, details, completed_);
      }
    } else if (event.type->attr->samples(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER) &&
               !event.type->is_return) {  // A return's ip is in a caller, which has its frame.
      unwinder_.add_skipped_caller(*event.thread->space, details, completed_, marker + 1);
    }
  } catch (const base::Error&) {
    // Damage in the copy or in an image ends the stack where it has got to.
  }
  const std::string_view bytes(reinterpret_cast<const char*>(completed_.data()),
                               sizeof(std::uint64_t) * completed_.size());
  return {bytes, std::endian::native};
}

/// The sample of an event with values from its arguments is made by our own BPF program, which is
/// then the first frame.
bool Stacks::starts_in_own_program(const data::Words& chain, const Event& event) {
  return event.type->format != nullptr && event.type->format->has_added_values() &&
         chain.size() > 1 && chain[0] == PERF_CONTEXT_KERNEL &&
         is_tracer_frame(machine_.locate_in_kernel(chain[1]));
}

/// A chain is runs of addresses, each after a marker that says whose they are. A run starts where
/// the CPU was, and goes on with return addresses.
void Stacks::resolve(const data::Words& chain, const Event& event, Entry& entry) {
  const AddressSpace& space = *event.thread->space;
  entry.chain = chain.bytes();
  entry.user_version = space.version();
  entry.kernel_version = machine_.kernel_space().version();
  entry.has_user_frames = false;
  entry.return_ip = return_ip_of(event);
  entry.stack.serial = ++serials_;
  std::vector<Frame>& frames = entry.stack.frames;
  frames.clear();
  unsigned mode = PERF_RECORD_MISC_USER;
  bool follows_call = false;
  bool is_in_tracer = starts_in_own_program(chain, event);
  for (std::size_t index = 0; index < chain.size() && frames.size() < options_.max_depth; ++index) {
    const std::uint64_t ip = chain[index];
    if (ip >= PERF_CONTEXT_MAX) {
      mode = mode_after(ip);
      follows_call = false;
      continue;
    }
    if (mode == PERF_RECORD_MISC_USER) entry.has_user_frames = true;
    Frame frame = machine_.locate(space, mode, ip);
    if (frame.symbol_name() == "kretprobe_trampoline") {
      met_trampoline_ = true;
      if (frames.empty() && event.type->is_return) frame = machine_.locate(space, mode, event.ip);
    }
    frame.is_return_address = follows_call || (frames.empty() && event.type->is_return);
    follows_call = !is_interrupt_entry(frame);
    is_in_tracer = is_in_tracer && is_tracer_frame(frame);
    if (!is_in_tracer) add_frame(frame, frames);
  }
}

void Stacks::add_frame(Frame frame, std::vector<Frame>& frames) {
  if (options_.inlined) {
    for (const SourceLine& line : machine_.source_of(frame)) {
      if (line.inlined == nullptr || frame.line_index == UINT8_MAX) break;
      Frame& inlined = frames.emplace_back(frame);
      inlined.symbol = line.inlined;
      inlined.is_inlined = true;
      ++frame.line_index;
    }
  }
  frames.push_back(frame);
}

}  // namespace trace::model

#include "trace/model/stacks.h"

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

}  // namespace

const Stack& Stacks::of(const Event& event) {
  if (entries_.empty()) entries_.resize(kSlots);
  const data::Words words =
      event.type->attr->samples(PERF_SAMPLE_STACK_USER) ? unwind(event) : event.callchain;
  const std::string_view chain = words.bytes();
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < chain.size(); at += 8) {
    hash = std::rotl(hash, 7) + base::load<std::uint64_t>(chain.data() + at);
  }
  const std::size_t slot = mix(hash, chain.size()) % kSlots;
  Entry& entry = entries_[slot];
  if (entry.stack.serial == 0 || entry.chain != chain ||
      entry.kernel_version != machine_.kernel_space().version() ||
      (entry.has_user_frames && entry.user_version != event.thread->space->version())) {
    entry.stack.slot = slot;
    resolve(words, *event.thread->space, entry);
  }
  return entry.stack;
}

void Stacks::add_frame(Frame frame, bool is_return_address, std::vector<Frame>& frames) {
  if (options_.inlined && frame.image != nullptr) {
    // A return address belongs to whatever follows the call.
    const std::uint64_t address = frame.address - (is_return_address ? 1 : 0);
    for (const SourceLine& line : machine_.source_lines().at(*frame.image, address)) {
      if (line.inlined == nullptr) continue;
      frames.push_back(frame);
      frames.back().symbol = line.inlined;
      frames.back().is_inlined = true;
    }
  }
  frames.push_back(frame);
}

/// The kernel's part of the call chain, and then the user's from the copy of its stack.
data::Words Stacks::unwind(const Event& event) {
  unwound_.clear();
  for (std::size_t index = 0; index < event.callchain.size(); ++index) {
    if (event.callchain[index] == PERF_CONTEXT_USER) return event.callchain;
    unwound_.push_back(event.callchain[index]);
  }
  unwound_.push_back(PERF_CONTEXT_USER);
  try {
    unwinder_.unwind(*event.thread->space, event.details(), unwound_);
  } catch (const base::Error&) {
    // Damage in the copy or in an image ends the stack where it has got to.
  }
  return {{reinterpret_cast<const char*>(unwound_.data()), 8 * unwound_.size()},
          std::endian::native};
}

void Stacks::resolve(const data::Words& chain, const AddressSpace& space, Entry& entry) {
  entry.chain = chain.bytes();
  entry.user_version = space.version();
  entry.kernel_version = machine_.kernel_space().version();
  entry.has_user_frames = false;
  entry.stack.serial = ++serials_;
  std::vector<Frame>& frames = entry.stack.frames;
  frames.clear();
  unsigned mode = PERF_RECORD_MISC_USER;
  for (std::size_t index = 0; index < chain.size() && frames.size() < options_.max_depth; ++index) {
    const std::uint64_t ip = chain[index];
    if (ip >= PERF_CONTEXT_MAX) {
      mode = mode_after(ip);
    } else {
      entry.has_user_frames = entry.has_user_frames || mode == PERF_RECORD_MISC_USER;
      add_frame(machine_.locate(space, mode, ip), index > 0 && chain[index - 1] < PERF_CONTEXT_MAX,
                frames);
    }
  }
}

}  // namespace trace::model

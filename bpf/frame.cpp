#include "bpf/frame.h"

#include <fmt/core.h>

#include "base/error.h"

namespace bpf {

static_assert(Frame::kBuffer.offset - 8 * Frame::kTemporaries >=
              Frame::kStackRecord.offset + int{Memory::kStackRecord});

Frame::Temporary::Temporary(Frame& frame) : frame_(frame) {
  if (frame.free_temporaries() == 0) {
    throw base::Error(
        {.message =
             fmt::format("a value nests too deeply for BPF, which has room for {} partial results",
                         kTemporaries)});
  }
  address_ = {r10, kBuffer.offset - 8 * ++frame.temporaries_};
}

Frame::Frame(Memory& memory) : memory_(memory) {
  move(kContext, r1);
}

Address Frame::control(std::size_t offset) {
  point_into_map(r1, memory_.control.fd());
  return Address{r1} + offset;
}

/// Atomic, because a program can be interrupted or preempted by another.
void Frame::count(std::size_t offset) {
  move(r1, 1);
  add_atomically(Address{kCounts} + offset, r1);
}

void Frame::set_flag(Header::Flag flag) {
  load(r1, header(offsetof(Header, flags)), 4);
  compute(Op::bit_or, r1, std::int64_t{flag});
  store(header(offsetof(Header, flags)), r1, 4);
}

void Frame::jump_if_flag(Header::Flag flag, Label to) {
  load(r1, header(offsetof(Header, flags)), 4);
  jump_if(r1, If::any_bits, std::int64_t{flag}, to);
}

void Frame::clear(Address start, std::size_t size) {
  for (std::size_t at = 0; at < size; at += 8) store(start + at, 0);
}

void Frame::copy(Address to, Address from, std::size_t size) {
  for (std::size_t at = 0; at < size; at += 8) {
    load(r1, from + at);
    store(to + at, r1);
  }
}

void Frame::write_owner() {
  call(BPF_FUNC_get_current_uid_gid);
  store(header(offsetof(Header, uid)), r0, 4);
  compute(Op::shr, r0, 32);
  store(header(offsetof(Header, gid)), r0, 4);
  call(BPF_FUNC_get_current_cgroup_id);
  store(header(offsetof(Header, cgroup)), r0);
}

void Frame::look_up(const Map& map, Address key, Label absent) {
  name_map(r1, map.fd());
  point(r2, key);
  call(BPF_FUNC_map_lookup_elem);
  jump_if(r0, If::equal, 0, absent);
}

// Older kernels return an int from these helpers, and leave the register's high half undefined.

void Frame::update(const Map& map, Address key, Address value, int flags) {
  name_map(r1, map.fd());
  point(r2, key);
  point(r3, value);
  move(r4, flags);
  call(BPF_FUNC_map_update_elem);
  extend(r0, 4, true);
}

void Frame::erase(const Map& map, Address key) {
  name_map(r1, map.fd());
  point(r2, key);
  call(BPF_FUNC_map_delete_elem);
  extend(r0, 4, true);
}

void Frame::find_counts(Label absent) {
  call(BPF_FUNC_get_smp_processor_id);
  store(kMapKey, r0, 4);
  look_up(memory_.cpus, kMapKey, absent);
  move(kCpu, r0);
  load(r1, kTag);
  extend(r1, 4, false);
  compute(Op::mul, r1, sizeof(Counts));
  jump_if(r1, If::above, memory_.bins_offset - sizeof(CpuState) - sizeof(Counts), absent);
  point(kCounts, Address{kCpu} + sizeof(CpuState));
  compute(Op::add, kCounts, r1);
}

/// Older kernels have no atomic exchange. So a program adds one to a workspace's claims, and has
/// the workspace if they then are one. Only programs on the same CPU compete.
void Frame::open_record(Label busy) {
  if (memory_.workspace_size == 0) return point(kRecord, kStackRecord);
  const Label claimed = label();
  for (std::size_t index = 0; index < kWorkspaces; ++index) {
    const Address claims = Address{kCpu} + (offsetof(CpuState, claims) + 8 * index);
    move(r2, index);
    move(r1, 1);
    add_atomically(claims, r1);
    load(r1, claims);
    jump_if(r1, If::equal, 1, claimed);
    move(r1, -1);
    add_atomically(claims, r1);
  }
  jump(busy);
  place(claimed);
  store(kWorkspace, r2);
  compute(Op::mul, r2, memory_.workspace_size);
  point(kRecord, Address{kCpu} + memory_.workspaces_offset);
  compute(Op::add, kRecord, r2);
}

void Frame::close_record() {
  if (memory_.workspace_size == 0) return;
  load(r2, kWorkspace);
  compute(Op::shl, r2, 3);
  compute(Op::add, r2, kCpu);
  move(r1, -1);
  add_atomically(Address{r2} + offsetof(CpuState, claims), r1);
}

}  // namespace bpf

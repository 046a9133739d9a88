#include "bpf/place.h"

#include <fmt/core.h>

#include <algorithm>

#include "bpf/features.h"
#include "trace/record/system.h"

namespace bpf {

using probe::Expr;

Place::Place(Frame& frame, const Hook& hook, Kernel& kernel, bool may_wait)
    : frame_(frame),
      hook_(hook),
      kernel_(kernel),
      has_record_(!may_wait),
      words_(
          frame, [this](const Expr& leaf, Label fault) { read_leaf(leaf, fault); },
          may_wait            ? Words::Space::user_paged
          : hook.in_program() ? Words::Space::user
                              : Words::Space::kernel) {}

/// A probe's context is a struct pt_regs.
void Place::read_saved(std::string_view name) {
  frame_.load(r0, {kContext, machine().saved_register_offset(name)});
}

/// A trampoline's context is the arguments and then the result. The verifier knows their types, and
/// would allow no arithmetic on a pointer.
void Place::read_register(std::uint64_t number) {
  if (!is_trampoline()) return read_saved(machine().register_name(number));
  const auto arguments = machine().argument_registers;
  const std::size_t index = hook_.is_return_probe()
                                ? hook_.function.parameters
                                : std::ranges::find(arguments, number) - arguments.begin();
  frame_.load(r0, Address{kContext} + 8 * index);
  forget_type();
}

/// Makes a number of the pointer in r0, by passing it through memory.
void Place::forget_type() {
  const Address plain =
      Address{kCpu} + (offsetof(CpuState, plain) + (hook_.is_return_probe() ? 8 : 0));
  frame_.store(plain, r0);
  frame_.load(r0, plain);
}

void Place::read_argument(std::uint64_t index, Label fault) {
  constexpr std::size_t kSystemCallArguments = 16;  // In the payload, after the call's number.
  if (hook_.mechanism == Hook::Mechanism::raw_tracepoint ||
      hook_.mechanism == Hook::Mechanism::system_call_exit)
    return frame_.load(r0, Address{kContext} + 8 * index);
  if (hook_.mechanism == Hook::Mechanism::tracepoint)
    return frame_.load(r0, frame_.payload(kSystemCallArguments + 8 * index));
  const auto registers = machine().argument_registers;
  if (index < registers.size()) return read_register(registers[index]);
  const std::uint64_t slot = index - registers.size() + machine().entry_stack_depth / 8;
  read_leaf(probe::leaf(Expr::Kind::stack_slot, slot), fault);
}

void Place::read_static(const Expr& address, Label fault) {
  const probe::Target& target = hook_.target();
  if (!target.is_program()) {
    auto symbol = kernel_.address_of(address.text, "");
    if (target.is_module() && !probe::Target::is_kernel_anchor(address.text)) {
      if (const auto own = kernel_.address_of(address.text, target.image().name)) symbol = own;
    }
    if (symbol) return frame_.move_word(r0, *symbol + address.number);
    throw base::Error({.message = fmt::format("the address of {} is hidden", address.text),
                       .hint = "run as root, with kernel.kptr_restrict below 2"});
  }
  const Expr located = *target.locate(address, hook_.site().address, probe::leaf(Expr::Kind::pc));
  if (located.is_constant() || !hook_.is_return_probe()) return words_.evaluate(located, fault);
  // After a return, only the call's entry knows where the function was loaded.
  if (!has_record_) return frame_.jump(fault);
  frame_.load(r0, frame_.payload(kSiteOffset));
  frame_.jump_if(r0, If::equal, 0, fault);
  frame_.move_word(r1, static_cast<std::uint64_t>(split_offset(located).second));
  frame_.compute(Op::add, r0, r1);
}

void Place::read_leaf(const Expr& leaf, Label fault) {
  const Payload& payload = hook_.source->payload;
  switch (leaf.kind) {
    case Expr::Kind::reg:
      return read_register(leaf.number);
    case Expr::Kind::argument:
      return read_argument(leaf.number, fault);
    case Expr::Kind::result:
      return read_register(machine().result_register);
    case Expr::Kind::stack:
      return read_register(machine().stack_pointer);
    case Expr::Kind::stack_slot:
      return words_.evaluate(probe::load(plus(probe::leaf(Expr::Kind::stack), 8 * leaf.number), 8),
                             fault);
    case Expr::Kind::pc:
      return read_saved(machine().program_counter_name());
    case Expr::Kind::status:
      return read_saved(leaf.text);
    case Expr::Kind::address:
      return read_static(leaf, fault);
    case Expr::Kind::at_entry:
      if (!has_record_) return frame_.jump(fault);
      frame_.load(r0, frame_.payload(payload.entry_time));
      frame_.jump_if(r0, If::equal, 0, fault);
      return frame_.load(r0, frame_.payload(payload.entry_registers.at(leaf.number)));
    default:
      return frame_.jump(fault);  // Text is no word.
  }
}

/// Both programs of a trampoline get the same place in its frame.
void Place::read_call(const probe::PlanSite& site, Label fault) {
  if (!is_trampoline()) return words_.evaluate(*site.call, fault);
  frame_.move(r0, kContext);
  forget_type();
}

void Place::read_address() {
  if (is_trampoline())
    return frame_.move_word(r0, *hook_.running_address(kernel_) + hook_.landing_pad());
  if (hook_.mechanism == Hook::Mechanism::system_call_exit) return frame_.move(r0, 0);
  if (hook_.in_program() || hook_.mechanism == Hook::Mechanism::breakpoint)
    return read_saved(machine().program_counter_name());
  if (hook_.mechanism == Hook::Mechanism::many || hook_.mechanism == Hook::Mechanism::sweep) {
    frame_.move(r1, kContext);
    frame_.call(BPF_FUNC_get_func_ip);
    frame_.load(r1, Frame::kTag);
    frame_.compute(Op::shr, r1, 32);
    return frame_.compute(Op::add, r0, r1);
  }
  read_saved(machine().program_counter_name());
  frame_.compute(Op::sub, r0, machine().kprobe_pc_offset);
}

void Place::read_or_zero(const Expr& word) {
  const Label fault = frame_.label();
  const Label done = frame_.label();
  words_.evaluate(word, fault);
  frame_.jump(done);
  frame_.place(fault);
  frame_.move(r0, 0);
  frame_.place(done);
}

/// Of the memory at r3, which the verifier would not let the program read by itself.
void Place::read_context_word(std::size_t offset) {
  frame_.compute(Op::add, r3, offset);
  frame_.point(r1, Frame::kBuffer);
  frame_.move(r2, 8);
  frame_.call(BPF_FUNC_probe_read_kernel);
  frame_.load(r0, Frame::kBuffer);
}

/// Above the context lie the saved frame pointer, the address in the function from which the
/// trampoline was called unless it was jumped to, and the caller's.
void Place::read_trampoline_caller() {
  constexpr int kPrologueSize = 16;
  const std::size_t above_frame = 8 * (hook_.function.parameters + 2);
  const Label found = frame_.label();
  frame_.move(r3, kContext);
  read_context_word(above_frame);
  frame_.move_word(r1, *hook_.running_address(kernel_));
  frame_.move(r2, r0);
  frame_.compute(Op::sub, r2, r1);
  frame_.jump_if(r2, If::above, kPrologueSize, found);
  frame_.move(r3, kContext);
  read_context_word(above_frame + 8);
  frame_.place(found);
}

/// A kernel that still has a function of this name shows a return probe's program that address, in
/// place of the caller's. None that lets uprobes sleep does, which spares most the search.
bool Place::return_lacks_caller() const {
  if (hook_.mechanism != Hook::Mechanism::probe || hook_.in_program()) return false;
  static const bool kIsHidden =
      !has_sleeping_uprobes() && trace::record::kernel_has_function("kretprobe_trampoline");
  return kIsHidden;
}

void Place::keep_caller() {
  if (!hook_.source->tap->is_return || !return_lacks_caller()) return;
  read_or_zero(probe::return_address(machine().machine));
  frame_.store(frame_.payload(kCallerOffset), r0);
}

void Place::write_return() {
  const Address function = frame_.payload(kSiteOffset);
  if (hook_.is_at_exit()) {
    read_address();
    frame_.load(r1, Frame::kTag);
    frame_.compute(Op::shr, r1, 32);
    frame_.compute(Op::sub, r0, r1);
    frame_.store(function, r0);
    frame_.set_flag(Header::kIsAtExit);
    return read_or_zero(probe::return_address(machine().machine));
  }
  if (is_trampoline()) {
    read_address();
    frame_.store(function, r0);
    return read_trampoline_caller();
  }
  // The call's entry has put its own address there, if it was seen.
  const Label is_known = frame_.label();
  frame_.load(r0, function);
  frame_.jump_if(r0, If::not_equal, 0, is_known);
  if (!hook_.in_program() && has_cookies()) {
    frame_.move(r1, kContext);
    frame_.call(BPF_FUNC_get_func_ip);
  } else if (!hook_.in_program()) {
    frame_.move_word(r0, hook_.running_address(kernel_).value_or(0));
  }
  frame_.store(function, r0);
  frame_.place(is_known);
  const Label has_caller = frame_.label();
  if (return_lacks_caller()) {
    frame_.load(r0, frame_.payload(kCallerOffset));
    frame_.jump_if(r0, If::not_equal, 0, has_caller);
  }
  read_saved(machine().program_counter_name());
  frame_.place(has_caller);
}

void Place::write_site() {
  if (hook_.mechanism == Hook::Mechanism::raw_tracepoint) {
    frame_.load(r0, frame_.payload(hook_.source->payload.kept_address));
  } else if (hook_.source->tracepoint) {
    // The context starts with a pointer to the registers of the tracepoint's caller.
    const arch::Architecture& host = arch::running();
    frame_.move(r3, kContext);
    read_context_word(0);
    frame_.move(r3, r0);
    read_context_word(host.saved_register_offset(host.program_counter_name()));
  } else if (hook_.source->tap->is_return) {
    write_return();
    frame_.store(frame_.payload(kCallerOffset), r0);
  } else {
    read_address();
    frame_.store(frame_.payload(kSiteOffset), r0);
    if (!hook_.in_program()) frame_.compute(Op::add, r0, machine().kprobe_pc_offset);
  }
  frame_.store(frame_.header(offsetof(Header, ip)), r0);
}

}  // namespace bpf

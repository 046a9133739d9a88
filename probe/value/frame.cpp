#include "probe/value/frame.h"

#include <algorithm>

#include "arch/architecture.h"
#include "probe/value/location.h"

namespace probe {

Expr Frame::reg(std::uint64_t number) const {
  if (target_.architecture().register_name(number).empty()) refuse_value(in_vector_register());
  return probe::reg(number);
}

Expr Frame::caller_stack() const {
  const arch::Architecture& architecture = target_.architecture();
  if (site_.is_entry) return plus(reg(architecture.stack_pointer), architecture.entry_stack_depth);
  const auto rule = target_.debug_info()->frame_address(site_.address);
  if (!rule) refuse_value({"lies in a frame for which the debuginfo has no unwind information"});
  Frame plain(target_, site_);
  return compute(*rule, plain);
}

const arch::Prologue& Frame::prologue() {
  if (!prologue_) {
    const dwarf::Die& function = site_.scopes.front();
    prologue_ = arch::read_prologue(*target_.code(), function.entry().value_or(0),
                                    target_.debug_info()->lines().body_of(function));
  }
  return *prologue_;
}

Expr Frame::reg_in_body(std::uint64_t number) {
  const arch::Architecture& architecture = target_.architecture();
  if (number != architecture.stack_pointer && number != architecture.frame_pointer)
    return reg(number);
  if (site_.is_entry) {
    const auto known = prologue().frame_registers.find(static_cast<unsigned>(number));
    if (known == prologue().frame_registers.end()) {
      refuse_value({"lies in a frame that is not set up yet",
                    "probe the function's first statement, as in FUNC:1"});
    }
    return plus(caller_stack(), known->second);
  }
  // The epilogue gives the frame pointer back, and from then on the unwind rule does not use it.
  if (number == architecture.frame_pointer && target_.is_program()) {
    const auto rule_at = [&](std::uint64_t address) {
      const auto rule = target_.debug_info()->frame_address(address);
      return rule && rule->size() == 1 ? rule->front().number : ~std::uint64_t{0};
    };
    const std::uint64_t body = target_.debug_info()->lines().body_of(site_.scopes.front());
    if (!is_within_prologue() && rule_at(body) == number && rule_at(site_.address) != number) {
      refuse_value({"is no longer live: the function has left its frame"});
    }
  }
  return reg(number);
}

bool Frame::is_unwritten(const Expr& address) const {
  const auto [base, offset] = split_offset(address);
  return site_.is_entry && base == reg(target_.architecture().stack_pointer) &&
         offset < target_.architecture().entry_stack_depth;
}

std::vector<Piece> Frame::before_prologue(const Expr& address, std::uint64_t size) {
  const std::int64_t start =
      split_offset(address).second - target_.architecture().entry_stack_depth;
  const std::int64_t end = start + static_cast<std::int64_t>(std::min<std::uint64_t>(size, 1024));
  const std::vector<arch::Prologue::Store>& stores = prologue().stores;
  std::vector<Piece> pieces;
  for (std::int64_t at = start; at < end;) {
    const auto store = std::ranges::find_if(stores, [&](const auto& each) {
      return each.offset <= at && at < each.offset + each.size;
    });
    const std::int64_t count = store == stores.end() ? 1 : store->offset + store->size - at;
    Piece piece = missing("is not yet live: the function has still to store it",
                          "probe the function's first statement, as in FUNC:1");
    if (store != stores.end() && store->from_stack) {
      piece = in_memory(plus(caller_stack(), *store->from_stack + at - store->offset));
    } else if (store != stores.end() && store->from_register) {
      const bool is_general = !target_.architecture().register_name(*store->from_register).empty();
      piece =
          is_general ? in_word(reg(*store->from_register)) : missing(in_vector_register().reason);
      piece.first_bit = static_cast<unsigned>(8 * (at - store->offset));
    }
    piece.bit_size = 8 * count;
    pieces.push_back(std::move(piece));
    at += count;
  }
  return pieces;
}

bool Frame::is_within_prologue() const {
  if (site_.is_entry || site_.kind != Site::Kind::address) return false;
  const dwarf::Die& function = site_.scopes.front();
  return elf::Range{function.entry().value_or(0), target_.debug_info()->lines().body_of(function)}
      .contains(site_.address);
}

}  // namespace probe

#include "arch/prologue_state.h"

#include <algorithm>

namespace arch {

PrologueState::PrologueState(const Disassembler& disassembler) : disassembler_(disassembler) {
  const Architecture& architecture = disassembler.architecture();
  registers_[architecture.stack_pointer] = {Content::Kind::stack_address,
                                            -architecture.entry_stack_depth};
}

unsigned PrologueState::size_of(unsigned id) const {
  return disassembler_.to_register(id).value_or(Register{}).size;
}

PrologueState::Content PrologueState::get(unsigned id) const {
  const std::optional<Register> named = disassembler_.to_register(id);
  if (!named || named->shift != 0) return {};
  const auto changed = registers_.find(named->number);
  if (changed == registers_.end())
    return {Content::Kind::entry_register, named->number, named->size};
  Content content = changed->second;
  content.size = std::min(content.size, named->size);
  return content;
}

void PrologueState::set(unsigned id, const Content& content) {
  if (const std::optional<Register> named = disassembler_.to_register(id))
    registers_[named->number] = named->shift == 0 ? content : Content{};
}

PrologueState::Content PrologueState::displaced(unsigned id, std::int64_t by) const {
  const Content base = get(id);
  if (base.kind != Content::Kind::stack_address || base.size < 8) return {};
  return {base.kind, base.where + by};
}

PrologueState::Content PrologueState::load(const Content& address, unsigned size) const {
  if (address.kind != Content::Kind::stack_address) return {};
  const auto overlaps = [&](const Prologue::Store& store) {
    return store.offset < address.where + size && address.where < store.offset + store.size;
  };
  const auto last = std::find_if(stores_.rbegin(), stores_.rend(), overlaps);
  if (last == stores_.rend()) {
    const bool is_callers = address.where >= 0;
    return is_callers ? Content{Content::Kind::caller_stack, address.where, size} : Content{};
  }
  if (last->offset != address.where) return {};
  size = std::min(size, last->size);
  if (last->from_register) return {Content::Kind::entry_register, *last->from_register, size};
  if (last->from_stack) return {Content::Kind::caller_stack, *last->from_stack, size};
  return {};
}

void PrologueState::store(const Content& address, unsigned size, const Content& content) {
  if (address.kind != Content::Kind::stack_address) return;
  Prologue::Store known{.offset = address.where, .size = std::min(size, content.size)};
  if (content.kind == Content::Kind::entry_register) known.from_register = content.where;
  if (content.kind == Content::Kind::caller_stack) known.from_stack = content.where;
  stores_.push_back(known);
  if (known.size < size)
    stores_.push_back({.offset = known.offset + known.size, .size = size - known.size});
}

void PrologueState::clobber() {
  for (const unsigned number : disassembler_.access().written) registers_[number] = {};
}

std::map<unsigned, std::int64_t> PrologueState::stack_addresses() const {
  std::map<unsigned, std::int64_t> result;
  for (const auto& [number, content] : registers_) {
    if (content.kind == Content::Kind::stack_address) result[number] = content.where;
  }
  return result;
}

}  // namespace arch

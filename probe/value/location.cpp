#include "probe/value/location.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace probe {
namespace {

using dwarf::Operation;
using Operations = std::span<const Operation>;

constexpr unsigned kMaxSteps = 2000;
constexpr std::size_t kMaxWeight = 200;
constexpr unsigned kMaxIndirection = 4;

Absence too_complex() {
  return {"is computed in a way that a probe cannot follow", ""};
}

/// An entry of the stack. Its word is always extended from its size to 64 bits.
struct Slot {
  Expr word;
  unsigned size = 8;
  std::optional<bool> is_signed;  // Nothing for DWARF's generic type.
};

Slot typed(Expr word, const dwarf::Die& type) {
  if (!type) return {std::move(word)};
  const std::uint64_t size = type.number(DW_AT_byte_size).value_or(0);
  const std::uint64_t encoding = type.number(DW_AT_encoding).value_or(0);
  const bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  const bool is_unsigned =
      encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char || encoding == DW_ATE_boolean;
  if (size == 0 || size > 8 || (!is_signed && !is_unsigned)) refuse_value(too_complex());
  const auto bytes = static_cast<unsigned>(size);
  return {extend(std::move(word), 8 * bytes, is_signed), bytes, is_signed};
}

std::uint64_t from_bytes(std::string_view bytes) {
  std::uint64_t word = 0;
  std::copy_n(bytes.data(), std::min<std::size_t>(bytes.size(), 8), reinterpret_cast<char*>(&word));
  return word;
}

std::optional<std::uint64_t> register_of(Operations operations) {
  if (operations.size() != 1) return std::nullopt;
  const Operation& only = operations[0];
  if (only.code >= DW_OP_reg0 && only.code <= DW_OP_reg31) return only.code - DW_OP_reg0;
  return only.code == DW_OP_regx ? std::optional(only.number) : std::nullopt;
}

Expr is_less(const Slot& left, const Slot& right) {
  if (left.size < 8 || left.is_signed.value_or(true))
    return binary(Operator::lt, left.word, right.word);
  const Expr top = constant(std::uint64_t{1} << 63);
  return binary(Operator::lt, binary(Operator::bit_xor, left.word, top),
                binary(Operator::bit_xor, right.word, top));
}

Expr negate(Expr truth) {
  return binary(Operator::eq, std::move(truth), constant(0));
}

/// Nothing if `code` is not an operation on two entries.
std::optional<Slot> combine(unsigned code, const Slot& left, const Slot& right) {
  const auto result = [&](Expr word) {
    return Slot{extend(std::move(word), 8 * left.size, left.is_signed.value_or(false)), left.size,
                left.is_signed};
  };
  const auto plain = [&](Operator op) { return result(binary(op, left.word, right.word)); };
  switch (code) {
    case DW_OP_plus:
      return plain(Operator::add);
    case DW_OP_minus:
      return plain(Operator::sub);
    case DW_OP_mul:
      return plain(Operator::mul);
    case DW_OP_div:
      return plain(left.is_signed.value_or(true) ? Operator::sdiv : Operator::udiv);
    case DW_OP_mod:
      if (!left.is_signed.value_or(false)) return plain(Operator::umod);
      return result(
          binary(Operator::sub, left.word,
                 binary(Operator::mul, binary(Operator::sdiv, left.word, right.word), right.word)));
    case DW_OP_and:
      return plain(Operator::bit_and);
    case DW_OP_or:
      return plain(Operator::bit_or);
    case DW_OP_xor:
      return plain(Operator::bit_xor);
    case DW_OP_shl:
      return plain(Operator::shl);
    case DW_OP_shr:
      return result(binary(Operator::shr, extend(left.word, 8 * left.size, false), right.word));
    case DW_OP_shra:
      return result(binary(Operator::sar, extend(left.word, 8 * left.size, true), right.word));
    case DW_OP_eq:
      return Slot{binary(Operator::eq, left.word, right.word)};
    case DW_OP_ne:
      return Slot{negate(binary(Operator::eq, left.word, right.word))};
    case DW_OP_lt:
      return Slot{is_less(left, right)};
    case DW_OP_gt:
      return Slot{is_less(right, left)};
    case DW_OP_le:
      return Slot{negate(is_less(right, left))};
    case DW_OP_ge:
      return Slot{negate(is_less(left, right))};
    default:
      return std::nullopt;
  }
}

class Machine {
 public:
  /// `is_for_body` says that the expression describes the function's body, whatever the site.
  Machine(Frame& frame, bool is_for_body, unsigned depth)
      : frame_(frame), is_for_body_(is_for_body), depth_(depth) {
    if (depth > kMaxIndirection) refuse_value(too_complex());
  }

  std::vector<Piece> pieces(Operations operations, std::uint64_t size, bool is_parameter);
  Expr run(Operations operations, std::size_t from = 0, std::vector<Slot> stack = {});

 private:
  std::vector<Piece> one_piece(Operations operations, std::uint64_t size, bool is_parameter);
  std::optional<Slot> push(const Operation& operation);
  Slot entry_value(const Operation& operation);
  Expr frame_base();
  Expr read(const Expr& address, std::uint64_t size);
  void transform(const Operation& operation, std::vector<Slot>& stack);

  Expr reg(std::uint64_t number) {
    return is_for_body_ ? frame_.reg_in_body(number) : frame_.reg(number);
  }

  Frame& frame_;
  bool is_for_body_;
  unsigned depth_;
  unsigned steps_ = 0;
};

std::optional<std::vector<Piece>> locate_at_depth(const dwarf::Die& variable, Frame& frame,
                                                  unsigned depth);

Expr Machine::frame_base() {
  const Site& site = frame_.site();
  const auto base = site.scopes.empty()
                        ? std::nullopt
                        : location_at(site.scopes.front(), DW_AT_frame_base, site.described_at);
  if (!base) refuse_value({"lies in a frame that the debuginfo does not describe"});
  if (const auto number = register_of(base->expression)) {
    return base->is_from_list ? frame_.reg(*number) : frame_.reg_in_body(*number);
  }
  return Machine(frame_, !base->is_from_list, depth_ + 1).run(base->expression);
}

Expr Machine::read(const Expr& address, std::uint64_t size) {
  if (size == 0 || size > 8) refuse_value(too_complex());
  const auto bytes = static_cast<unsigned>(size);
  if (!frame_.is_unwritten(address)) return load(address, bytes);
  const std::vector<Piece> pieces = frame_.before_prologue(address, size);
  for (const Piece& piece : pieces) {
    if (piece.kind == Piece::Kind::missing) refuse_value(piece.explain());
  }
  return bits(Object{.pieces = pieces}.read(bytes), 0, 8 * bytes);
}

Slot Machine::entry_value(const Operation& operation) {
  const Operations inner = operation.nested;
  const bool is_typed = inner.size() == 1 && (inner[0].code == DW_OP_regval_type ||
                                              inner[0].code == DW_OP_GNU_regval_type);
  const auto number = is_typed ? inner[0].number : register_of(inner);
  if (frame_.site().is_entry && !number) return {Machine(frame_, false, depth_ + 1).run(inner)};
  if (!number) refuse_value({"is known only by what memory held when the function was entered"});
  Expr word = frame_.reg(*number);
  if (!frame_.site().is_entry) word.kind = Expr::Kind::at_entry;
  return typed(word, is_typed ? inner[0].die : dwarf::Die());
}

/// Nothing unless the operation only adds an entry.
std::optional<Slot> Machine::push(const Operation& operation) {
  const unsigned code = operation.code;
  if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return Slot{constant(code - DW_OP_lit0)};
  if (code >= DW_OP_const1u && code <= DW_OP_consts) return Slot{constant(operation.number)};
  if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
    return Slot{plus(reg(code - DW_OP_breg0), operation.number)};
  switch (code) {
    case DW_OP_bregx:
      return Slot{plus(reg(operation.number), operation.number2)};
    case DW_OP_fbreg:
      return Slot{plus(frame_base(), operation.number)};
    case DW_OP_call_frame_cfa:
      return Slot{frame_.caller_stack()};
    case DW_OP_addr: {
      const Piece storage = frame_.target().storage_at(operation.number);
      if (storage.kind == Piece::Kind::missing) refuse_value(storage.explain());
      return Slot{storage.expr};
    }
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
      return typed(frame_.reg(operation.number), operation.die);
    case DW_OP_const_type:
    case DW_OP_GNU_const_type:
      return typed(constant(from_bytes(operation.bytes)), operation.die);
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
      return entry_value(operation);
    case DW_OP_GNU_parameter_ref:
      refuse_value({"is not passed to this clone of the function: only its callers know it",
                    "probe the caller"});
    default:
      return std::nullopt;
  }
}

void Machine::transform(const Operation& operation, std::vector<Slot>& stack) {
  const auto from_top = [&](std::uint64_t depth) -> Slot& {
    if (depth >= stack.size()) refuse_value(too_complex());
    return stack[stack.size() - 1 - depth];
  };
  Slot& top = from_top(0);
  switch (operation.code) {
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
      stack.push_back(from_top(operation.code == DW_OP_pick   ? operation.number
                               : operation.code == DW_OP_over ? 1
                                                              : 0));
      break;
    case DW_OP_drop:
      stack.pop_back();
      break;
    case DW_OP_swap:
      std::swap(top, from_top(1));
      break;
    case DW_OP_rot:
      std::swap(top, from_top(1));
      std::swap(from_top(1), from_top(2));
      break;
    case DW_OP_deref:
    case DW_OP_deref_size:
      top = {read(top.word, operation.code == DW_OP_deref ? 8 : operation.number)};
      break;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
      top = typed(read(top.word, operation.number), operation.die);
      break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
      top = typed(top.word, operation.number == 0 ? dwarf::Die() : operation.die);
      break;
    case DW_OP_plus_uconst:
      top = *combine(DW_OP_plus, top, {constant(operation.number)});
      break;
    case DW_OP_not:
      top = *combine(DW_OP_xor, top, {constant(~std::uint64_t{0})});
      break;
    case DW_OP_neg:
    case DW_OP_abs: {
      const Expr opposite = combine(DW_OP_minus, {constant(0), top.size, top.is_signed}, top)->word;
      top.word = operation.code == DW_OP_neg
                     ? opposite
                     : select(is_less(top, {constant(0)}), opposite, top.word);
      break;
    }
    default: {
      const auto result =
          stack.size() < 2 ? std::nullopt : combine(operation.code, from_top(1), top);
      if (!result)
        refuse_value(
            {fmt::format("is described by a DWARF operation ({:#x}) that a probe cannot follow",
                         operation.code)});
      stack.pop_back();
      stack.back() = *result;
    }
  }
}

Expr Machine::run(Operations operations, std::size_t from, std::vector<Slot> stack) {
  for (std::size_t at = from; at < operations.size(); ++at) {
    const Operation& operation = operations[at];
    if (++steps_ > kMaxSteps || (!stack.empty() && stack.back().word.weight() > kMaxWeight))
      refuse_value(too_complex());
    if (operation.code == DW_OP_skip || operation.code == DW_OP_bra) {
      const std::uint64_t offset = operation.offset + 3 + operation.number;
      const auto target = static_cast<std::size_t>(
          std::ranges::lower_bound(operations, offset, {}, &Operation::offset) -
          operations.begin());
      if (target <= at || (operation.code == DW_OP_bra && stack.empty()))
        refuse_value(too_complex());
      if (operation.code == DW_OP_skip) return run(operations, target, std::move(stack));
      const Expr condition = stack.back().word;
      stack.pop_back();
      Expr taken = run(operations, target, stack);
      return select(condition, std::move(taken), run(operations, at + 1, stack));
    }
    if (operation.code == DW_OP_nop || operation.code == DW_OP_stack_value) continue;
    if (auto slot = push(operation)) {
      stack.push_back(std::move(*slot));
    } else {
      transform(operation, stack);
    }
  }
  if (stack.empty()) refuse_value(too_complex());
  return stack.back().word;
}

std::vector<Piece> Machine::one_piece(Operations operations, std::uint64_t size,
                                      bool is_parameter) {
  if (operations.empty()) return {missing("is optimized out here")};
  if (const auto number = register_of(operations)) return {in_word(frame_.reg(*number))};
  const Operation& last = operations.back();
  if (last.code == DW_OP_form_tls_address || last.code == DW_OP_GNU_push_tls_address) {
    refuse_value({"is thread-local, and a probe cannot read the thread's base register",
                  "probe a place where a variable points to it"});
  }
  if (last.code == DW_OP_implicit_value) {
    std::vector<Piece> words;
    for (std::size_t at = 0; at < last.bytes.size(); at += 8) {
      words.push_back(in_word(constant(from_bytes(last.bytes.substr(at)))));
      words.back().bit_size = 64;
    }
    return words;
  }
  if (last.code == DW_OP_implicit_pointer || last.code == DW_OP_GNU_implicit_pointer) {
    auto pieces = locate_at_depth(last.die, frame_, depth_ + 1);
    if (!pieces) refuse_value({"is optimized out here"});
    const Object referent{.pieces = std::move(*pieces), .bit_offset = 8 * last.number2};
    return {{.kind = Piece::Kind::reference, .referent = std::make_shared<Object>(referent)}};
  }
  const Expr word = run(operations);
  if (last.code == DW_OP_stack_value) return {in_word(word)};
  if (word.kind == Expr::Kind::address) return {in_memory(word)};
  if (is_for_body_ && frame_.is_within_prologue()) {
    refuse_value({"is not yet live: the function is still setting up its frame",
                  "probe the function by its name, or a line"});
  }
  if (!frame_.is_unwritten(word)) return {in_memory(word)};
  if (!is_parameter)
    refuse_value({"is not yet live at the function's entry",
                  "probe a later line, which 'kprobe lines' shows"});
  return frame_.before_prologue(word, size);
}

std::vector<Piece> Machine::pieces(Operations operations, std::uint64_t size, bool is_parameter) {
  const auto is_end = [](const Operation& each) {
    return each.code == DW_OP_piece || each.code == DW_OP_bit_piece;
  };
  std::vector<Piece> all;
  for (auto start = operations.begin(); start != operations.end();) {
    const auto end = std::find_if(start, operations.end(), is_end);
    const bool is_whole = end == operations.end();
    std::uint64_t left = is_whole                   ? Piece::kAll
                         : end->code == DW_OP_piece ? 8 * end->number
                                                    : end->number;
    std::vector<Piece> parts;
    try {
      parts = one_piece({start, end}, is_whole ? size : (left + 7) / 8, is_parameter);
    } catch (const base::Error& error) {
      parts = {missing(error)};
    }
    if (!is_whole && end->code == DW_OP_bit_piece && end->number2 != 0) {
      if (parts.size() != 1 || parts[0].kind != Piece::Kind::word || end->number2 > 63)
        parts = {missing(too_complex().reason)};
      parts[0].first_bit = static_cast<unsigned>(end->number2 % 64);
    }
    parts.push_back(missing("is optimized out here"));
    for (Piece& part : parts) {
      part.bit_size = std::min(part.bit_size, left);
      left -= part.bit_size;
      if (part.bit_size != 0) all.push_back(std::move(part));
    }
    start = is_whole ? end : end + 1;
  }
  return all;
}

/// At the start of a function, a variable is shown as the first instruction will see it if it has
/// no value before.
std::optional<dwarf::Location> find_location(const dwarf::Die& variable, const Frame& frame) {
  constexpr unsigned kMostViews = 32;
  const Site& site = frame.site();
  if (site.kind != Site::Kind::start || !has_location_list(variable))
    return location_at(variable, DW_AT_location, site.described_at);
  const Target& target = frame.target();
  const unsigned hook = site.is_entry && !target.is_program()
                            ? arch::tracing_hook_size(*target.code(), site.address)
                            : 0;
  for (dwarf::ProgramPoint point :
       {site.described_at,
        hook == 0 ? site.described_at : dwarf::ProgramPoint{site.address + hook, 0}}) {
    for (unsigned later = 0; later < kMostViews; ++later) {
      if (auto location = location_at(variable, DW_AT_location,
                                      {point.address, point.view.value_or(0) + later}))
        return location;
    }
    if (auto location = location_at(variable, DW_AT_location, {point.address, std::nullopt}))
      return location;
  }
  return std::nullopt;
}

/// clang describes an argument on the stack only from the end of the prologue on. It has been in
/// the same place since the call.
std::optional<std::vector<Piece>> passed_on_stack(const dwarf::Die& parameter, const Frame& frame,
                                                  unsigned depth) {
  Site body = frame.site();
  body.kind = Site::Kind::line;
  body.is_entry = false;
  body.address = frame.target().debug_info()->lines().body_of(body.scopes.front());
  body.described_at = {body.address, std::nullopt};
  Frame later(frame.target(), body);
  auto pieces = locate_at_depth(parameter, later, depth);
  if (!pieces || !frame.target().debug_info()->frame_address(body.address)) return std::nullopt;
  const auto [stack, top] = split_offset(later.caller_stack());
  for (Piece& piece : *pieces) {
    const auto [base, offset] = split_offset(piece.expr);
    if (piece.kind != Piece::Kind::memory || base != stack || offset < top) return std::nullopt;
    piece.expr = plus(frame.caller_stack(), offset - top);
  }
  return pieces;
}

std::optional<std::vector<Piece>> locate_at_depth(const dwarf::Die& variable, Frame& frame,
                                                  unsigned depth) {
  const bool is_parameter = variable.tag() == DW_TAG_formal_parameter;
  const auto location = find_location(variable, frame);
  if (!location && is_parameter && frame.site().is_entry && frame.site().scopes.size() == 1) {
    return passed_on_stack(variable, frame, depth);
  }
  if (!location) return std::nullopt;
  const std::uint64_t size = size_of(frame.target().debug_info()->type_of(variable));
  return Machine(frame, !location->is_from_list, depth)
      .pieces(location->expression, size, is_parameter);
}

}  // namespace

Absence in_vector_register() {
  return {"is in a vector register, which a probe cannot read", ""};
}

std::optional<std::vector<Piece>> locate(const dwarf::Die& variable, Frame& frame) {
  return locate_at_depth(variable, frame, 0);
}

Expr compute(const dwarf::Expression& expression, Frame& frame) {
  return Machine(frame, false, 0).run(expression);
}

}  // namespace probe

#include "probe/value/object.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "probe/spec/spec.h"

namespace probe {
namespace {

struct Place {
  const Piece* piece = nullptr;  // Null past the last.
  std::uint64_t bit = 0;         // Within it.
};

Place locate(const Object& object, std::uint64_t bit) {
  // Memory reaches both ways, for negative indexes and container_of.
  if (object.pieces.size() == 1 && object.pieces[0].bit_size == Piece::kAll)
    return {object.pieces.data(), bit};
  for (const Piece& piece : object.pieces) {
    if (bit < piece.bit_size) return {&piece, bit};
    bit -= piece.bit_size;
  }
  return {};
}

[[noreturn]] void refuse(const Object& object, const Piece* piece) {
  const bool has_reason = piece != nullptr && piece->kind == Piece::Kind::missing;
  if (piece != nullptr && piece->kind == Piece::Kind::reference) {
    fail(object.span, fmt::format("the pointer '{}' was optimized away here", object.name),
         "what it points to can still be fetched, with * or ->");
  }
  const Absence absence = has_reason ? piece->explain() : Absence{"is optimized out here", ""};
  fail(object.span, fmt::format("'{}' {}", object.name, absence.reason), absence.hint);
}

std::uint64_t to_bytes(std::uint64_t bits) {
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> 3);
}

/// `count` bits that lie in one piece. `unit` is the size of the load that C would use.
Expr read_run(const Object& object, const Place& place, unsigned count, unsigned unit) {
  const Piece& piece = *place.piece;
  if (piece.kind == Piece::Kind::word && place.bit + piece.first_bit + count <= 64) {
    return bits(piece.expr, static_cast<unsigned>(place.bit) + piece.first_bit, count);
  }
  if (piece.kind != Piece::Kind::memory) refuse(object, &piece);
  auto first = static_cast<unsigned>(place.bit % (std::uint64_t{8} * unit));
  if (object.bit_size == 0 || first + count > 8 * unit) {
    first = place.bit % 8;
    unit = std::bit_ceil((first + count + 7) / 8);
  }
  const Expr start = plus(piece.expr, to_bytes(place.bit - first));
  if (unit <= 8) return bits(load(start, unit, object.is_user), first, count);
  const Expr high = bits(load(plus(start, 8), 1, object.is_user), 0, first + count - 64);
  return binary(Operator::bit_or, bits(load(start, 8, object.is_user), first, 64 - first),
                binary(Operator::shl, high, constant(64 - first)));
}

}  // namespace

Piece in_memory(Expr address) {
  return {.kind = Piece::Kind::memory, .expr = std::move(address)};
}

Piece in_word(Expr word) {
  return {.kind = Piece::Kind::word, .expr = std::move(word)};
}

Piece missing(std::string reason, std::string hint) {
  return {.explain = [absence = Absence{std::move(reason), std::move(hint)}] { return absence; }};
}

Piece missing(const base::Error& refusal) {
  return missing(refusal.diagnostic().message, refusal.diagnostic().hint);
}

void refuse_value(Absence absence) {
  throw base::Error({.message = std::move(absence.reason), .hint = std::move(absence.hint)});
}

Object Object::part(dwarf::TypePtr part_type, std::uint64_t at_bit, unsigned bits) const {
  Object made = *this;
  made.type = std::move(part_type);
  made.bit_offset += at_bit;
  made.bit_size = bits;
  made.member_name.clear();
  return made;
}

Expr Object::read(unsigned size) const {
  const unsigned total = bit_size != 0 ? std::min(bit_size, 64U) : 8 * size;
  const auto unit =
      bit_size != 0 ? static_cast<unsigned>(std::clamp<std::uint64_t>(size_of(type), 1, 8)) : size;
  Expr word;
  for (unsigned done = 0; done < total;) {
    const Place place = locate(*this, bit_offset + done);
    if (place.piece == nullptr) refuse(*this, nullptr);
    const std::uint64_t left =
        place.piece->bit_size == Piece::kAll ? total : place.piece->bit_size - place.bit;
    const auto count = static_cast<unsigned>(std::min<std::uint64_t>(total - done, left));
    const Expr run = read_run(*this, place, count, unit);
    word = done == 0 ? run
                     : binary(Operator::bit_or, word, binary(Operator::shl, run, constant(done)));
    done += count;
  }
  return bit_size != 0 && underlying(type)->is_signed ? extend(word, total, true) : word;
}

bool Object::is_in_memory() const {
  const Place place = locate(*this, bit_offset);
  return bit_size == 0 && place.piece != nullptr && place.piece->kind == Piece::Kind::memory &&
         (place.piece->bit_size == Piece::kAll || !type ||
          place.bit + 8 * size_of(type) <= place.piece->bit_size);
}

Expr Object::address() const {
  if (bit_size != 0) fail(span, fmt::format("the bit field '{}' has no address", name));
  const Place place = locate(*this, bit_offset);
  if (is_in_memory()) return plus(place.piece->expr, to_bytes(place.bit));
  if (place.piece == nullptr || place.piece->kind == Piece::Kind::missing)
    refuse(*this, place.piece);
  fail(span, fmt::format("'{}' is not in memory here, so it has no address", name),
       "its members or elements can be fetched one by one");
}

Object Object::target(dwarf::TypePtr target_type) const {
  const Place place = locate(*this, bit_offset);
  Object made = *this;
  if (place.piece != nullptr && place.piece->kind == Piece::Kind::reference && place.bit == 0) {
    made.pieces = place.piece->referent->pieces;
    made.bit_offset = place.piece->referent->bit_offset;
  } else {
    made.pieces = {in_memory(read(8))};
    made.bit_offset = 0;
  }
  made.type = std::move(target_type);
  made.bit_size = 0;
  made.member_name.clear();
  return made;
}

Object value_of(dwarf::TypePtr type, Expr word) {
  return {.type = std::move(type), .pieces = {in_word(std::move(word))}};
}

}  // namespace probe

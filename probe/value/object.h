#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "dwarf/type.h"
#include "probe/value/expr.h"

namespace probe {

/// Why a value cannot be fetched.
struct Absence {
  std::string reason;  // Completes "'x' ...".
  std::string hint;
};

/// Throws a base::Error whose message is the reason alone, for code that does not know the value's
/// name. Whoever catches it keeps it with missing(), until that value is asked for.
[[noreturn]] void refuse_value(Absence absence);

struct Object;

/// A run of an object's bits that lie in one place.
struct Piece {
  static constexpr std::uint64_t kAll = ~std::uint64_t{0} >> 1;

  enum class Kind : std::uint8_t {
    memory,     // From the address `expr` on.
    word,       // In `expr`, from its bit `first_bit` up.
    reference,  // A pointer that was optimized away, though its `referent` was not.
    missing,
  };

  Kind kind = Kind::missing;
  Expr expr;
  std::uint64_t bit_size = kAll;
  unsigned first_bit = 0;
  std::function<Absence()> explain;  // Called only if the user must be told, as it may be slow.
  bool is_dead = false;     // It is missing only at this site, and `explain` looks for others.
  bool is_per_cpu = false;  // It is missing until a CPU's base is added to the address `expr`.
  std::shared_ptr<const Object> referent;
};

[[nodiscard]] Piece in_memory(Expr address);
[[nodiscard]] Piece in_word(Expr word);
[[nodiscard]] Piece missing(std::string reason, std::string hint = {});
[[nodiscard]] Piece missing(const base::Error& refusal);

/// Something with a type and a place, as it will be when the probe fires.
struct Object {
  dwarf::TypePtr type;  // Null for the kernel's raw forms.
  std::vector<Piece> pieces;
  std::uint64_t bit_offset = 0;  // Where it starts within the pieces.
  unsigned bit_size = 0;         // Only of a bit field.
  bool is_user = false;          // Its memory is a program's, and the probe the kernel's.
  base::Span span;               // What the user wrote for it.
  std::string name;              // What messages call it.
  bool is_out_of_scope = false;  // It is static in another file, so the user may mean another.
  std::string member_name;       // Of a member, with its struct's: "file.f_flags".

  /// A member or an element.
  [[nodiscard]] Object part(dwarf::TypePtr part_type, std::uint64_t at_bit,
                            unsigned bits = 0) const;

  /// A word whose low `size` bytes are the object's first. A bit field is extended by its sign.
  /// Throws if they are missing, like the next two.
  [[nodiscard]] Expr read(unsigned size) const;
  [[nodiscard]] Expr address() const;
  /// What this pointer points to.
  [[nodiscard]] Object target(dwarf::TypePtr target_type) const;

  [[nodiscard]] bool is_in_memory() const;
};

/// An object that is computed, and so lies nowhere.
[[nodiscard]] Object value_of(dwarf::TypePtr type, Expr word);

}  // namespace probe

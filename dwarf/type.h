#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Types, whether DWARF or BTF describes them. They live no longer than their TypeSource.
namespace dwarf {

class Type;
using TypePtr = std::shared_ptr<const Type>;

struct Member {
  std::string name;  // Empty for an anonymous struct or union, and for a base class.
  TypePtr type;
  std::uint64_t bit_offset = 0;
  unsigned bit_size = 0;  // Only of a bit field.
};

struct Enumerator {
  std::string name;
  std::int64_t number = 0;
};

class Type {
 public:
  enum class Kind : std::uint8_t {
    nothing,  // void
    integer,
    boolean,
    floating,
    enumeration,
    pointer,
    reference,
    array,
    structure,
    union_,
    function,
    alias,      // A typedef.
    qualified,  // Its name is "const" or the like.
    other,
  };

  Kind kind = Kind::nothing;
  std::string name;
  std::uint64_t size = 0;  // Its own, which an array or an alias lacks: see size_of().
  bool is_signed = false;
  bool is_complete = true;              // False if only its name is known here.
  std::optional<std::uint64_t> length;  // Of an array.

  Type() = default;
  Type(const Type&) = delete;
  Type& operator=(const Type&) = delete;
  virtual ~Type() = default;

  /// What it points to, holds, stands for or returns. Never null.
  [[nodiscard]] virtual TypePtr target() const;
  /// A function's are its parameters.
  [[nodiscard]] virtual std::vector<Member> members() const { return {}; }
  [[nodiscard]] virtual std::vector<Enumerator> enumerators() const { return {}; }

  [[nodiscard]] bool is_record() const { return kind == Kind::structure || kind == Kind::union_; }
  /// Whether it is a whole number to the machine.
  [[nodiscard]] bool is_scalar() const {
    return kind == Kind::integer || kind == Kind::boolean || kind == Kind::enumeration ||
           kind == Kind::pointer || kind == Kind::reference;
  }
};

/// Finds types by name.
class TypeSource {
 public:
  virtual ~TypeSource() = default;

  /// The definitions of structs, unions, enums, typedefs and base types of this name. The same
  /// type may come more than once.
  [[nodiscard]] virtual std::vector<TypePtr> find_types(std::string_view name) = 0;
  /// The enum that has this enumerator, or null.
  [[nodiscard]] virtual TypePtr find_enum_with(std::string_view enumerator) = 0;
  [[nodiscard]] virtual std::vector<std::string_view> type_names() = 0;
  [[nodiscard]] virtual std::vector<std::string_view> enumerator_names() = 0;
};

[[nodiscard]] TypePtr void_type();
[[nodiscard]] TypePtr integer_type(std::string name, unsigned size, bool is_signed);
[[nodiscard]] TypePtr pointer_to(TypePtr target);

/// The type behind all typedefs and qualifiers.
[[nodiscard]] TypePtr underlying(TypePtr type);
[[nodiscard]] std::uint64_t size_of(const TypePtr& type);
/// Whether it is one of the kernel's __be16, __be32 and __be64, or a typedef of one.
[[nodiscard]] bool is_big_endian(TypePtr type);

/// Whether it is a struct or union around one number, like atomic_t and kuid_t.
[[nodiscard]] bool is_wrapper(TypePtr type);

/// As C declares `variable`: "const char *name".
[[nodiscard]] std::string spell(const TypePtr& type, std::string variable = {});

/// The members that a struct or union can name: those of anonymous members and base classes take
/// their place, with offsets from the start of `record`. Its own hide inherited ones.
[[nodiscard]] std::vector<Member> visible_members(const TypePtr& record);

}  // namespace dwarf

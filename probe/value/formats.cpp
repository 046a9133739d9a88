#include "probe/value/formats.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/suggest.h"
#include "base/text.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using schema::Display;
using Kind = dwarf::Type::Kind;

constexpr std::size_t kMaxEnumerators = 4096;

/// An integer type as a spec writes it: 'u', 's' or 'x', and its size.
struct Integer {
  char style = 'x';
  unsigned size = 8;

  [[nodiscard]] Shape shape() const {
    Shape made{.size = size};
    if (style == 'u') made.style = Shape::Style::unsigned_decimal;
    if (style == 's') made.style = Shape::Style::signed_decimal;
    return made;
  }
};

/// A size of 0 stands for "u", "s" and "x".
/// Only its name tells a char array of any bytes from a string, which would end at their first NUL.
std::optional<std::uint64_t> length_if_binary(std::string_view path,
                                              std::optional<std::uint64_t> length) {
  constexpr std::uint64_t kSocketData =
      14;  // Of a struct sockaddr; some kernels declare no length.
  constexpr std::uint64_t kMacAddress = 6;
  constexpr std::uint64_t kUuid = 16;
  const std::string_view name = path.substr(path.find_last_of(".>") + 1);
  if (name == "sa_data") return kSocketData;
  if (length.value_or(0) <= 1 || length > kMaxArrayLength) return std::nullopt;
  const std::vector<std::string_view> words = base::split(name, '_');
  const auto has_any = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted) != words.end();
  };
  const bool is_binary =
      has_any({"blob", "bytes", "cb", "data", "pad", "padding", "payload", "raw", "reserved"}) ||
      (length == kMacAddress && has_any({"addr", "hwaddr", "mac"})) ||
      (length == kUuid && has_any({"guid", "uuid"}));
  return is_binary ? length : std::nullopt;
}

std::optional<Integer> parse_integer_type(std::string_view name) {
  if (name.empty() || std::string_view("usx").find(name[0]) == std::string_view::npos)
    return std::nullopt;
  const auto width = name.size() == 1 ? 0 : base::parse_integer<unsigned>(name.substr(1));
  if (!width || (name.size() > 1 && *width != 8 && *width != 16 && *width != 32 && *width != 64))
    return std::nullopt;
  return Integer{name[0], *width / 8};
}

class OutputMaker {
 public:
  OutputMaker(const Object& object, const Format& format, Evaluator& evaluator)
      : object_(object),
        format_(format),
        evaluator_(evaluator),
        target_(evaluator.variables().frame().target()) {
    // An atomic_t or a kuid_t is the number in it.
    while (object_.type && is_wrapper(underlying(object_.type)))
      object_.type = underlying(object_.type)->members()[0].type;
    if (object_.type) type_ = underlying(object_.type);
    if (type_ && type_->kind == Kind::enumeration)
      type_ = evaluator.types().complete(type_, object.span);
  }

  Output make();

 private:
  [[noreturn]] void refuse(std::string_view problem, std::string hint = {}) const {
    fail(object_.span, fmt::format("'{}' {}", object_.name, problem), std::move(hint));
  }
  [[nodiscard]] Integer natural(const TypePtr& type) const;
  [[nodiscard]] Expr start() const;
  void by_type();
  void integer(Integer wanted);
  void bit_field();
  void string();
  void array(Shape element, std::uint64_t length);
  void array_as_written(const std::optional<Integer>& element);
  void number(const Integer& type, const Expr& word);
  void decoded();
  void name_numbers(const TypePtr& enumeration);

  Object object_;
  const Format& format_;
  Evaluator& evaluator_;
  Target& target_;
  TypePtr type_;
  Output output_;
};

Integer OutputMaker::natural(const TypePtr& type) const {
  if (!type) return {};
  if (type->is_record()) {
    refuse(fmt::format("is a whole '{}', and a field holds one number", spell(object_.type)),
           fmt::format("name a member, or fetch them all with {}.*",
                       object_.name.starts_with('*') ? '(' + object_.name + ')' : object_.name));
  }
  if (type->kind == Kind::floating) {
    if (type == type_) (void)object_.read(1);  // A vector register is the better reason.
    refuse("is a floating-point number, for which the kernel has no type",
           fmt::format("its bits can be fetched with :x{}",
                       std::min<std::uint64_t>(8 * type->size, 64)));
  }
  if (type->kind == Kind::array)
    refuse("is an array of arrays", fmt::format("give it an index, as in {}[0]", object_.name));
  if (!type->is_scalar())
    refuse(fmt::format("is a '{}', which a probe cannot record", spell(type)));
  if (type->size > 8 || !std::has_single_bit(type->size)) {
    refuse(fmt::format("has {} bytes, and the kernel records up to 8", type->size),
           "in memory it can be fetched as :x64[2]");
  }
  const bool is_address = type->kind == Kind::pointer || type->kind == Kind::reference;
  return {is_address ? 'x' : type->is_signed ? 's' : 'u', static_cast<unsigned>(type->size)};
}

/// Where a string or an array starts. In a raw form, as in the kernel, the last +N() is no load.
Expr OutputMaker::start() const {
  if (type_ ? !type_->is_scalar() : object_.is_in_memory()) return object_.address();
  if (type_ && type_->size != 8)
    refuse(fmt::format("is a '{}', not a pointer or an array", spell(object_.type)));
  // Only what the pointer leads to is the program's.
  Object pointer = object_;
  pointer.is_user = false;
  return pointer.target(nullptr).address();
}

void OutputMaker::name_numbers(const TypePtr& enumeration) {
  output_.display = Display::enumeration;
  for (const dwarf::Enumerator& each : enumeration->enumerators()) {
    if (base::is_identifier(each.name) && output_.enumerators.size() < kMaxEnumerators)
      output_.enumerators.push_back({each.name, each.number});
  }
}

void OutputMaker::number(const Integer& type, const Expr& word) {
  if (word.contains(&Expr::is_text)) refuse("is text, not a number", "leave out its type");
  output_.shape = type.shape();
  output_.source = low_bits(word, 8 * type.size);
}

void OutputMaker::integer(Integer wanted) {
  const bool is_number = type_ && type_->is_scalar() && type_->size <= 8;
  if (wanted.size == 0)
    wanted.size = type_ && type_->kind == Kind::floating && type_->size <= 8
                      ? static_cast<unsigned>(type_->size)
                      : natural(type_).size;
  if (type_ && !is_number && size_of(type_) < wanted.size && size_of(type_) != 0) {
    refuse(fmt::format("has only {}", base::counted(size_of(type_), "byte")));
  }
  const bool widens = is_number && wanted.size > type_->size;
  number(wanted, widens ? word_of(object_) : object_.read(wanted.size));
}

void OutputMaker::bit_field() {
  std::string text = format_.name.text.substr(1);
  std::ranges::replace(text, '/', '@');
  std::vector<unsigned> numbers;
  for (const std::string_view part : base::split(text, '@'))
    numbers.push_back(base::parse_integer<std::uint8_t>(part).value_or(255));
  const unsigned width = numbers.at(0);
  const unsigned first = numbers.at(1);
  const unsigned unit = numbers.at(2);
  if (!parse_integer_type(fmt::format("u{}", unit)) || width == 0 || first + width > unit) {
    fail(format_.name.span, "these bits do not fit their container",
         "write bWIDTH@OFFSET/SIZE with a size of 8, 16, 32 or 64");
  }
  const Expr whole = type_ && type_->is_scalar() ? word_of(object_) : object_.read(unit / 8);
  number({'u', unit / 8}, bits(whole, first, width));
}

void OutputMaker::string() {
  const bool is_user = format_.name.text == "ustring" || object_.is_user;
  output_.shape = {.kind = Shape::Kind::string};
  const Piece& first = object_.pieces.front();
  if (!type_ && first.kind == Piece::Kind::word && first.expr.is_text()) {
    output_.source = first.expr;
    output_.is_short_text = true;
    return;
  }
  if (type_ && (type_->kind == Kind::pointer || type_->kind == Kind::array)) {
    const TypePtr element = underlying(type_->target());
    const std::string hint =
        element->kind == Kind::pointer ? "for the strings that it points to, write :string[N]" : "";
    if (element->kind != Kind::nothing && (element->is_record() || size_of(element) != 1))
      refuse(fmt::format("is a '{}', not a string", spell(object_.type)), hint);
  } else if (type_ && type_->kind != Kind::integer) {
    refuse(fmt::format("is a '{}', not a string", spell(object_.type)));
  }
  output_.shape.has_user_text = is_user && !target_.is_program();
  output_.is_short_text = type_ && type_->kind == Kind::array && type_->length.value_or(0) > 1;
  output_.source = start();
}

void OutputMaker::array(Shape element, std::uint64_t length) {
  if (length == 0 || length > kMaxArrayLength) {
    refuse(fmt::format("would have {} elements, and the kernel records 1 to {}", length,
                       kMaxArrayLength),
           fmt::format("give a length, as in :{}[{}], or an index", element.spelling(),
                       kMaxArrayLength));
  }
  output_.shape = element;
  output_.shape.kind =
      element.kind == Shape::Kind::string ? Shape::Kind::string_array : Shape::Kind::array;
  output_.shape.length = static_cast<unsigned>(length);
  const bool is_wide_number = type_ && type_->kind == Kind::integer && type_->size > 8;
  output_.source = is_wide_number ? object_.address() : start();
  output_.is_in_user_memory = object_.is_user;
}

/// ":u8[16]", ":string[4]", or ":x[16]" with the size of the object's own elements.
void OutputMaker::array_as_written(const std::optional<Integer>& element) {
  if (!element) {
    const bool is_user = format_.name.text == "ustring" && !target_.is_program();
    return array({.kind = Shape::Kind::string, .has_user_text = is_user}, *format_.length);
  }
  Integer sized = *element;
  if (sized.size == 0) {
    const bool has_elements = type_ && (type_->kind == Kind::array || type_->kind == Kind::pointer);
    sized.size = natural(has_elements ? underlying(type_->target()) : nullptr).size;
  }
  array(sized.shape(), *format_.length);
}

void OutputMaker::by_type() {
  const Piece& first = object_.pieces.front();
  if (!type_ && first.expr.is_text()) return string();
  if (!type_ && base::is_identifier(object_.name) && first.kind != Piece::Kind::missing) {
    refuse("is a symbol whose type is unknown",
           fmt::format("give it one, as in {}:u64", object_.name));
  }
  if (type_ && type_->kind == Kind::array) {
    const TypePtr element = underlying(type_->target());
    if (element->name != "char") return array(natural(element).shape(), type_->length.value_or(0));
    const std::optional<std::uint64_t> bytes = length_if_binary(object_.name, type_->length);
    return bytes ? array(Integer{'u', 1}.shape(), *bytes) : string();
  }
  const Integer own = natural(type_);
  integer(own);
  if (!type_) return;
  const bool is_code =
      type_->kind == Kind::pointer && underlying(type_->target())->kind == Kind::function;
  const bool may_be_errno =
      type_->kind == Kind::pointer || (object_.name == "$retval" && type_->kind == Kind::integer &&
                                       (own.style == 's' || own.size == 8));
  if (!target_.is_program() && may_be_errno) output_.display = Display::error;
  if (is_code) output_.display = Display::symbol;
  if (type_->kind == Kind::boolean) output_.display = Display::boolean;
  if (type_->kind == Kind::enumeration) name_numbers(type_);
  if (is_big_endian(object_.type) && object_.bit_size == 0) output_.swapped_bytes = own.size;
}

void OutputMaker::decoded() {
  const std::string& name = format_.name.text;
  if (name == "ipv6") {
    output_.display = Display::ipv6;
    return array(Integer{'u', 1}.shape(), 16);
  }
  if (name == "ipv4") {
    const bool is_in_host_order = type_ && type_->kind == Kind::pointer;
    if (is_in_host_order) refuse("is a pointer", fmt::format("write *{}:ipv4", object_.name));
    integer({'u', 4});
    output_.swapped_bytes = 4;
    output_.display = Display::ipv4;
    return;
  }
  Integer own = natural(type_);
  if (name == "errno") {
    integer(type_ && own.style == 'x' ? own : Integer{'s', own.size});
    output_.display = Display::error;
  } else if (name == "be") {
    if (!type_)
      refuse("has no type, so its size is unknown",
             fmt::format("cast it, as in (u16){}:be", object_.name));
    integer(own);
    output_.swapped_bytes = own.size;
  } else if (name == "oct") {
    integer({'u', own.size});
    output_.display = Display::octal;
  } else {
    if (!format_.parameter)
      fail(format_.name.span, "enum needs a name",
           "write enum(NAME), with the enum's name or that of one of its values");
    const TypePtr enumeration = evaluator_.types().find_enum(format_.parameter);
    integer(type_ ? own : natural(enumeration));
    name_numbers(enumeration);
  }
}

Output OutputMaker::make() {
  const std::string& name = format_.name.text;
  const auto number = parse_integer_type(name);
  const bool is_string = name == "string" || name == "ustring";
  if (format_.parameter && name != "enum") fail(format_.parameter.span, "only enum takes a name");
  if (object_.pieces.empty()) refuse("is optimized out here");
  if (format_.length && !is_string && !number)
    fail(format_.name.span, "only integers and strings make arrays");
  if (format_.length) {
    array_as_written(number);
  } else if (name.empty()) {
    by_type();
  } else if (number && number->size == 0 && type_ && type_->kind == Kind::array) {
    array(Integer{number->style, natural(underlying(type_->target())).size}.shape(),
          type_->length.value_or(0));
  } else if (number) {
    integer(*number);
  } else if (is_string) {
    string();
  } else if (name.find('@') != std::string::npos) {
    bit_field();
  } else if (name == "symbol" || name == "symstr") {
    integer({});
    output_.display = Display::symbol;
    output_.shape.style = name == "symbol" ? Shape::Style::symbol : Shape::Style::symbol_text;
  } else if (std::ranges::count(kTypeNames, name) > 0) {
    decoded();
  } else {
    const std::vector<std::string_view> known(kTypeNames.begin(), kTypeNames.end());
    const std::string hint = base::did_you_mean(name, known);
    fail(format_.name.span, fmt::format("there is no type '{}'", name),
         hint.empty() ? fmt::format("there are {}", fmt::join(known, " ")) : hint);
  }
  const auto is_behind_null = [](const Expr& word) {
    constexpr std::uint64_t kFirstPage = 4096;
    return word.is_constant() && word.number < kFirstPage;
  };
  const bool is_block = output_.shape.kind != Shape::Kind::number;
  if ((is_block && is_behind_null(output_.source)) ||
      output_.source.contains([&](const Expr& word) {
        return word.kind == Expr::Kind::load && is_behind_null(word.operands[0]);
      })) {
    refuse("lies behind a pointer that is always NULL here");
  }
  output_.span = object_.span;
  output_.title = object_.name;
  return output_;
}

}  // namespace

Output make_output(const Object& object, const Format& format, Evaluator& evaluator) {
  return OutputMaker(object, format, evaluator).make();
}

}  // namespace probe

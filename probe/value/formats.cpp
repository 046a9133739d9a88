#include "probe/value/formats.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/suggest.h"
#include "base/text.h"
#include "probe/value/blocks.h"
#include "probe/value/decoding.h"
#include "probe/value/flags.h"
#include "probe/value/records.h"

namespace probe {
namespace {

using dwarf::TypePtr;
using schema::Display;
using Kind = dwarf::Type::Kind;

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
std::optional<Integer> parse_integer_type(std::string_view name) {
  if (name.empty() || std::string_view("usx").find(name[0]) == std::string_view::npos)
    return std::nullopt;
  const auto width = name.size() == 1 ? 0 : base::parse_integer<unsigned>(name.substr(1));
  if (!width || (name.size() > 1 && *width != 8 && *width != 16 && *width != 32 && *width != 64))
    return std::nullopt;
  return Integer{name[0], *width / 8};
}

bool is_constant_type(const TypePtr& type) {
  return type->kind == Kind::qualified && type->name == "const";
}

class OutputMaker {
 public:
  OutputMaker(const Wanted& wanted, const Format& format, Evaluator& evaluator,
              bool decodes_unasked)
      : wanted_(wanted),
        object_(wanted.object),
        format_(format),
        decodes_unasked_(decodes_unasked),
        evaluator_(evaluator),
        target_(evaluator.variables().frame().target()) {
    // An atomic_t or a kuid_t is the number in it.
    while (object_.type && is_wrapper(underlying(object_.type)))
      object_.type = underlying(object_.type)->members()[0].type;
    if (object_.type) type_ = underlying(object_.type);
    if (type_ && type_->kind == Kind::enumeration)
      type_ = evaluator.types().complete(type_, object_.span);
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
  void show_as(Decoding decoding);
  void characters();
  void flags();
  void block();
  void check_format() const;
  void by_name();

  const Wanted& wanted_;
  Object object_;
  const Format& format_;
  bool decodes_unasked_;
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

void OutputMaker::show_as(Decoding decoding) {
  output_.display = decoding.display;
  output_.enumerators = std::move(decoding.enumerators);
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

/// A char array is a string, which the user is told if its name suggests otherwise.
void OutputMaker::characters() {
  const std::optional<std::uint64_t> bytes = length_if_binary(object_.member_name, type_->length);
  if (object_.member_name.ends_with(".sa_data")) return array(Integer{'u', 1}.shape(), *bytes);
  if (bytes && !wanted_.is_optional) {
    evaluator_.notes().push_back(
        {.message = fmt::format("'{}' is taken for a string, which ends at a NUL", object_.name),
         .hint = "add :bytes for all of it, or :string to say that it is one"});
  }
  string();
}

void OutputMaker::by_type() {
  const Piece& first = object_.pieces.front();
  if (!type_ && first.expr.is_text()) return string();
  if (!type_ && base::is_identifier(object_.name) && first.kind != Piece::Kind::missing) {
    refuse("is a symbol whose type is unknown",
           fmt::format("give it one, as in {}:u64", object_.name));
  }
  if (type_ && has_parts(type_) && !wanted_.is_optional) {
    output_ = record_output(object_, evaluator_, decodes_unasked_);
    return;
  }
  if (type_ && type_->kind == Kind::array) {
    const TypePtr element = underlying(type_->target());
    if (element->name == "char") return characters();
    return array(natural(element).shape(), type_->length.value_or(0));
  }
  const Integer own = natural(type_);
  integer(own);
  if (!type_) return;
  show_as(decoding_of(wanted_.object, evaluator_, decodes_unasked_));
  const bool may_be_errno = object_.name == "$retval" && type_->kind == Kind::integer &&
                            (own.style == 's' || own.size == 8);
  if (!target_.is_program() && may_be_errno && output_.display == Display::plain)
    output_.display = Display::error;
  if (is_big_endian(object_.type) && object_.bit_size == 0) output_.swapped_bytes = own.size;
}

void OutputMaker::flags() {
  const Integer own = natural(type_);
  if (type_ && type_->kind == Kind::pointer)
    refuse("is a pointer", fmt::format("write *{}:flags(...)", object_.name));
  integer({'u', own.size});
  if (format_.parameter)
    return show_as({Display::flags, flag_names(format_.parameter, target_, evaluator_.types())});
  if (type_ && type_->kind == Kind::enumeration)
    return show_as({Display::flags, flags_of_enum(type_, format_.name.span)});
  show_as(decoding_of(wanted_.object, evaluator_, true));
  if (output_.display == Display::flags) return;
  fail(format_.name.span,
       fmt::format("the type of '{}' does not say which flags it holds", object_.name),
       "give their prefix or their enum, as in flags(O_)");
}

void OutputMaker::block() {
  const std::string& name = format_.name.text;
  std::optional<Object> count = wanted_.count;
  if (format_.length) count = value_of(nullptr, constant(*format_.length));
  if (name == "path") {
    output_ = path_output(object_, evaluator_);
  } else if (name == "packet") {
    output_ = packet_output(object_, evaluator_);
  } else if (name == "sockaddr") {
    output_ = socket_address_output(object_, start(), count);
  } else {
    output_ = bytes_output(object_, start(), count, format_.name.span);
  }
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
    show_as(names_of_enum(enumeration));
  }
}

void OutputMaker::check_format() const {
  const std::string& name = format_.name.text;
  const bool takes_count = name == "bytes" || name == "sockaddr";
  if (format_.parameter && name != "enum" && name != "flags")
    fail(format_.parameter.span, "only enum and flags take a name");
  if (format_.count && !takes_count) {
    fail(format_.count->span, "the length of an array must be a number",
         "only bytes[COUNT] and sockaddr[COUNT] take a value");
  }
  if (format_.length && !takes_count && name != "string" && name != "ustring" &&
      !parse_integer_type(name)) {
    fail(format_.name.span, "only integers and strings make arrays");
  }
}

void OutputMaker::by_name() {
  const std::string& name = format_.name.text;
  const auto number = parse_integer_type(name);
  const bool is_string = name == "string" || name == "ustring";
  if (name == "path" || name == "packet" || name == "sockaddr" || name == "bytes") {
    block();
  } else if (name == "flags") {
    flags();
  } else if (format_.length) {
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
}

Output OutputMaker::make() {
  check_format();
  if (object_.pieces.empty()) refuse("is optimized out here");
  by_name();
  const auto is_behind_null = [](const Expr& word) {
    constexpr std::uint64_t kFirstPage = 4096;
    return word.is_constant() && word.number < kFirstPage;
  };
  const bool is_block =
      output_.shape.kind != Shape::Kind::number && output_.shape.kind != Shape::Kind::words;
  if ((is_block && is_behind_null(output_.source)) ||
      output_.source.contains([&](const Expr& word) {
        return word.kind == Expr::Kind::load && is_behind_null(word.operands[0]);
      })) {
    refuse("lies behind a pointer that is always NULL here");
  }
  output_.may_be_written = is_block && type_ && type_->kind == Kind::pointer &&
                           output_.display != Display::path && output_.display != Display::packet &&
                           !is_constant_type(type_->target());
  output_.span = object_.span;
  output_.title = object_.name;
  return output_;
}

}  // namespace

Output make_output(const Wanted& wanted, const Format& format, Evaluator& evaluator,
                   bool decodes_unasked) {
  return OutputMaker(wanted, format, evaluator, decodes_unasked).make();
}

}  // namespace probe

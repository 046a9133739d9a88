#pragma once
#include <tao/pegtl.hpp>

// The grammar of specs. Only spec.cpp includes it.
namespace probe::grammar {

namespace p = tao::pegtl;

struct SyntaxError {
  const char* at;
  const char* expected;
};

template <std::size_t Size>
struct Text {
  constexpr Text(const char (&text)[Size]) {  // NOLINT(google-explicit-constructor)
    std::copy_n(text, Size, chars);
  }
  char chars[Size]{};
};

template <Text Expected>
struct give_up {
  using rule_t = give_up;
  using subs_t = p::empty_list;

  template <typename Input>
  static bool match(Input& in) {
    throw SyntaxError{in.current(), Expected.chars};
  }
};

template <typename Rule, Text Expected>
struct need : p::sor<Rule, give_up<Expected>> {};

/// The rules that derive from this make the nodes of the parse tree.
struct kept {};

// clang-format off
struct gap : p::star<p::space> {};
template <char Character> struct padded : p::seq<gap, p::one<Character>, gap> {};
struct letter : p::sor<p::identifier_first, p::range<'\x80', '\xff'>> {};
struct word_part : p::sor<letter, p::digit> {};
struct word : p::seq<letter, p::star<word_part>> {};
struct colons : p::two<':'> {};
struct colon : p::seq<p::one<':'>, p::not_at<p::one<':'>>> {};
struct hex : p::seq<p::one<'0'>, p::one<'x', 'X'>, p::plus<p::xdigit>> {};
struct digits : p::seq<p::sor<hex, p::plus<p::digit>>, p::not_at<word_part>> {};
struct number : digits, kept {};
struct signed_number : p::seq<p::opt<p::one<'+', '-'>>, digits>, kept {};
struct quoted : p::seq<p::one<'"'>, p::star<p::not_one<'"'>>, need<p::one<'"'>, "a closing quote">> {};
template <char Open, char Close>
struct balanced : p::seq<p::one<Open>, p::star<p::sor<balanced<Open, Close>, p::not_one<Open, Close>>>,
                         need<p::one<Close>, "a closing bracket">> {};

// What a line of an oops has before and after the function.
struct log_stamp : p::seq<p::one<'['>, p::star<p::sor<p::xdigit, p::one<' ', '.', '<', '>', 'T'>>>,
                          p::one<']'>, p::at<p::one<' ', '['>>> {};
struct oops_label : p::sor<p::seq<TAO_PEGTL_STRING("RIP:"), gap, p::opt<p::rep<4, p::xdigit>, p::one<':'>>>,
                           p::seq<p::sor<TAO_PEGTL_STRING("pc"), TAO_PEGTL_STRING("lr")>, TAO_PEGTL_STRING(" : ")>,
                           p::seq<p::one<'?'>, p::space>> {};
struct oops_start : p::star<p::sor<log_stamp, oops_label>, gap> {};
struct module : p::plus<p::sor<word_part, p::one<'-'>>>, kept {};
struct oops_module : p::seq<p::plus<p::space>, p::one<'['>, module, p::star<p::not_one<']'>>, p::one<']'>> {};

struct group : p::plus<p::sor<word_part, p::one<'-'>>>, kept {};
struct event : p::plus<p::sor<word_part, p::one<'-', '.'>>>, kept {};
struct naming : p::seq<p::opt<group, p::one<':', '/'>>, p::not_at<p::keyword<'o', 'p', 'e', 'r', 'a', 't', 'o', 'r'>>,
                       event, padded<'='>> {};

struct operator_name : p::seq<p::keyword<'o', 'p', 'e', 'r', 'a', 't', 'o', 'r'>,
    p::opt<p::sor<TAO_PEGTL_STRING("()"), TAO_PEGTL_STRING("[]"),
                  p::seq<p::space, word, p::opt<TAO_PEGTL_STRING("[]")>>,
                  p::plus<p::not_at<TAO_PEGTL_STRING("%return")>, p::not_at<p::one<'+'>, p::digit>,
                          p::one<'+', '-', '*', '/', '%', '^', '&', '|', '~', '!', '=', '<', '>'>>>>> {};
struct name_part : p::sor<operator_name, p::plus<word_part>, colons, balanced<'<', '>'>, balanced<'[', ']'>,
                          balanced<'{', '}'>, p::seq<p::one<'.'>, balanced<'(', ')'>>,
                          TAO_PEGTL_STRING("(anonymous namespace)"),
                          p::one<'.', '/', '-', '*', '?', '~', '$'>> {};
struct function : p::sor<quoted, p::plus<name_part>>, kept {};
struct signature : p::seq<p::sor<balanced<'(', ')'>, TAO_PEGTL_STRING(" ()")>,
                          p::opt<gap, p::keyword<'c', 'o', 'n', 's', 't'>>>, kept {};

struct extension : p::sor<TAO_PEGTL_STRING("cpp"), TAO_PEGTL_STRING("cxx"), TAO_PEGTL_STRING("c++"),
    TAO_PEGTL_STRING("cc"), TAO_PEGTL_STRING("hpp"), TAO_PEGTL_STRING("hxx"), TAO_PEGTL_STRING("hh"),
    TAO_PEGTL_STRING("tcc"), TAO_PEGTL_STRING("ipp"), TAO_PEGTL_STRING("inc"), TAO_PEGTL_STRING("inl"),
    TAO_PEGTL_STRING("rs"), TAO_PEGTL_STRING("go"), p::one<'c', 'h', 'C', 'S', 's', 'y', 'l'>> {};
struct file_end : p::seq<p::one<'.'>, extension, p::opt<p::one<'"'>>, p::at<gap, p::sor<colon, p::one<';'>>>> {};
struct source_file : p::sor<p::seq<p::one<'"'>, p::until<file_end, p::not_one<'"'>>>,
                            p::until<file_end, p::not_one<' ', ':', ';', '@'>>>, kept {};
struct file : p::sor<quoted, p::plus<p::not_at<p::one<'+'>, p::digit>, p::not_one<' ', ':', ';', '%', ','>>>, kept {};
struct line : p::seq<p::plus<p::digit>, p::not_at<word_part>>, kept {};
struct column : p::plus<p::digit>, kept {};
struct pattern : p::sor<quoted, p::plus<p::sor<p::seq<p::one<'\\'>, p::any>, p::not_one<' '>>>>, kept {};
struct offset : digits, kept {};
struct symbol_size : digits, kept {};
struct at_return : p::seq<p::one<'%'>, p::keyword<'r', 'e', 't', 'u', 'r', 'n'>>, kept {};
struct modifier : p::sor<
    p::seq<p::one<'@'>, need<file, "a file's name">>,
    p::seq<padded<'+'>, p::not_at<p::opt<p::one<'u'>>, digits, p::one<'('>>, need<offset, "an offset in bytes">,
           p::opt<p::one<'/'>, symbol_size>>,
    p::seq<gap, colon, gap, need<line, "a line number">, p::opt<colon, column>, p::opt<colon>>,
    p::seq<padded<';'>, need<pattern, "a pattern for a line of source">>,
    p::seq<gap, at_return>,
    p::seq<p::one<'%'>, give_up<"%return">>,
    oops_module> {};

struct address : p::seq<p::sor<hex, p::seq<TAO_PEGTL_STRING("ffff"), p::rep<12, p::xdigit>>>, p::not_at<word_part>>, kept {};
struct provider : p::plus<p::sor<word_part, p::one<'-', '*', '?'>>>, kept {};
struct marker : p::plus<p::sor<word_part, p::one<'-', '*', '?'>>>, kept {};
struct system : p::plus<p::sor<word_part, p::one<'-'>>>, kept {};
struct tracepoint : p::plus<word_part>, kept {};
struct place : p::sor<
    p::seq<TAO_PEGTL_STRING("tracepoint:"), system, colon, need<tracepoint, "the name of an event">>,
    p::seq<p::one<'%'>, p::opt<provider, colon>, need<marker, "a marker, as in %PROVIDER:NAME">>,
    p::seq<p::at<TAO_PEGTL_STRING("sdt_")>, provider, colon, p::not_at<p::digit>, marker>,
    address,
    p::seq<p::opt<module, colon, p::not_at<gap, p::sor<p::digit, p::eof>>>,
           p::sor<p::seq<p::opt<p::one<'@'>>, source_file>, p::seq<function, p::opt<signature>>>>> {};
struct point : p::seq<need<place, "a function, FILE:LINE or an address">, p::star<modifier>>, kept {};

struct term;
struct expression;
struct operand : need<term, "a variable"> {};
struct name : p::seq<word, p::star<colons, word>>, kept {};
struct close : p::seq<gap, need<p::one<')'>, "')'">> {};
struct angles : p::seq<p::one<'<'>, p::star<p::sor<angles, p::seq<p::not_at<p::one<'-'>, p::one<'>'>>, p::not_one<'<', '>'>>>>,
                       p::one<'>'>> {};
struct type_word : p::seq<word, p::star<p::sor<p::seq<colons, word>, p::seq<p::one<'.'>, word>, angles>>>, kept {};
struct type_star : p::one<'*'>, kept {};
struct load_start : p::seq<p::one<'+', '-'>, p::opt<p::one<'u'>>, digits, p::one<'('>> {};
struct qualifier : p::sor<TAO_PEGTL_KEYWORD("const"), TAO_PEGTL_KEYWORD("volatile"), TAO_PEGTL_KEYWORD("__user"),
                          TAO_PEGTL_KEYWORD("__rcu"), TAO_PEGTL_KEYWORD("__percpu")> {};
// No name follows a star, so "(a * b)" is a product.
struct type : p::seq<type_word, p::star<gap, type_word>, p::star<gap, p::sor<type_star, qualifier>>>, kept {};
struct literal : p::seq<p::sor<hex, p::plus<p::digit>>, p::star<p::one<'u', 'U', 'l', 'L'>>, p::not_at<word_part>>, kept {};
// "(x) y" is two values, and "(u8)y" a cast.
struct cast : p::seq<p::one<'('>, gap, p::sor<
    p::seq<p::not_at<word, p::star<p::one<'.'>, word>, gap, p::one<')'>>, type, padded<')'>>,
    p::seq<type, gap, p::one<')'>, p::at<p::sor<letter, p::one<'(', '*', '&', '%', '$', '@', '\\'>, load_start>>>>, operand>, kept {};
struct member_path : p::list<word, p::one<'.'>>, kept {};
struct container_of : p::seq<TAO_PEGTL_STRING("container_of"), padded<'('>, operand, need<padded<','>, "','">,
    need<type, "a type">, need<padded<','>, "','">, need<member_path, "a member">, close>, kept {};
struct special : p::seq<p::one<'$'>, need<name, "$retval, $params, $vars, $comm or the like">>, kept {};
struct machine : p::seq<p::one<'%'>, need<name, "a register">>, kept {};
struct text : p::seq<p::one<'\\'>, quoted>, kept {};
struct immediate : p::seq<p::one<'\\'>, need<signed_number, "a number">>, kept {};
struct file_offset : p::seq<TAO_PEGTL_STRING("@+"), signed_number>, kept {};
struct symbol_name : p::seq<word, p::star<p::one<'.'>, p::plus<p::digit>>>, kept {};
struct symbol : p::seq<p::one<'@'>, need<p::sor<number, p::seq<symbol_name, p::opt<p::at<p::one<'+', '-'>>, signed_number>>>,
                                         "a symbol or an address">>, kept {};
struct user : p::one<'u'>, kept {};
struct load : p::seq<p::one<'+', '-'>, p::opt<user>, number, p::one<'('>, gap, operand, close>, kept {};
struct brackets : p::seq<p::one<'('>, gap, expression, close>, kept {};
struct size_of : p::seq<TAO_PEGTL_STRING("sizeof"), padded<'('>,
    p::sor<p::seq<p::not_at<word, p::one<'.'>>, type, p::at<gap, p::one<')'>>>, expression>, close>, kept {};
struct call : p::seq<name, p::one<'('>, gap, p::list<expression, padded<','>>, close>, kept {};
struct primary : p::sor<container_of, size_of, call, name, special, machine, text, immediate, file_offset, symbol, load, brackets> {};
struct field : p::sor<p::plus<word_part>, p::one<'*'>>, kept {};
struct member : p::seq<p::one<'.'>, gap, need<field, "a member's name">>, kept {};
struct arrow : p::seq<p::one<'-'>, p::one<'>'>, gap, need<field, "a member's name">>, kept {};
struct index : p::seq<p::one<'['>, gap, p::sor<p::seq<signed_number, p::at<gap, p::one<']'>>>, expression>, gap, need<p::one<']'>, "']'">>, kept {};
struct dereference : p::seq<p::one<'*'>, gap, operand>, kept {};
struct address_of : p::seq<p::one<'&'>, gap, operand>, kept {};
struct term : p::sor<dereference, address_of, cast, p::seq<primary, p::star<gap, p::sor<member, arrow, index>>>>, kept {};

// C's operators. The builder gives them their precedence, so that the parser need not recurse.
struct prefix : p::seq<p::not_at<load_start>, p::one<'-', '+', '~', '!'>>, kept {};
struct infix : p::sor<p::two<'<'>, p::two<'>'>, p::two<'&'>, p::two<'|'>, p::seq<p::one<'<', '>', '=', '!'>, p::one<'='>>,
                      p::one<'+', '-', '*', '/', '%', '&', '|', '^', '<', '>'>>, kept {};
struct literal_cast : p::seq<p::one<'('>, gap, type, gap, p::one<')'>, gap, literal>, kept {};
struct factor : p::seq<p::star<prefix, gap>, need<p::sor<literal, literal_cast, term>, "a variable or a number">>, kept {};
struct choice : p::seq<padded<'?'>, expression, need<padded<':'>, "':'">, expression>, kept {};
struct expression : p::seq<factor, p::star<gap, infix, gap, factor>, p::opt<choice>>, kept {};

struct label : word, kept {};
struct format_name : p::sor<p::seq<p::one<'b'>, digits, p::one<'@'>, digits, p::one<'/'>, digits>, word>, kept {};
struct format : p::seq<gap, colon, gap, need<format_name, "a type, such as u32 or string">,
    p::opt<p::one<'('>, gap, p::opt<TAO_PEGTL_STRING("enum ")>, need<name, "a name">, close>,
    p::opt<p::one<'['>, gap, p::sor<p::seq<number, p::at<gap, p::one<']'>>>, expression>, gap, need<p::one<']'>, "']'">>> {};
struct at_user : p::seq<p::one<'@'>, p::keyword<'u', 's', 'e', 'r'>>, kept {};
struct at_exit : p::seq<p::one<'@'>, p::keyword<'e', 'x', 'i', 't'>>, kept {};
struct marks : p::star<p::sor<at_user, at_exit>> {};
struct argument : p::seq<p::opt<label, padded<'='>>, need<term, "a value, such as a variable's name">,
                         marks, p::opt<format>, marks>, kept {};

struct separator : p::plus<p::sor<p::space, p::one<','>>> {};
struct spec : p::seq<gap, oops_start, p::opt<naming>, oops_start, point,
    p::until<p::seq<p::opt<separator>, p::eof>, need<separator, "a space or the end">, argument>> {};
struct arguments_alone : p::seq<argument,
    p::until<p::seq<p::opt<separator>, p::eof>, need<separator, "a space or the end">, argument>> {};
struct type_alone : p::seq<need<type, "the name of a type">, need<p::eof, "the end">> {};
// clang-format on

}  // namespace probe::grammar

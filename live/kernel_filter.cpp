#include "live/kernel_filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "trace/format/field_text.h"
#include "trace/model/column.h"

namespace live {
namespace {

using trace::format::Expression;
using trace::format::Field;
using trace::format::Value;
using trace::format::Wide;
using Kind = Expression::Kind;

constexpr std::size_t kMaxFilter = 4000;  // The kernel takes less than a page.

struct Comparison {
  Kind kind;
  std::string_view text;
  Kind opposite;
  Kind mirrored;
};

constexpr std::array<Comparison, 6> kComparisons = {{
    {Kind::equal, "==", Kind::not_equal, Kind::equal},
    {Kind::not_equal, "!=", Kind::equal, Kind::not_equal},
    {Kind::less, "<", Kind::greater_equal, Kind::greater},
    {Kind::less_equal, "<=", Kind::greater, Kind::greater_equal},
    {Kind::greater, ">", Kind::less_equal, Kind::less},
    {Kind::greater_equal, ">=", Kind::less, Kind::less_equal},
}};

const Comparison* comparison(Kind kind) {
  const auto* found = std::ranges::find(kComparisons, kind, &Comparison::kind);
  return found == kComparisons.end() ? nullptr : found;
}

/// Text that needs no quoting, and in which the kernel's globs see nothing special.
bool is_simple(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._-/: ").find(letter) != std::string::npos;
  });
}

class Translator {
 public:
  Translator(const trace::model::Session& session, const trace::model::EventType& type,
             std::string_view kernel_format)
      : session_(session), type_(type), kernel_format_(kernel_format) {}

  /// A filter that passes whenever `node` is known to be `wanted`; "" passes all.
  [[nodiscard]] std::string whenever(const Expression& node, bool wanted) const {
    if (node.kind == Kind::logical_not) return whenever(node.operands[0], !wanted);
    if (node.kind == Kind::logical_and || node.kind == Kind::logical_or) {
      const std::string left = whenever(node.operands[0], wanted);
      const std::string right = whenever(node.operands[1], wanted);
      const bool needs_both = (node.kind == Kind::logical_and) == wanted;
      if (left.empty() || right.empty()) return needs_both ? left + right : "";
      return fmt::format("({} {} {})", left, needs_both ? "&&" : "||", right);
    }
    if (const Comparison* as_written = comparison(node.kind)) {
      const Comparison& test = wanted ? *as_written : *comparison(as_written->opposite);
      const std::string direct = compare(node.operands[0], test, node.operands[1]);
      return !direct.empty()
                 ? direct
                 : compare(node.operands[1], *comparison(test.mirrored), node.operands[0]);
    }
    if (node.kind == Kind::bit_and) return test_bits(node, wanted);
    if (node.kind == (wanted ? Kind::matches : Kind::not_matches)) return match(node);
    return compare(node, *comparison(wanted ? Kind::not_equal : Kind::equal), Expression());
  }

 private:
  /// The field that `node` names, if the kernel stores the very value that it stands for.
  [[nodiscard]] const Field* stored(const Expression& node) const {
    if (node.kind != Kind::name) return nullptr;
    const Field* field = type_.format->find(node.text == "$retval" ? "retval" : node.text);
    const bool usable = field != nullptr && !field->is_list &&
                        field->storage != Field::Storage::computed && !declaration(*field).empty();
    return usable ? field : nullptr;
  }

  /// The kernel's line for it, if that agrees on its place and size.
  [[nodiscard]] std::string_view declaration(const Field& field) const {
    const std::string place = fmt::format(";\toffset:{};\tsize:{};", field.offset, field.size);
    for (const std::string_view line : base::lines(kernel_format_)) {
      const bool is_named =
          line.find(field.name + ';') != line.npos || line.find(field.name + '[') != line.npos;
      if (is_named && line.find(place) != line.npos) return line;
    }
    return {};
  }

  [[nodiscard]] std::optional<Wide> constant(const Expression& node, const Field& field) const {
    if (node.kind == Kind::number) return node.number;
    if (node.kind == Kind::negate) {
      const std::optional<Wide> value = constant(node.operands[0], field);
      return value ? std::optional(-*value) : std::nullopt;
    }
    if (node.kind != Kind::name || trace::model::Column::exists(session_, node.text)) return {};
    const auto named = std::ranges::find(field.enumerators, node.text, &schema::Enumerator::name);
    if (named != field.enumerators.end()) return field.number(named->number).number();
    return trace::format::errno_named(node.text);
  }

  /// How the kernel spells `number` for this field; "" if the field cannot hold it.
  [[nodiscard]] std::string spell(Wide number, const Field& field) const {
    const Value value = field.number(static_cast<std::uint64_t>(number));
    if (value.number() != number) return {};
    const unsigned spare = 64 - 8U * field.width;
    return is_signed(field)
               ? std::to_string(static_cast<std::int64_t>(value.bits << spare) >> spare)
               : std::to_string(value.bits << spare >> spare);
  }

  [[nodiscard]] bool is_signed(const Field& field) const {
    return declaration(field).ends_with("signed:1;");
  }

  [[nodiscard]] std::string compare(const Expression& subject, const Comparison& test,
                                    const Expression& other) const {
    const bool is_equality = test.kind == Kind::equal || test.kind == Kind::not_equal;
    if (other.kind == Kind::text) {
      return is_equality ? compare_text(subject, test.text, other.text, other.text) : "";
    }
    const Field* field = stored(subject);
    const auto number = field != nullptr ? constant(other, *field) : std::nullopt;
    if (!number || field->kind == Value::Kind::text) return {};
    const bool means_signed = field->kind == Value::Kind::signed_integer;
    // An unsigned error compares with 0 and below as the negative number that it is shown as.
    if (!is_equality && (means_signed != is_signed(*field) || (!means_signed && *number <= 0)))
      return {};
    const std::string text = spell(*number, *field);
    return text.empty() ? "" : fmt::format("{} {} {}", field->name, test.text, text);
  }

  [[nodiscard]] std::string compare_text(const Expression& subject, std::string_view test,
                                         std::string_view literal, std::string_view pattern) const {
    constexpr std::size_t kCommSize = 16, kMaxText = 128;
    const Field* field = stored(subject);
    const bool is_comm = subject.kind == Kind::name &&
                         (subject.text == "$comm" || subject.text == "comm") &&
                         type_.format->find(subject.text) == nullptr;
    if (!is_comm && (field == nullptr || field->kind != Value::Kind::text)) return {};
    const std::size_t room = is_comm                                   ? kCommSize
                             : field->storage == Field::Storage::fixed ? field->size
                                                                       : kMaxText;
    if (!is_simple(literal) || literal.size() >= std::min(room, kMaxText)) return {};
    return fmt::format("{} {} \"{}\"", is_comm ? "COMM" : field->name, test, pattern);
  }

  /// Only for a prefix: the kernel's other globs go wrong on the stale end of an array, and one
  /// that starts with a digit is an index.
  [[nodiscard]] std::string match(const Expression& node) const {
    const std::string_view pattern = node.operands[1].text;
    if (!pattern.ends_with('*') || std::isdigit(static_cast<unsigned char>(pattern[0])) != 0)
      return {};
    return compare_text(node.operands[0], "~", pattern.substr(0, pattern.size() - 1), pattern);
  }

  [[nodiscard]] std::string test_bits(const Expression& node, bool wanted) const {
    const Field* field = stored(node.operands[0]);
    if (field == nullptr || field->kind == Value::Kind::text) return {};
    const std::optional<Wide> mask = constant(node.operands[1], *field);
    const std::string text = mask ? spell(*mask, *field) : "";
    return text.empty() ? "" : fmt::format("{}({} & {})", wanted ? "" : "!", field->name, text);
  }

  const trace::model::Session& session_;
  const trace::model::EventType& type_;
  std::string_view kernel_format_;
};

}  // namespace

std::string kernel_filter(const Expression& where, const trace::model::Session& session,
                          const trace::model::EventType& type, std::string_view kernel_format) {
  if (type.format == nullptr) return {};
  const std::string filter = Translator(session, type, kernel_format).whenever(where, true);
  return filter.size() <= kMaxFilter ? filter : "";
}

}  // namespace live

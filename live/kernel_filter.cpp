#include "live/kernel_filter.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "trace/format/field_text.h"

namespace live {
namespace {

using trace::format::Field;
using trace::format::Value;
using trace::format::Wide;
using trace::model::Test;

constexpr std::size_t kMaxFilter = 4000;  // The kernel takes less than a page.

/// Both ends count.
struct Interval {
  Wide first = 0;
  Wide last = 0;
};

/// Text that needs no quoting, and in which the kernel's globs see nothing special.
bool is_simple(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("._-/: ").find(letter) != std::string::npos;
  });
}

/// All that the kernel takes a field to be able to hold.
Interval domain_of(const Field& field, bool is_signed) {
  const Wide count = Wide{1} << (8 * field.size);
  return is_signed ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

/// The stored numbers that `holds`, where it compares their meaning with `constant`.
///
/// The kernel's idea of a field's sign need not be ours, and an error pointer is a large number
/// that means a negative one. But between a few edges the answer cannot change, so it is enough to
/// ask once for each stretch.
std::vector<Interval> stored_where(const Field& field, Interval domain, Wide constant,
                                   const std::function<bool(Wide meaning)>& holds) {
  const Wide count = domain.last - domain.first + 1;
  std::set<Wide> edges = {domain.first, domain.last + 1};
  for (const Wide edge :
       {Wide{0}, count / 2, Wide{-trace::format::kMaxErrno}, constant, constant + 1}) {
    for (const Wide alias : {edge - count, edge, edge + count}) {
      if (alias > domain.first && alias <= domain.last) edges.insert(alias);
    }
  }
  std::vector<Interval> found;
  for (auto edge = edges.begin(); std::next(edge) != edges.end(); ++edge) {
    if (!holds(trace::model::true_number(field.number(static_cast<std::uint64_t>(*edge)), field)))
      continue;
    if (found.empty() || found.back().last + 1 != *edge) found.push_back({*edge});
    found.back().last = *std::next(edge) - 1;
  }
  return found;
}

std::string spell(const std::string& name, const std::vector<Interval>& wanted, Interval domain) {
  if (wanted.size() == 2 && wanted[0].first == domain.first && wanted[1].last == domain.last &&
      wanted[0].last + 2 == wanted[1].first) {
    return fmt::format("{} != {}", name, wanted[0].last + 1);
  }
  std::vector<std::string> tests;
  for (const auto& [first, last] : wanted) {
    if (first == domain.first && last == domain.last) return {};
    if (first == last) {
      tests.push_back(fmt::format("{} == {}", name, first));
    } else if (first == domain.first) {
      tests.push_back(fmt::format("{} < {}", name, last + 1));
    } else if (last == domain.last) {
      tests.push_back(fmt::format("{} >= {}", name, first));
    } else {
      tests.push_back(fmt::format("({0} >= {1} && {0} <= {2})", name, first, last));
    }
  }
  return fmt::format(fmt::runtime(tests.size() > 1 ? "({})" : "{}"), fmt::join(tests, " || "));
}

class Translator {
 public:
  Translator(const trace::model::EventType& type, const trace::format::Declaration& stored)
      : type_(type), stored_(stored) {}

  /// A filter that passes whenever `test` is `wanted` or unknown; "" passes all.
  [[nodiscard]] std::string whenever(const Test& test, bool wanted) const {
    if (test.kind == Test::Kind::logical_not) return whenever(test.operands[0], !wanted);
    if (test.kind == Test::Kind::logical_and || test.kind == Test::Kind::logical_or) {
      const std::string left = whenever(test.operands[0], wanted);
      const std::string right = whenever(test.operands[1], wanted);
      const bool needs_both = (test.kind == Test::Kind::logical_and) == wanted;
      if (left.empty() || right.empty()) return needs_both ? left + right : "";
      return fmt::format("({} {} {})", left, needs_both ? "&&" : "||", right);
    }
    if (test.kind == Test::Kind::name) {
      return compare(test, 0, [&](Wide meaning) { return (meaning != 0) == wanted; });
    }
    if (test.operands.size() != 2) return {};
    // The constant may stand on either side.
    const bool is_mirrored = test.operands[1].kind == Test::Kind::name;
    const Test& subject = test.operands[is_mirrored ? 1 : 0];
    const Test& other = test.operands[is_mirrored ? 0 : 1];
    if (subject.kind != Test::Kind::name) return {};
    if (other.kind == Test::Kind::text) return compare_text(test.kind, subject, other.text, wanted);
    if (other.kind != Test::Kind::number) return {};
    const Wide constant = other.number(type_);
    if (test.kind == Test::Kind::bit_and) return test_bits(subject, constant, wanted);
    if (!test.is_comparison()) return {};
    return compare(subject, constant, [&](Wide meaning) {
      const auto result = is_mirrored ? trace::model::calculate(test.kind, constant, meaning)
                                      : trace::model::calculate(test.kind, meaning, constant);
      return (result != 0) == wanted;
    });
  }

 private:
  /// How the kernel declares `field`, if it stores the very value that the field stands for.
  [[nodiscard]] const trace::format::Declaration::Type* declared(const Field* field) const {
    if (field == nullptr || field->is_list || field->storage == Field::Storage::computed)
      return nullptr;
    const Field* own = find_field(stored_.fields, field->name);
    if (own == nullptr || own->offset != field->offset) return nullptr;
    const trace::format::Declaration::Type& type = stored_.types[own - stored_.fields.data()];
    return type.is_filtered_as_number == (field->kind != Value::Kind::text) ? &type : nullptr;
  }

  /// `filter`, or that the field was read through a bad pointer.
  [[nodiscard]] std::string or_fault(std::string filter, const Field& field) const {
    for (const Field& guard : field.guards()) {
      if (filter.empty() || declared(&guard) == nullptr) return {};
      filter = fmt::format("({0} || {1} < {2} || {1} >= {3})", filter, guard.name,
                           schema::kFirstGoodPointer, schema::kFirstErrorPointer);
    }
    return filter;
  }

  [[nodiscard]] std::string compare(const Test& subject, Wide constant,
                                    const std::function<bool(Wide)>& holds) const {
    const Field* field = subject.column->field(type_);
    const auto* type = declared(field);
    if (type == nullptr || field->kind == Value::Kind::text) return {};
    if (field->width != field->size) {
      // An int of a system call lies in a word whose upper half may hold anything.
      const bool is_equality = holds(constant) && !holds(constant - 1) && !holds(constant + 1);
      const Wide others = ~constant & ((Wide{1} << (8 * field->width)) - 1);
      return is_equality && others != 0 ? fmt::format("!({} & {})", field->name, others) : "";
    }
    const Interval domain = domain_of(*field, type->is_signed);
    return or_fault(spell(field->name, stored_where(*field, domain, constant, holds), domain),
                    *field);
  }

  /// A probe's strings are left alone: one that could not be read holds stale bytes. Of globs only
  /// a prefix is used: the others go wrong on the stale end of an array, and one that starts with a
  /// digit is an index.
  [[nodiscard]] std::string compare_text(Test::Kind kind, const Test& subject,
                                         const std::string& literal, bool wanted) const {
    constexpr std::size_t kCommSize = 16;
    constexpr std::size_t kMaxText = 128;
    const Field* field = subject.column->field(type_);
    const bool is_comm = field == nullptr &&
                         subject.column->builtin() == trace::model::Column::Builtin::comm &&
                         find_field(stored_.fields, "COMM") == nullptr;
    if (!is_comm &&
        (declared(field) == nullptr || field->kind != Value::Kind::text || field->empty_is_fault)) {
      return {};
    }
    std::size_t room = is_comm ? kCommSize : kMaxText;
    if (!is_comm && field->storage == Field::Storage::fixed)
      room = std::min<std::size_t>(room, field->size);
    std::string_view plain = literal;
    std::string_view test = (kind == Test::Kind::equal) == wanted ? "==" : "!=";
    if (kind == (wanted ? Test::Kind::matches : Test::Kind::not_matches)) {
      if (!plain.ends_with('*') || std::isdigit(static_cast<unsigned char>(plain[0])) != 0)
        return {};
      plain.remove_suffix(1);
      test = "~";
    } else if (kind != Test::Kind::equal && kind != Test::Kind::not_equal) {
      return {};
    }
    if (!is_simple(plain) || plain.size() >= room) return {};
    return fmt::format("{} {} \"{}\"", is_comm ? "COMM" : field->name, test, literal);
  }

  [[nodiscard]] std::string test_bits(const Test& subject, Wide mask, bool wanted) const {
    const Field* field = subject.column->field(type_);
    const auto* type = declared(field);
    if (type == nullptr || field->kind == Value::Kind::text) return {};
    // Above the field's width, or in its sign, the stored bits and the meaning differ.
    if (mask < 0 || mask >= Wide{1} << (8 * field->width - (type->is_signed ? 1 : 0))) return {};
    return or_fault(fmt::format("{}({} & {})", wanted ? "" : "!", field->name, mask), *field);
  }

  const trace::model::EventType& type_;
  const trace::format::Declaration& stored_;
};

}  // namespace

std::string kernel_filter(const Test& where, const trace::model::EventType& type,
                          const trace::format::Declaration& stored) {
  if (type.format == nullptr) return {};
  const std::string filter = Translator(type, stored).whenever(where, true);
  return filter.size() <= kMaxFilter ? filter : "";
}

}  // namespace live

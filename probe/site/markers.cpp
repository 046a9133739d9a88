#include "probe/site/markers.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/suggest.h"
#include "base/text.h"
#include "elf/registers.h"
#include "probe/value/location.h"

namespace probe {
namespace {

std::optional<std::uint64_t> parse_number(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x");
  const auto number =
      base::parse_integer<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  return number && is_negative ? std::optional(-*number) : number;
}

/// Reads one operand in the assembler's syntax. Functions throw an Absence.
class Operand {
 public:
  Operand(std::string_view text, const Target& target) : text_(text), target_(target) {}

  [[nodiscard]] Piece piece() const {
    const bool is_x86 = target_.machine() == EM_X86_64;
    if (is_x86 && text_.starts_with('$')) return in_word(sum(text_.substr(1)));
    if (text_.starts_with("%fs:"))
      throw Absence{"is thread-local, and a probe cannot read the thread's base register", ""};
    if (text_.starts_with('%') || (!is_x86 && elf::find_register(target_.machine(), text_)))
      return in_word(reg(text_));
    if (!is_x86)
      return text_.starts_with('[') && text_.ends_with(']') ? in_memory(arm_address())
                                                            : in_word(sum(text_));
    return in_memory(x86_address());
  }

 private:
  [[nodiscard]] Absence unknown() const {
    return {fmt::format("is the operand '{}', which kprobe cannot read", text_), ""};
  }

  [[nodiscard]] Expr reg(std::string_view name) const {
    name = base::trim(name);
    if (name.starts_with('%')) name.remove_prefix(1);
    const auto found = elf::find_register(target_.machine(), name);
    if (!found) throw unknown();
    const std::string whole = elf::register_name(target_.machine(), found->number);
    if (whole.empty()) throw in_vector_register();
    const Expr word = probe::reg(found->number);
    return found->shift == 0 ? word : bits(word, found->shift, 8);
  }

  /// "8", "table+16", "4+table".
  [[nodiscard]] Expr sum(std::string_view text) const {
    Expr total = constant(0);
    for (text = base::trim(text); !text.empty();) {
      std::string_view part = text.substr(0, text.find_first_of("+-", 1));
      text.remove_prefix(part.size());
      if (part.starts_with('#')) part.remove_prefix(1);
      if (const auto number = parse_number(part)) {
        total = plus(total, *number);
        continue;
      }
      const std::vector<elf::Symbol> found =
          target_.symbols().named(part.substr(part.starts_with('+') ? 1 : 0));
      if (found.size() != 1)
        throw Absence{fmt::format("is at '{}', which is not one symbol of the file", part), ""};
      total = binary(Operator::add, total, target_.storage_at(found[0].address).expr);
    }
    return total;
  }

  /// "DISPLACEMENT(BASE,INDEX,SCALE)"
  [[nodiscard]] Expr x86_address() const {
    const std::size_t open = text_.find('(');
    Expr address = sum(text_.substr(0, open));
    if (open == std::string_view::npos) return address;
    if (!text_.ends_with(')')) throw unknown();
    const auto parts = base::split(text_.substr(open + 1, text_.size() - open - 2), ',');
    if (!parts[0].empty() && parts[0] != "%rip")
      address = binary(Operator::add, address, reg(parts[0]));
    if (parts.size() == 1) return address;
    return binary(Operator::add, address,
                  binary(Operator::mul, reg(parts[1]), sum(parts.size() > 2 ? parts[2] : "1")));
  }

  /// "[BASE]", "[BASE, OFFSET]" or "[BASE, INDEX, lsl SHIFT]"
  [[nodiscard]] Expr arm_address() const {
    const auto parts = base::split(text_.substr(1, text_.size() - 2), ',');
    if (parts.size() == 1) return reg(parts[0]);
    const auto index = elf::find_register(EM_AARCH64, base::trim(parts[1]));
    if (!index) return binary(Operator::add, reg(parts[0]), sum(parts[1]));
    const auto words = base::words(parts.size() > 2 ? parts[2] : "lsl");
    if (words.empty()) throw unknown();
    const Expr whole = extend(reg(parts[1]), 8 * index->size, words[0] == "sxtw");
    return binary(Operator::add, reg(parts[0]),
                  binary(Operator::shl, whole, sum(words.size() > 1 ? words[1] : "0")));
  }

  std::string_view text_;
  const Target& target_;
};

/// In a new process the kernel raises a semaphore in the first writable mapping of its page.
bool is_semaphore_hidden(const elf::Marker& marker, const elf::File& file) {
  constexpr std::uint64_t kPage = 4096;
  const std::uint64_t offset = file.offset_of(marker.semaphore).value_or(0);
  return marker.semaphore != 0 &&
         std::ranges::any_of(file.segments(), [&](const elf::Segment& each) {
           const std::uint64_t end = each.offset + each.file_size;
           return each.writable && end <= offset && (end - 1) / kPage == offset / kPage;
         });
}

}  // namespace

std::vector<SiteGroup> marker_sites(const Point& point, const SiteSearch& search) {
  Target& target = search.target;
  if (!target.is_program())
    fail(point.span, "markers are in programs and libraries", "name the file with -x");
  std::map<std::string, SiteGroup> groups;
  std::vector<std::string> known;
  for (const elf::Marker& marker : elf::markers(*target.code())) {
    known.push_back(marker.provider + ':' + marker.name);
    const bool is_provider = !point.provider ||
                             base::glob_match(point.provider.text, marker.provider) ||
                             base::glob_match(point.provider.text, "sdt_" + marker.provider);
    if (!is_provider || !base::glob_match(point.name.text, marker.name) ||
        !target.is_live_code(marker.address))
      continue;
    Site site = site_at(marker.address, target);
    if (is_semaphore_hidden(marker, *target.code())) {
      search.warnings.push_back(
          {.message = fmt::format("{} will fire only in processes that run already: its semaphore "
                                  "shares a page of the file with another segment",
                                  known.back()),
           .hint = "link with -z separate-loadable-segments"});
    }
    site.marker = marker;
    site.label = '%' + known.back();
    groups.try_emplace(known.back(), SiteGroup{marker.name, {}})
        .first->second.sites.push_back(std::move(site));
  }
  if (groups.empty()) {
    const std::string typed = (point.provider ? point.provider.text + ':' : "") + point.name.text;
    const std::string hint = base::did_you_mean(typed, known);
    fail(point.span, fmt::format("{} has no marker '{}'", target.title(), typed),
         hint.empty() ? "'kprobe markers -x FILE' lists them" : hint);
  }
  std::vector<SiteGroup> all;
  for (auto& [name, group] : groups) all.push_back(std::move(group));
  return all;
}

std::vector<Object> marker_arguments(const elf::Marker& marker, const Target& target) {
  std::vector<Object> arguments;
  for (const std::string_view text : marker.arguments) {
    // "-4@OPERAND" is signed, and "8f@OPERAND" a float.
    const std::size_t at = text.find('@');
    const std::string_view prefix = at == std::string_view::npos ? "8" : text.substr(0, at);
    const int size = base::parse_integer<int>(prefix).value_or(0);
    const auto bytes = static_cast<unsigned>(std::abs(size % 16));
    Object& argument = arguments.emplace_back();
    argument.name = fmt::format("arg{}", arguments.size());
    argument.type =
        dwarf::integer_type(fmt::format("{}{}", size < 0 ? 's' : 'u', 8 * bytes), bytes, size < 0);
    try {
      if (!std::has_single_bit(bytes)) {
        argument.type = nullptr;
        throw Absence{"is not an integer, and the kernel has no type for it", ""};
      }
      argument.pieces = {Operand(text.substr(at + 1), target).piece()};
    } catch (const Absence& absence) {
      argument.pieces = {missing(absence.reason, absence.hint)};
    }
  }
  return arguments;
}

}  // namespace probe

#include "probe/site/markers.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "arch/architecture.h"
#include "base/suggest.h"
#include "base/text.h"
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

/// "8", "table+16", "4+table". May call refuse_value().
Expr sum_of_terms(std::string_view text, const Target& target) {
  Expr total = constant(0);
  for (text = base::trim(text); !text.empty();) {
    std::string_view term = text.substr(0, text.find_first_of("+-", 1));
    text.remove_prefix(term.size());
    if (term.starts_with('#')) term.remove_prefix(1);
    if (const auto number = parse_number(term)) {
      total = plus(total, *number);
      continue;
    }
    const std::vector<elf::Symbol> found =
        target.symbols().named(term.substr(term.starts_with('+') ? 1 : 0));
    if (found.size() != 1)
      refuse_value({fmt::format("is at '{}', which is not one symbol of the file", term)});
    total = binary(Operator::add, total, target.storage_at(found[0].address).expr);
  }
  return total;
}

Expr operand_register(const arch::Register& named, const Target& target) {
  if (target.architecture().register_name(named.number).empty()) refuse_value(in_vector_register());
  return named.shift == 0 ? reg(named.number) : bits(reg(named.number), named.shift, 8);
}

/// One operand in the assembler's syntax. May call refuse_value().
Piece read_operand(std::string_view text, const Target& target) {
  const std::optional<arch::AssemblerOperand> operand = target.architecture().parse_operand(text);
  if (!operand) refuse_value({fmt::format("is the operand '{}', which kprobe cannot read", text)});
  if (operand->is_thread_local)
    refuse_value({"is thread-local, and a probe cannot read the thread's base register"});
  if (operand->base && !operand->is_memory)
    return in_word(operand_register(*operand->base, target));
  Expr sum = sum_of_terms(operand->constant, target);
  if (operand->base) sum = binary(Operator::add, sum, operand_register(*operand->base, target));
  if (operand->index) {
    const Expr index = extend(operand_register(*operand->index, target), 8 * operand->index->size,
                              operand->is_index_signed);
    sum = binary(Operator::add, sum, binary(Operator::mul, index, constant(operand->scale)));
  }
  return operand->is_memory ? in_memory(sum) : in_word(sum);
}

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
        refuse_value({"is not an integer, and the kernel has no type for it"});
      }
      argument.pieces = {read_operand(text.substr(at + 1), target)};
    } catch (const base::Error& error) {
      argument.pieces = {missing(error)};
    }
  }
  return arguments;
}

}  // namespace probe

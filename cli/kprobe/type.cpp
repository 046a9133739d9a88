#include <fmt/ranges.h>

#include <memory>

#include "cli/kprobe/commands.h"
#include "cli/kprobe/json.h"
#include "cli/kprobe/output.h"
#include "cli/target_options.h"
#include "probe/target/types.h"

namespace cli::kprobe {
namespace {

struct TypeFlags {
  probe::TargetChoice target;
  bool json = false;
  std::vector<std::string> words;
};

/// "s32" for an integer, as a probe would record it.
std::string sign_and_width(const dwarf::TypePtr& declared) {
  const dwarf::TypePtr type = underlying(declared);
  if (!type->is_scalar()) return {};
  return fmt::format("{}{}",
                     type->kind == dwarf::Type::Kind::pointer ? 'x'
                     : type->is_signed                        ? 's'
                                                              : 'u',
                     8 * type->size);
}

void print_type(const dwarf::TypePtr& declared) {
  const dwarf::TypePtr type = underlying(declared);
  const std::string scalar = sign_and_width(type);
  print_line(fmt::format("{}{}: {} bytes{}", spell(declared),
                         type == declared ? "" : " = " + spell(type), size_of(type),
                         scalar.empty() ? "" : ", " + scalar));
  for (const dwarf::Enumerator& each : type->enumerators()) {
    const std::string number = type->is_signed
                                   ? std::to_string(each.number)
                                   : std::to_string(static_cast<std::uint64_t>(each.number));
    print_line(fmt::format("  {} = {}", each.name, number));
  }
  if (!type->is_record()) return;
  print_line("  offset   size  type  member");
  for (const dwarf::Member& member : visible_members(type)) {
    const bool is_bits = member.bit_size != 0;
    print_line(fmt::format(
        "  {:>6} {:>6}  {:4}  {}{}",
        is_bits ? fmt::format("{}.{}", member.bit_offset / 8, member.bit_offset % 8)
                : std::to_string(member.bit_offset / 8),
        size_of(member.type), sign_and_width(member.type), spell(member.type, member.name),
        is_bits ? fmt::format(":{}", member.bit_size) : ""));
  }
}

int type(const TypeFlags& flags) {
  const probe::TypeName name = probe::parse_type(fmt::format("{}", fmt::join(flags.words, " ")));
  ReportingTargets targets(flags.target, true);
  const probe::Types types(targets.chosen(), {});
  const std::vector<dwarf::TypePtr> found = types.find_all(name);
  if (flags.json) print_json(found);
  for (const dwarf::TypePtr& each : found) {
    if (!flags.json) print_type(each);
  }
  return 0;
}

}  // namespace

Command type_command() {
  const auto flags = std::make_shared<TypeFlags>();
  return {.name = "type",
          .summary = "Show a type's members, with their offsets, sizes and signs.",
          .examples = "  kprobe type struct file\n  kprobe type -m tun tun_struct",
          .options = target_options(flags->target, {{"--json", "", "Print JSON", &flags->json}}),
          .operands = {"NAME", &flags->words, true},
          .run = [flags] { return type(*flags); }};
}

}  // namespace cli::kprobe

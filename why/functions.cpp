#include "why/functions.h"

#include <fmt/core.h>

#include <unordered_map>

#include "trace/format/field_text.h"
#include "trace/model/symbols.h"
#include "why/lines.h"

namespace why {

ResultType ResultType::of(const dwarf::TypePtr& type, const probe::Target& target) {
  const dwarf::TypePtr plain = underlying(type);
  const std::uint64_t size = plain->is_scalar() ? size_of(plain) : 0;
  return {.size = size <= 8 ? static_cast<unsigned>(size) : 0,
          .is_pointer = plain->kind == dwarf::Type::Kind::pointer,
          .is_signed = plain->is_signed,
          .is_in_program = target.is_program()};
}

Failure ResultType::read(std::uint64_t result) const {
  const unsigned spare = 64 - 8 * size;
  const std::uint64_t top = result << spare;
  const std::int64_t value =
      is_signed ? static_cast<std::int64_t>(top) >> spare : static_cast<std::int64_t>(top >> spare);
  Failure failure{value, size};
  // In a program, -1 mostly says that the reason lies elsewhere.
  if (value < 0 && value >= -trace::format::kMaxErrno && !(is_in_program && value == -1))
    failure.name = trace::format::errno_name(static_cast<int>(-value));
  if (is_pointer && value == 0) failure.name = "NULL";
  if (size == 1 && (value == 0 || value == 1)) failure.name = value == 0 ? "false" : "true";
  return failure;
}

std::optional<Failure> ResultType::failure(std::uint64_t result) const {
  if (!can_hold_errno()) return std::nullopt;
  const Failure found = read(result);
  const bool is_errno = found.value < 0 && found.value >= -trace::format::kMaxErrno;
  return is_errno || (found.value == 0 && is_pointer) ? std::optional(found) : std::nullopt;
}

struct Functions::File {
  explicit File(const probe::SiteSearch& search);

  [[nodiscard]] Callee callee_at(std::uint64_t address);

  probe::Target& target;
  std::vector<arch::HiddenEdge> edges;
  std::unordered_map<std::uint64_t, std::string_view> labels;
  trace::model::Symbols linked;  // Of a program, with its PLT entries.
  Lines lines;
  std::optional<probe::Barriers> barriers;
  std::map<std::uint64_t, FollowedFunction> functions;         // By their entry.
  std::unordered_map<std::uint64_t, FollowedFunction*> found;  // By what was asked.
};

Functions::File::File(const probe::SiteSearch& search) : target(search.target), lines(search) {
  if (target.code() == nullptr || target.debug_info() == nullptr) return;
  const elf::File& file = *target.code();
  edges = arch::hidden_edges(file, target.symbols());
  if (target.is_program())
    linked = trace::model::Symbols::of_file(elf::read_symbols(file), file, file);
  for (const elf::Symbol& symbol : target.symbols().all()) {
    // The linker's marks share addresses with the kernel's thunks, which are plain labels too.
    const bool is_thunk = symbol.name.starts_with("__x86_");
    const bool is_label = symbol.kind == elf::Symbol::Kind::label && !symbol.name.starts_with('$');
    if (is_thunk || (is_label && !labels.contains(symbol.address)))
      labels[symbol.address] = symbol.name;
  }
}

Callee Functions::File::callee_at(std::uint64_t address) {
  Callee callee;
  if (const auto label = labels.find(address); label != labels.end()) callee.name = label->second;
  if (const auto symbol = target.symbols().function_at(address);
      symbol && symbol->address == address && !callee.name.starts_with("__x86_")) {
    callee.name = symbol->name;
  }
  // The kernel's calls all keep to the ABI, which spares it a look at each callee's unit.
  if (!target.is_program()) return callee;
  if (const elf::Symbol* symbol = linked.find(address))
    callee.name = symbol->name.substr(0, symbol->name.find('@'));
  if (const dwarf::Die die = target.debug_info()->function_at(address)) {
    callee.returns = !die.flag(DW_AT_noreturn);
    callee.has_result = bool(die.reference(DW_AT_type));
  }
  return callee;
}

Functions::Functions(probe::Targets& targets, probe::Warnings& warnings)
    : targets_(targets), warnings_(warnings) {}

Functions::~Functions() = default;

Functions::File& Functions::file_of(probe::Target& target) {
  std::unique_ptr<File>& file = files_[&target];
  if (!file) {
    const probe::TargetChoice& choice = targets_.choice();
    file = std::make_unique<File>(
        probe::SiteSearch{target, warnings_, false, choice.source, choice.progress});
  }
  return *file;
}

probe::Barriers& Functions::barriers(probe::Target& target) {
  File& file = file_of(target);
  return file.barriers ? *file.barriers : file.barriers.emplace(target);
}

FollowedFunction& Functions::require(probe::Target& target, std::uint64_t address) {
  const dwarf::Die die =
      target.code() != nullptr ? probe::function_described_at(address, target) : dwarf::Die();
  // An assembler describes its functions too, but not what they return.
  if (!die || !die.entry() || die.unit().number(DW_AT_language) == DW_LANG_Mips_Assembler)
    throw base::Error({.message = fmt::format("{} has no debuginfo", target.describe(address))});
  File& file = file_of(target);
  if (const auto known = file.functions.find(*die.entry()); known != file.functions.end())
    return known->second;
  FollowedFunction function{.name = std::string(die.name()),
                            .address = probe::call_address(die, target),
                            .die = die,
                            .code = Code(*target.code(), *die.entry(), die.ranges(), file.edges,
                                         [&](std::uint64_t at) { return file.callee_at(at); }),
                            .result = ResultType::of(target.debug_info()->type_of(die), target),
                            .target = &target,
                            .lines = &file.lines};
  function.code.structs = {die, *target.debug_info()};
  return file.functions.emplace(*die.entry(), std::move(function)).first->second;
}

FollowedFunction* Functions::find(probe::Target& target, std::uint64_t address) {
  const auto [known, is_new] = file_of(target).found.try_emplace(address);
  try {
    if (is_new) known->second = &require(target, address);
  } catch (const base::Error&) {
    // It is named as the function that returned the error, and not looked into.
  }
  return known->second;
}

}  // namespace why

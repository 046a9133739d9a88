#include "tracefs/probes/listing.h"

#include <fmt/core.h>

#include <map>
#include <memory>

#include "base/file.h"
#include "base/text.h"
#include "elf/kallsyms.h"
#include "elf/locate.h"
#include "probe/site/functions.h"

namespace tracefs {
namespace {

/// Names the places of other tools' probes, which count from _text or from the start of a file.
class PlaceNames {
 public:
  std::string of(const Definition& site) {
    const std::string suffix = site.is_return ? "%return" : "";
    if (site.kind == ProbeKind::kprobe) return in_kernel(site.place) + suffix;
    const std::size_t colon = site.place.rfind(':');
    const std::string path = probed_path(site);
    const std::string offset =
        site.place.substr(colon + 1, site.place.find('(', colon) - colon - 1);
    return fmt::format("{}{} in {}", in_file(path, offset), suffix, path);
  }

 private:
  struct Program {
    std::shared_ptr<elf::File> file;
    elf::SymbolTable symbols;
  };

  static std::optional<std::string> name_in(const elf::SymbolTable& symbols,
                                            std::uint64_t address) {
    const auto symbol = symbols.function_at(address);
    if (!symbol) return std::nullopt;
    const std::string name = symbol->name.starts_with("_Z") ? probe::source_spelling(*symbol)
                                                            : std::string(symbol->name);
    return address == symbol->address ? name
                                      : fmt::format("{}+{}", name, address - symbol->address);
  }

  /// The kernel is slow to list its symbols, so they come from its vmlinux if that is here.
  void read_kernel() {
    vmlinux_ = elf::find_vmlinux(elf::running_release(), elf::running_kernel_build_id(), {}).file;
    if (vmlinux_) {
      kernel_ = elf::SymbolTable(elf::read_symbols(*vmlinux_));
      return;
    }
    kallsyms_.emplace(base::try_read_file("/proc/kallsyms").value_or(""));
    if (kallsyms_->has_addresses() && kallsyms_->modules().contains(""))
      kernel_ = elf::SymbolTable(kallsyms_->modules().at(""));
  }

  std::string in_kernel(const std::string& place) {
    const std::size_t plus = place.find('+');
    const std::string anchor = place.substr(0, plus);
    const auto offset = base::parse_integer<std::uint64_t>(place.substr(plus + 1));
    if (!probe::Target::is_kernel_anchor(anchor) || !offset) return place;
    if (!vmlinux_ && !kallsyms_) read_kernel();
    const auto [start, is_new] = anchors_.try_emplace(anchor);
    if (is_new) start->second = kernel_.address_of(anchor);
    return start->second ? name_in(kernel_, *start->second + *offset).value_or(place) : place;
  }

  std::string in_file(const std::string& path, const std::string& offset) {
    const auto [entry, is_new] = programs_.try_emplace(path);
    Program& program = entry->second;
    if (is_new) program.file = elf::File::try_open(path);
    if (is_new && program.file)
      program.symbols = elf::SymbolTable(elf::read_symbols(*program.file));
    const auto number =
        base::parse_integer<std::uint64_t>(offset.substr(offset.starts_with("0x") ? 2 : 0), 16);
    const auto address = program.file && number ? program.file->address_of(*number) : std::nullopt;
    const auto name = address ? name_in(program.symbols, *address) : std::nullopt;
    return name.value_or(number ? fmt::format("{:#x}", *number) : offset);
  }

  std::shared_ptr<const elf::File> vmlinux_;
  std::optional<elf::Kallsyms> kallsyms_;
  elf::SymbolTable kernel_;
  std::map<std::string, std::optional<std::uint64_t>> anchors_;
  std::map<std::string, Program> programs_;
};

}  // namespace

EventPattern::EventPattern(std::string_view text) {
  text = base::trim(text);
  const std::size_t separator = text.find_first_of(":/");
  name = text.substr(separator + 1);
  if (separator != std::string_view::npos && separator > 0) group = text.substr(0, separator);
}

bool EventPattern::matches(const EventName& event) const {
  return base::glob_match(group, event.group) && base::glob_match(name, event.name);
}

std::vector<Listed> list_probes(const Tracefs& tracefs, const EventPattern& pattern) {
  std::vector<Listed> all;
  PlaceNames names;
  for (const auto& [event, sites] : tracefs.probes()) {
    if (!pattern.matches(event)) continue;
    Listed& listed = all.emplace_back(Listed{event, sites});
    if (const auto notes = tracefs.notes().read(sites)) {
      listed.places = notes->places;
      listed.spec = notes->spec;
      if (notes->file) listed.file_change = find_change(sites.front(), *notes->file);
      for (const schema::Value& value : notes->values) listed.values.push_back(value.name);
      continue;
    }
    for (const Definition& site : sites) listed.places.push_back(names.of(site));
    for (const Argument& argument : sites.front().arguments) listed.values.push_back(argument.name);
  }
  return all;
}

}  // namespace tracefs

#include "live/readings.h"

#include <algorithm>

#include "base/file.h"
#include "bpf/snapshot.h"
#include "trace/format/field_text.h"
#include "trace/format/json.h"
#include "trace/format/json_writer.h"

namespace live {

Readings::Readings(const probe::Tap& tap)
    : kernel_{.function_at = [this](std::uint64_t address) { return symbol_at(address); }} {
  bpf::Snapshot snapshot = bpf::take_snapshot(tap);
  format_.emplace(tap.plan.event.group, snapshot.format, kernel_);
  payload_ = std::move(snapshot.payload);
}

std::optional<trace::format::Function> Readings::symbol_at(std::uint64_t address) {
  if (!kallsyms_) kallsyms_.emplace(base::try_read_file("/proc/kallsyms").value_or(""));
  // A module's last symbol has no known end, so the nearest of all is taken.
  const elf::Symbol* nearest = nullptr;
  for (const auto& [module, symbols] : kallsyms_->modules()) {
    const auto after = std::ranges::upper_bound(symbols, address, {}, &elf::Symbol::address);
    if (after == symbols.begin()) continue;
    const elf::Symbol& symbol = *std::prev(after);
    if (nearest == nullptr || symbol.address > nearest->address) nearest = &symbol;
  }
  if (nearest == nullptr || address - nearest->address >= std::max<std::uint64_t>(nearest->size, 1))
    return std::nullopt;
  return trace::format::Function{nearest->name, nearest->address};
}

trace::format::Value Readings::value(std::string_view name) const {
  const trace::format::Field* field = format_->find(name);
  return field != nullptr ? field->read(payload_) : trace::format::Value();
}

void Readings::print_text(trace::format::Buffer& out) const {
  for (const trace::format::Field& field : format_->fields()) {
    out.add(field.name + " = ");
    trace::format::add_field(out, field, payload_, kernel_);
    out.add('\n');
  }
}

void Readings::print_json(trace::format::Buffer& out) const {
  trace::format::JsonWriter json(out);
  std::vector<std::string_view> cut;
  json.begin_object();
  for (const trace::format::Field& field : format_->fields()) {
    trace::format::add_json_field(json.key(field.name).next_value(), field, payload_);
    if (field.read(payload_).is_cut()) cut.push_back(field.name);
  }
  if (!cut.empty()) {
    json.key("$cut").begin_array();
    for (const std::string_view name : cut) json.value(name);
    json.end_array();
  }
  json.end_object().end_line();
}

}  // namespace live

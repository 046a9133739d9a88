#include "trace/script/dump.h"

#include <fmt/ranges.h>

#include <array>
#include <map>

#include "base/text.h"
#include "trace/format/sheet.h"
#include "trace/model/session.h"
#include "trace/script/record_text.h"

namespace trace::script {
namespace {

using data::Record;
using format::Output;

void add_line(Output& out, std::string_view label, std::string_view text) {
  if (!text.empty()) out.add(fmt::format("# {} : {}\n", label, base::printable(text)));
}

std::string seconds(std::uint64_t time) {
  return format::Sheet::text(format::Sheet::Moment{time});
}

std::string sample_type_text(std::uint64_t bits) {
  static constexpr auto kNames = std::to_array<std::string_view>({"IP",
                                                                  "TID",
                                                                  "TIME",
                                                                  "ADDR",
                                                                  "READ",
                                                                  "CALLCHAIN",
                                                                  "ID",
                                                                  "CPU",
                                                                  "PERIOD",
                                                                  "STREAM_ID",
                                                                  "RAW",
                                                                  "BRANCH_STACK",
                                                                  "REGS_USER",
                                                                  "STACK_USER",
                                                                  "WEIGHT",
                                                                  "DATA_SRC",
                                                                  "IDENTIFIER",
                                                                  "TRANSACTION",
                                                                  "REGS_INTR",
                                                                  "PHYS_ADDR",
                                                                  "AUX",
                                                                  "CGROUP",
                                                                  "DATA_PAGE_SIZE",
                                                                  "CODE_PAGE_SIZE",
                                                                  "WEIGHT_STRUCT"});
  std::vector<std::string_view> names;
  for (std::size_t bit = 0; bit < kNames.size(); ++bit) {
    if ((bits >> bit & 1) != 0) names.push_back(kNames[bit]);
  }
  return fmt::format("{}", fmt::join(names, "|"));
}

std::string command_line(base::ByteReader in) {
  // OpenHarmony's recorder writes one string in place of the list.
  if (base::ByteReader(in).read<std::uint32_t>() + std::size_t{8} > in.rest().size())
    return std::string(data::read_string(in));
  std::string command;
  for (auto count = in.read<std::uint32_t>(); count > 0; --count) {
    command += data::read_string(in);
    command += ' ';
  }
  return command;
}

void print_machine(const data::Metadata& metadata, Output& out) {
  add_line(out, "hostname", metadata.text(data::kFeatureHostname));
  add_line(out, "os release", metadata.text(data::kFeatureOsRelease));
  add_line(out, "perf version", metadata.text(data::kFeatureVersion));
  add_line(out, "arch", metadata.text(data::kFeatureArch));
  if (auto in = metadata.feature(data::kFeatureNrCpus)) {
    const auto available = in->read<std::uint32_t>();
    add_line(out, "nrcpus online", std::to_string(in->read<std::uint32_t>()));
    add_line(out, "nrcpus avail", std::to_string(available));
  }
  add_line(out, "cpudesc", metadata.text(data::kFeatureCpuDesc));
  add_line(out, "cpuid", metadata.text(data::kFeatureCpuId));
  if (auto in = metadata.feature(data::kFeatureTotalMem)) {
    add_line(out, "total memory", fmt::format("{} kB", in->read<std::uint64_t>()));
  }
  if (auto in = metadata.feature(data::kFeatureCmdline))
    add_line(out, "cmdline", command_line(*in));
}

void add_hex_dump(std::string_view bytes, Output& out) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += 16) {
    const std::string_view row = bytes.substr(offset, 16);
    out.add(fmt::format(".  {:04x}: ", offset));
    const std::size_t start = out.size();
    for (const char byte : row) {
      out.add(' ');
      out.add_hex(byte >> 4 & 15);
      out.add_hex(byte & 15);
    }
    out.align_left(start, 50);
    for (const char byte : row) out.add(byte >= ' ' && byte <= '~' ? byte : '.');
    out.add('\n');
  }
}

/// The names of the events, which may have to be taken from their formats.
std::vector<std::string> event_names(const data::Metadata& metadata) {
  model::Session session(metadata, {.decoding = format::Decoding::raw});
  session.learn_types();
  std::vector<std::string> names;
  for (const model::EventType& type : session.types()) names.push_back(base::printable(type.name));
  return names;
}

}  // namespace

void print_header(const data::Reader& reader, Output& out) {
  const data::Metadata& metadata = reader.metadata();
  out.add("# ========\n");
  if (const auto& header = reader.header()) {
    add_line(out, "data offset   ", std::to_string(header->data.offset));
    add_line(out, "data size     ", std::to_string(header->data.size));
  }
  print_machine(metadata, out);
  const std::vector<std::string> names = event_names(metadata);
  for (const data::EventAttr& event : metadata.events()) {
    const perf_event_attr& attr = event.attr;
    add_line(out, "event",
             fmt::format(
                 "name = {}, id = {{ {} }}, type = {}, config = {:#x}, {} = {}, sample_type = {}",
                 names[event.index], fmt::join(event.ids, ", "), attr.type, attr.config,
                 attr.freq != 0 ? "sample_freq" : "sample_period", attr.sample_period,
                 sample_type_text(attr.sample_type)));
  }
  if (auto in = metadata.feature(data::kFeatureSampleTime)) {
    add_line(out, "time of first sample", seconds(in->read<std::uint64_t>()));
    add_line(out, "time of last sample", seconds(in->read<std::uint64_t>()));
  }
  out.add("# ========\n#\n");
  out.flush();
}

void dump_records(data::Reader& reader, Output& out) {
  const data::Metadata& metadata = reader.metadata();
  try {
    while (const std::optional<Record> record = reader.next()) {
      out.add(fmt::format("\n{:#x}@{} [{:#x}]: event: {}\n.\n. ... raw event: size {} bytes\n",
                          record->offset(), base::printable(record->block->name), record->size,
                          record->type, record->size));
      add_hex_dump(record->bytes(), out);
      out.add(fmt::format("\n{} {:#x} [{:#x}]: {}\n", metadata.time_of(*record), record->offset(),
                          record->size, describe_record(*record, metadata.event_of(*record))));
      out.flush_if_full();
    }
  } catch (const base::Error&) {
    out.flush();
    throw;
  }
  out.flush();
}

void print_record_counts(data::Reader& reader, Output& out) {
  std::map<std::uint32_t, std::uint64_t> records;
  std::map<std::size_t, std::uint64_t> samples;
  std::uint64_t total = 0;
  std::exception_ptr damage;
  try {
    while (const std::optional<Record> record = reader.next()) {
      ++total;
      ++records[record->type];
      if (record->type != PERF_RECORD_SAMPLE) continue;
      if (const data::EventAttr* event = reader.metadata().event_of(*record))
        ++samples[event->index];
    }
  } catch (const base::Error&) {
    damage = std::current_exception();
  }
  out.add(fmt::format("\nAggregated stats:\n{:>16} events: {:10}\n", "TOTAL", total));
  for (const auto& [type, count] : records) {
    out.add(fmt::format("{:>16} events: {:10}  ({:4.1f}%)\n", type_name(type), count,
                        100.0 * static_cast<double>(count) / static_cast<double>(total)));
  }
  out.flush();
  const std::vector<std::string> names = event_names(reader.metadata());
  for (const auto& [index, count] : samples) {
    out.add(fmt::format("{} stats:\n{:>16} events: {:10}\n", names[index], "SAMPLE", count));
  }
  out.flush();
  if (damage) std::rethrow_exception(damage);
}

}  // namespace trace::script

#include "trace/script/text_fields.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"

namespace trace::script {
namespace {

struct Named {
  std::string_view name;
  std::uint32_t value;
  std::uint64_t needs = 0;  // PERF_SAMPLE_*
};

constexpr auto kFields = std::to_array<Named>({
    {"comm", kComm},
    {"pid", kPid, PERF_SAMPLE_TID},
    {"tid", kTid, PERF_SAMPLE_TID},
    {"cpu", kCpu, PERF_SAMPLE_CPU},
    {"misc", kMisc},
    {"time", kTime, PERF_SAMPLE_TIME},
    {"period", kPeriod},
    {"event", kEvent},
    {"trace", kTrace},
    {"addr", kAddr, PERF_SAMPLE_ADDR},
    {"data_src", kDataSource, PERF_SAMPLE_DATA_SRC},
    {"weight", kWeight, PERF_SAMPLE_WEIGHT_TYPE},
    {"ins_lat", kInstructionLatency, PERF_SAMPLE_WEIGHT_STRUCT},
    {"ip", kIp, PERF_SAMPLE_IP},
    {"sym", kSym},
    {"symoff", kSymOffset},
    {"dso", kDso},
    {"srcline", kSourceLine},
    {"iregs", kInterruptRegisters, PERF_SAMPLE_REGS_INTR},
    {"uregs", kUserRegisters, PERF_SAMPLE_REGS_USER},
    {"brstack", kBranches, PERF_SAMPLE_BRANCH_STACK},
    {"brstacksym", kBranchSymbols, PERF_SAMPLE_BRANCH_STACK},
    {"phys_addr", kPhysicalAddress, PERF_SAMPLE_PHYS_ADDR},
});

constexpr auto kTypes = std::to_array<Named>({{"hw", PERF_TYPE_HARDWARE},
                                              {"sw", PERF_TYPE_SOFTWARE},
                                              {"trace", PERF_TYPE_TRACEPOINT},
                                              {"raw", PERF_TYPE_RAW},
                                              {"break", PERF_TYPE_BREAKPOINT}});

constexpr std::uint32_t kPlace = kIp | kSym | kSymOffset | kDso;

std::uint32_t look_up(const auto& table, std::string_view name, std::string_view what) {
  std::vector<std::string_view> names;
  for (const Named& entry : table) {
    if (entry.name == name) return entry.value;
    names.push_back(entry.name);
  }
  const std::string hint = base::did_you_mean(name, names);
  throw base::Error(
      {.message = fmt::format("-F has no {} '{}'", what, name),
       .hint = hint.empty() ? fmt::format("there are {}", fmt::join(names, ", ")) : hint});
}

std::uint32_t defaults(std::uint32_t type, bool tracepoints_have_stacks) {
  const std::uint32_t common = kComm | kTid | kCpu | kTime | kEvent;
  if (type == PERF_TYPE_TRACEPOINT) return common | kTrace | (tracepoints_have_stacks ? kPlace : 0);
  const std::uint32_t memory =
      kAddr | kDataSource | kWeight | kInstructionLatency | kPhysicalAddress;
  return common | kPeriod | kPlace | (type == PERF_TYPE_RAW ? memory : 0);
}

}  // namespace

void TextFields::change(std::string_view text) {
  Change change;
  if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    change.type = look_up(kTypes, base::trim(text.substr(0, colon)), "event type");
    text.remove_prefix(colon + 1);
  }
  change.replaces = base::trim(text).empty();
  for (std::string_view name : base::split(text, ',')) {
    name = base::trim(name);
    if (name.empty()) continue;
    if (name.front() == '-') {
      change.removed |= look_up(kFields, name.substr(1), "field");
    } else if (name.front() == '+') {
      change.added |= look_up(kFields, name.substr(1), "field");
    } else {
      change.added |= look_up(kFields, name, "field");
      change.replaces = true;
    }
  }
  changes_.push_back(change);
}

std::vector<std::uint32_t> TextFields::choose(const std::deque<model::EventType>& types,
                                              bool show_stacks) const {
  // As in perf, any change to the tracepoints' parts takes their stacks away, unless it names ip.
  const bool is_changed = std::ranges::any_of(changes_, [](const Change& change) {
    return change.type.value_or(PERF_TYPE_TRACEPOINT) == PERF_TYPE_TRACEPOINT;
  });
  const bool tracepoints_have_stacks =
      show_stacks && !is_changed && std::ranges::any_of(types, [](const model::EventType& type) {
        return type.attr->attr.type == PERF_TYPE_TRACEPOINT &&
               type.attr->samples(PERF_SAMPLE_CALLCHAIN);
      });
  std::vector<std::uint32_t> chosen;
  std::uint32_t asked = 0;
  std::uint32_t available = 0;
  for (const model::EventType& type : types) {
    std::uint32_t fields = defaults(type.attr->attr.type, tracepoints_have_stacks);
    for (const Change& change : changes_) {
      if (change.type && change.type != type.attr->attr.type) continue;
      if (change.replaces) fields = 0;
      fields |= change.added;
      fields &= ~change.removed;
      asked |= change.added;
    }
    for (const Named& field : kFields) {
      if (field.needs == 0 || type.attr->samples(field.needs)) {
        available |= field.value;
      } else {
        fields &= ~field.value;
      }
    }
    chosen.push_back(fields);
  }
  for (const Named& field : kFields) {
    if ((asked & ~available & field.value) == 0) continue;
    throw base::Error({.message = fmt::format("the samples have no '{}'", field.name),
                       .hint = "leave it out of -F, or record it"});
  }
  return chosen;
}

}  // namespace trace::script

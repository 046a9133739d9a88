#include "trace/record/features.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <map>

#include "base/file.h"
#include "base/text.h"
#include "trace/data/encode.h"
#include "trace/record/system.h"

namespace trace::record {
namespace {

using data::append;
using data::encode_string;

std::uint32_t count_of(const auto& items) {
  return static_cast<std::uint32_t>(items.size());
}

std::string tracing_data(const Plan& plan) {
  const tracefs::Tracefs& tracefs = *plan.tracefs;
  std::map<std::string, std::map<std::string, std::string>> groups;
  for (const Event& event : plan.events) {
    if (!event.tracepoint || event.is_hidden) continue;
    groups[event.tracepoint->group][event.tracepoint->name] = event.format;
  }
  std::string out = "\x17\x08\x44tracing";
  const auto add_name = [&](std::string_view name) { data::append_padded(out, name, 1); };
  const auto add_text = [&](const std::string& text) {
    append(out, std::uint64_t{text.size()});
    out += text;
  };
  add_name("0.6");
  append(out, std::endian::native == std::endian::big, std::uint8_t{sizeof(long)},
         static_cast<std::uint32_t>(::sysconf(_SC_PAGESIZE)));
  for (const std::string name : {"header_page", "header_event"}) {
    add_name(name);
    add_text(tracefs.read("events/" + name));
  }
  const auto add_formats = [&](const std::map<std::string, std::string>& formats) {
    append(out, count_of(formats));
    for (const auto& [name, format] : formats) add_text(format);
  };
  add_formats(groups["ftrace"]);
  groups.erase("ftrace");
  append(out, count_of(groups));
  for (const auto& [group, formats] : groups) {
    add_name(group);
    add_formats(formats);
  }
  // Some events hold only the address of a constant string, and this file has its text.
  const std::string strings = base::try_read_file(tracefs.path("printk_formats")).value_or("");
  append(out, std::uint32_t{0} /* kallsyms */, count_of(strings));
  out += strings;
  add_text("");  // saved_cmdlines
  return out;
}

std::string command_line() {
  const std::string text = base::try_read_file("/proc/self/cmdline").value_or("");
  std::vector<std::string_view> words = base::split(text, '\0');
  if (!words.empty()) words.pop_back();
  std::string out;
  append(out, count_of(words));
  for (const std::string_view word : words) out += encode_string(word);
  return out;
}

void add_groups(data::Metadata& metadata, const std::vector<Event>& events) {
  std::map<std::uint32_t, std::uint32_t> members;  // By leader.
  for (std::uint32_t index = 0, leader = 0; index < events.size(); ++index) {
    if (events[index].is_member) {
      members[leader] = index + 1 - leader;
    } else {
      leader = index;
    }
  }
  if (members.empty()) return;
  std::string out;
  append(out, count_of(members));
  for (const auto& [leader, count] : members) {
    out += encode_string("{anon_group}");
    append(out, leader, count);
  }
  metadata.set_feature(data::kFeatureGroupDesc, std::move(out));
}

void add_clock(data::Metadata& metadata, clockid_t clock) {
  const auto nanoseconds = [](int (*ask)(clockid_t, timespec*), clockid_t which) {
    timespec time{};
    ask(which, &time);
    return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  std::string resolution;
  append(resolution, nanoseconds(::clock_getres, clock));
  metadata.set_feature(data::kFeatureClockId, std::move(resolution));
  constexpr std::uint32_t kVersion = 1;
  std::string reference;
  append(reference, kVersion, clock, nanoseconds(::clock_gettime, CLOCK_REALTIME),
         nanoseconds(::clock_gettime, clock));
  metadata.set_feature(data::kFeatureClockData, std::move(reference));
}

void add_host(data::Metadata& metadata) {
  utsname names{};
  ::uname(&names);
  metadata.set_feature(data::kFeatureHostname, encode_string(names.nodename));
  metadata.set_feature(data::kFeatureOsRelease, encode_string(names.release));
  metadata.set_feature(data::kFeatureVersion, encode_string("ktrace " PROJECT_VERSION));
  metadata.set_feature(data::kFeatureArch, encode_string(names.machine));
  std::string cpus;
  append(cpus, present_cpus().back() + 1, count_of(online_cpus()));
  metadata.set_feature(data::kFeatureNrCpus, std::move(cpus));
  struct sysinfo system {};
  ::sysinfo(&system);
  std::string memory;
  append(memory, std::uint64_t{system.totalram} * system.mem_unit / 1024);
  metadata.set_feature(data::kFeatureTotalMem, std::move(memory));
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line) && !line.empty();) {
    if (!line.starts_with("model name")) continue;
    metadata.set_feature(data::kFeatureCpuDesc,
                         encode_string(base::trim(line.substr(line.find(':') + 1))));
  }
}

}  // namespace

data::Metadata describe_plan(const Plan& plan, std::vector<std::vector<std::uint64_t>> ids) {
  data::Metadata metadata("the live stream");
  ids.resize(plan.events.size());
  // A LOST record may still bear the id of a hidden event, so the tracker takes those over.
  std::vector<std::uint64_t> hidden_ids;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (plan.events[index].is_hidden) std::ranges::copy(ids[index], std::back_inserter(hidden_ids));
  }
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const Event& event = plan.events[index];
    if (event.is_hidden) continue;
    if (event.is_tracker) std::ranges::copy(hidden_ids, std::back_inserter(ids[index]));
    perf_event_attr attr = event.attr;
    attr.write_backward = 0;  // The rings hand over their records oldest first.
    metadata.add_event(attr, std::move(ids[index]), event.name);
  }
  if (plan.tracefs) metadata.set_feature(data::kFeatureTracingData, tracing_data(plan));
  add_host(metadata);
  metadata.set_feature(data::kFeatureCmdline, command_line());
  add_groups(metadata, plan.events);
  const perf_event_attr& attr = plan.tracker().attr;
  if (attr.use_clockid != 0) add_clock(metadata, attr.clockid);
  return metadata;
}

}  // namespace trace::record

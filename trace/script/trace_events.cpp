#include "trace/script/trace_events.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/format/json.h"

namespace trace::script {
namespace {

using format::JsonWriter;

/// Above any real id. The CPUs are shown as the threads of one process, and each has an idle task.
constexpr std::int32_t kCpuProcess = 1 << 23;
constexpr std::int32_t kIdleThreads = 1 << 24;
/// Entries whose returns were missed must not pile up.
constexpr std::size_t kMaxOpenCalls = 1024;

/// What the entry would be called, if `name` is that of a return.
std::vector<std::string> entry_names(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [exit, entry] : {std::pair<std::string_view, const char*>{"__return", ""},
                                    {"sys_exit", "sys_enter"},
                                    {"_exit", "_entry"},
                                    {"_exit", "_enter"},
                                    {"_end", "_begin"},
                                    {"_end", "_start"}}) {
    if (const std::size_t at = name.rfind(exit); at != std::string::npos) {
      names.push_back(std::string(name).replace(at, exit.size(), entry));
    }
  }
  return names;
}

void write_microseconds(JsonWriter& json, std::uint64_t nanoseconds) {
  format::Buffer& out = json.next_value();
  out.add_decimal(nanoseconds / 1000);
  out.add('.');
  const std::size_t fraction = out.size();
  out.add_decimal(nanoseconds % 1000);
  out.align_right(fraction, 3, '0');
}

}  // namespace

TraceEventPrinter::TraceEventPrinter(model::Session& session, format::Output& out)
    : session_(session), out_(out) {
  JsonWriter(out_).begin_object().member("displayTimeUnit", "ns").key("traceEvents").begin_array();
}

void TraceEventPrinter::begin() {
  const auto& types = session_.types();
  roles_.assign(types.size(), {});
  for (const model::EventType& type : types) {
    if (type.format == nullptr) continue;
    if (type.name == "sched:sched_switch" && type.format->find("prev_comm") &&
        type.format->find("prev_pid")) {
      roles_[type.index].kind = Role::Kind::task_switch;
    }
    for (const std::string& name : entry_names(type.name)) {
      const auto entry = std::ranges::find(types, name, &model::EventType::name);
      if (entry == types.end()) continue;
      roles_[entry->index].kind = Role::Kind::entry;
      roles_[type.index].kind = Role::Kind::exit;
      roles_[type.index].entry = entry->index;
    }
  }
}

JsonWriter TraceEventPrinter::begin_event(std::string_view phase, std::string_view name,
                                          const data::Stamp& stamp) {
  out_.add(std::exchange(separator_, ",\n"));
  JsonWriter json(out_);
  json.begin_object().member("ph", phase).member("name", name);
  json.member("pid", stamp.pid).member("tid", stamp.tid);
  write_microseconds(json.key("ts"), stamp.time);
  return json;
}

void TraceEventPrinter::end_event(JsonWriter& json) {
  json.end_object().end_object();
  out_.flush_if_full();
}

void TraceEventPrinter::add_slice(std::string_view name, const data::Stamp& start,
                                  std::uint64_t end, std::string_view arguments) {
  JsonWriter json = begin_event("X", name, start);
  write_microseconds(json.key("dur"), end - std::min(end, start.time));
  json.key("args").begin_object().next_value().add(arguments);
  end_event(json);
}

void TraceEventPrinter::add_instant(const Open& open) {
  JsonWriter json = begin_event("i", session_.types()[open.type].name, open.stamp);
  json.member("s", "t").key("args").begin_object().next_value().add(open.arguments);
  end_event(json);
}

void TraceEventPrinter::add_name(std::string_view kind, const data::Stamp& stamp,
                                 std::string_view name) {
  JsonWriter json = begin_event("M", fmt::format("{}_name", kind), stamp);
  json.key("args").begin_object().member("name", name);
  end_event(json);
}

std::string TraceEventPrinter::arguments_of(const model::Event& event, std::string_view prefix) {
  text_.clear();
  JsonWriter json(text_);
  json.member(std::string(prefix) + "$cpu", event.cpu);
  if (event.type->format == nullptr) {
    json.member("symbol", session_.frame_of(event).symbol_name());
  } else {
    for (const format::Field& field : event.type->format->fields()) {
      json.key(std::string(prefix) + field.name);
      format::add_json_field(json.next_value(), field, event.raw);
    }
  }
  return std::string(text_.view());
}

void TraceEventPrinter::sample(const model::Event& event) {
  const Role& role = roles_[event.type->index];
  if (role.kind == Role::Kind::task_switch) return switch_task(event);
  data::Stamp stamp = event;
  if (stamp.tid == 0) stamp.tid = kIdleThreads + stamp.cpu;
  Track& track = tracks_[stamp.tid];
  if (std::exchange(track.comm, &event.comm()) != &event.comm()) {
    add_name("thread", stamp, event.comm());
    if (event.tid == event.pid) add_name("process", stamp, event.comm());
  }
  if (role.kind == Role::Kind::exit) return close(track, event, stamp);
  Open open{stamp, event.type->index, arguments_of(event)};
  if (role.kind != Role::Kind::entry) return add_instant(open);
  if (track.calls.size() == kMaxOpenCalls) {
    add_instant(track.calls.front());
    track.calls.erase(track.calls.begin());
  }
  track.calls.push_back(std::move(open));
}

void TraceEventPrinter::close(Track& track, const model::Event& event, const data::Stamp& stamp) {
  const std::size_t entry = roles_[event.type->index].entry;
  const auto found =
      std::ranges::find(track.calls.rbegin(), track.calls.rend(), entry, &Open::type);
  if (found == track.calls.rend())
    return add_instant({stamp, event.type->index, arguments_of(event)});
  add_slice(session_.types()[entry].name, found->stamp, stamp.time,
            found->arguments + ',' + arguments_of(event, "return."));
  // Two pairs of events may overlap without nesting, as a raw and a named system call do.
  track.calls.erase(std::prev(found.base()));
}

void TraceEventPrinter::switch_task(const model::Event& event) {
  const auto [last, is_first] = switched_at_.try_emplace(event.cpu, event.time);
  const data::Stamp start{std::exchange(last->second, event.time), kCpuProcess,
                          kCpuProcess + 1 + event.cpu};
  const format::EventFormat& format = *event.type->format;
  if (is_first) {
    add_name("process", start, "CPUs");
    add_name("thread", start, fmt::format("CPU {}", event.cpu));
  } else if (format.find("prev_pid")->read(event.raw).bits != 0 && start.time != 0 &&
             start.time <= event.time) {
    add_slice(format.find("prev_comm")->read(event.raw).bytes, start, event.time,
              arguments_of(event));
  }
}

void TraceEventPrinter::abandon_calls() {
  for (auto& [tid, track] : tracks_) {
    for (const Open& open : std::exchange(track.calls, {})) add_instant(open);
  }
}

void TraceEventPrinter::lost(const model::Loss& loss) {
  abandon_calls();  // Their returns may be among the lost.
  if (const auto last = switched_at_.find(loss.cpu); last != switched_at_.end()) last->second = 0;
  JsonWriter json = begin_event("i", "lost events", {.time = loss.time, .pid = 0, .tid = 0});
  json.member("s", "g").key("args").begin_object().member("count", loss.count);
  end_event(json);
}

void TraceEventPrinter::end() {
  abandon_calls();
  out_.add('\n');
  JsonWriter(out_).end_array().end_object().end_line();
  out_.flush();
}

}  // namespace trace::script

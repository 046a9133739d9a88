#include "trace/summary/trace_events.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/format/json.h"
#include "trace/format/probe_format.h"

namespace trace::summary {
namespace {

using format::JsonWriter;

/// Above any real id. The CPUs are shown as the threads of one process, and each has an idle task.
constexpr std::int32_t kCpuProcess = 1 << 23;
constexpr std::int32_t kIdleThreads = 1 << 24;
/// Entries whose returns were missed must not pile up.
constexpr std::size_t kMaxOpenKeys = 1 << 16;
constexpr std::size_t kMaxRecursion = 1024;

std::uint64_t call_key(std::int32_t thread, std::size_t entry_type) {
  return std::uint64_t{static_cast<std::uint32_t>(thread)} << 32 | entry_type;
}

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
    : session_(session),
      out_(out),
      calls_(no_gaps_, {kMaxOpenKeys, kMaxRecursion},
             [this](const OpenCalls::Call& call) { add_instant(call.item); }) {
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
  if (std::exchange(names_[stamp.tid], &event.comm()) != &event.comm()) {
    add_name("thread", stamp, event.comm());
    if (event.tid == event.pid) add_name("process", stamp, event.comm());
  }
  if (role.kind == Role::Kind::exit) return close(event, stamp);
  if (event.type->name == format::kGraphCallEvent && event.type->format != nullptr) {
    if (const format::Field* begin = event.type->format->find(format::kEntryTimeField))
      stamp.time = begin->read(event.raw).bits;
    return add_slice(session_.frame_of(event).symbol_name(), stamp, event.time,
                     arguments_of(event));
  }
  Open open{stamp, event.type->index, arguments_of(event)};
  if (role.kind != Role::Kind::entry) return add_instant(open);
  calls_.enter(call_key(stamp.tid, open.type), stamp.time) = std::move(open);
}

void TraceEventPrinter::close(const model::Event& event, const data::Stamp& stamp) {
  const std::size_t entry = roles_[event.type->index].entry;
  const std::optional<OpenCalls::Call> call = calls_.leave(call_key(stamp.tid, entry));
  if (!call) return add_instant({stamp, event.type->index, arguments_of(event)});
  add_slice(session_.types()[entry].name, call->item.stamp, stamp.time,
            call->item.arguments + ',' + arguments_of(event, "return."));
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

void TraceEventPrinter::lost(const model::Loss& loss) {
  calls_.abandon_all();  // Their returns may be among the lost.
  if (const auto last = switched_at_.find(loss.cpu); last != switched_at_.end()) last->second = 0;
  JsonWriter json = begin_event("i", "lost events", {.time = loss.time, .pid = 0, .tid = 0});
  json.member("s", "g").key("args").begin_object().member("count", loss.count);
  end_event(json);
}

void TraceEventPrinter::end() {
  calls_.abandon_all();
  out_.add('\n');
  JsonWriter(out_).end_array().end_object().end_line();
  out_.flush();
}

}  // namespace trace::summary

#include "trace/script/trace_events.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/format/json.h"

namespace trace::script {
namespace {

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

std::string microseconds(std::uint64_t time) {
  return fmt::format("{}.{:03}", time / 1000, time % 1000);
}

}  // namespace

TraceEventPrinter::TraceEventPrinter(model::Session& session, format::Output& out)
    : session_(session), out_(out) {
  out_.add(R"({"displayTimeUnit":"ns","traceEvents":[)");
}

void TraceEventPrinter::begin() {
  const auto& types = session_.types();
  roles_.clear();
  for (const model::EventType& type : types)
    roles_.push_back({.name = format::json_text(type.name)});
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

void TraceEventPrinter::add(std::string_view phase, std::string_view name, const data::Stamp& stamp,
                            std::string_view more) {
  out_.add(fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},"ts":{},{}}})",
                       std::exchange(separator_, ",\n"), phase, name, stamp.pid, stamp.tid,
                       microseconds(stamp.time), more));
  out_.flush_if_full();
}

void TraceEventPrinter::add_instant(const Open& open) {
  add("i", roles_[open.type].name, open.stamp,
      fmt::format(R"("s":"t","args":{{{}}})", open.arguments));
}

void TraceEventPrinter::add_name(std::string_view kind, const data::Stamp& stamp,
                                 std::string_view name) {
  add("M", fmt::format("\"{}_name\"", kind), stamp,
      fmt::format(R"("args":{{"name":{}}})", format::json_text(name)));
}

std::string TraceEventPrinter::arguments_of(const model::Event& event, std::string_view prefix) {
  text_.clear();
  text_.add(fmt::format("\"{}$cpu\":{}", prefix, event.cpu));
  if (event.type->format == nullptr) {
    text_.add(",\"symbol\":");
    format::add_json_text(text_, session_.frame_of(event).symbol_name());
    return std::string(text_.view());
  }
  for (const format::Field& field : event.type->format->fields()) {
    text_.add(',');
    format::add_json_text(text_, std::string(prefix) + field.name);
    text_.add(':');
    format::add_json_field(text_, field, event.raw);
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
  add("X", roles_[entry].name, found->stamp,
      fmt::format(R"("dur":{},"args":{{{},{}}})",
                  microseconds(stamp.time - std::min(stamp.time, found->stamp.time)),
                  found->arguments, arguments_of(event, "return.")));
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
    add("X", format::json_text(format.find("prev_comm")->read(event.raw).bytes), start,
        fmt::format(R"("dur":{},"args":{{{}}})", microseconds(event.time - start.time),
                    arguments_of(event)));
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
  add("i", "\"lost events\"", {loss.time, 0, 0},
      fmt::format(R"("s":"g","args":{{"count":{}}})", loss.count));
}

void TraceEventPrinter::end() {
  abandon_calls();
  out_.add("\n]}\n");
  out_.flush();
}

}  // namespace trace::script

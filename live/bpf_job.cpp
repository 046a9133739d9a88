#include "live/bpf_job.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "bpf/features.h"
#include "bpf/hook.h"
#include "trace/record/system.h"

namespace live {
namespace {

using trace::format::Field;
using trace::model::Column;

[[noreturn]] void refuse_for_bpf(std::string reason) {
  throw base::Error({.message = std::move(reason), .hint = "leave out --engine bpf"});
}

std::vector<Column> columns_named(trace::model::Session& session,
                                  const std::vector<std::string>& names) {
  std::vector<Column> columns;
  for (const std::string& name : names) columns.emplace_back(session, name);
  return columns;
}

bpf::Counting counting_for(const trace::summary::HistOptions& options,
                           trace::model::Session& session) {
  const trace::summary::Key key(session, options.keys);
  bpf::Counting counting{.keys = key.columns(),
                         .by_kernel_stack = key.has_stack(),
                         .by_user_stack = key.has_user_stack(),
                         .step = options.step};
  if (options.sum) counting.sum.emplace(session, *options.sum);
  if (options.distribution) counting.distribution.emplace(session, *options.distribution);
  return counting;
}

/// The kernel matches spans by numbers, and keeps one small record for each beginning. Other spans
/// are matched here, from all of their events.
std::optional<bpf::Matching> matching_for(const bpf::Job& job,
                                          const trace::summary::SpanOptions& spans,
                                          trace::model::Session& session) {
  constexpr std::uint32_t kLargestBeginning = 512;
  const bpf::Source& first = job.sources.front();
  if (job.has_stacks || std::ranges::count(spans.begins, true) != 1 || !spans.begins.front())
    return std::nullopt;
  if (std::max(first.fixed_size(), first.payload.size) > kLargestBeginning) return std::nullopt;
  bpf::Matching matching{columns_named(session, spans.from_key),
                         columns_named(session, spans.to_key)};
  const auto is_number = [](const Column& column) {
    const auto is_bytes = [](const Field* field) {
      return field->is_list || field->kind == trace::format::Value::Kind::text;
    };
    return std::ranges::none_of(column.fields(), is_bytes) &&
           !(column.builtin() && Column::is_text(*column.builtin()));
  };
  const bool are_numbers = std::ranges::all_of(matching.from_key, is_number) &&
                           std::ranges::all_of(matching.to_key, is_number);
  return are_numbers ? std::optional(std::move(matching)) : std::nullopt;
}

/// The kernel fills these in after a BPF program has run.
void check_columns(const bpf::Job& job) {
  for (const Column* column : job.columns()) {
    for (const Field* field : column->fields()) {
      if (field->name.starts_with("common_") && field->name != "common_pid")
        refuse_for_bpf(fmt::format("a BPF program does not see the field {}", field->name));
    }
  }
}

/// By a process that is not the target.
bool is_mapped_by_another(const std::string& path, const trace::record::Target& target) {
  std::set<pid_t> traced = {::getpid()};
  for (const auto* tasks : {&target.processes, &target.threads}) {
    for (const pid_t task : *tasks) traced.insert(trace::record::process_of(task).value_or(task));
  }
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  const std::string inode = fmt::format(" {} ", status.st_ino);
  return std::ranges::any_of(trace::record::all_processes(), [&](pid_t process) {
    if (traced.contains(process)) return false;
    const auto maps = base::try_read_file(fmt::format("/proc/{}/maps", process));
    return maps && maps->find(inode) != std::string::npos;
  });
}

/// A program's constants and strings may not have been touched yet. A number that it has a pointer
/// to nearly always has, and there only BPF tells a failed read from a value.
bool reads_cold_data(const bpf::Hook& hook) {
  const auto is_cold = [](const probe::Output& output) {
    return output.shape.kind != probe::Shape::Kind::number ||
           output.contains(
               [](const probe::Expr& word) { return word.kind == probe::Expr::Kind::address; });
  };
  const auto has_cold = [&](const probe::PlanSite* site) {
    return site != nullptr && std::ranges::any_of(site->outputs, is_cold);
  };
  return hook.needs_pages() && (has_cold(hook.entry) || has_cold(hook.event));
}

/// A perf event puts its breakpoints only into its own tasks.
std::optional<std::string> drawback_in_programs(const bpf::Job& job,
                                                const trace::record::Target& target) {
  const auto in_program = [](const bpf::Source& source) {
    return source.tap != nullptr && source.tap->plan.target->is_program();
  };
  const auto first = std::ranges::find_if(job.sources, in_program);
  if (first == job.sources.end()) return std::nullopt;
  if (!bpf::has_sleeping_uprobes() && std::ranges::any_of(bpf::list_hooks(job), reads_cold_data)) {
    return "on this kernel, BPF cannot read a program's memory that is not paged in yet";
  }
  const std::string& file = first->tap->plan.target->image().name;
  if (target.is_system_wide() || !is_mapped_by_another(file, target)) return std::nullopt;
  return fmt::format("BPF slows all processes that run {}, traced or not", file);
}

/// Whether the question reads a field for which `test` holds. Events that are shown read them all.
template <typename Predicate>
bool reads_field(const Question& question, const Predicate& test) {
  if (!question.counts) return true;
  const auto in_test = [&](const auto& self, const trace::model::Test& node) -> bool {
    const auto names = [&](const Field* field) { return test(field->name); };
    return (node.column && std::ranges::any_of(node.column->fields(), names)) ||
           std::ranges::any_of(node.operands, [&](const auto& each) { return self(self, each); });
  };
  return std::ranges::any_of(question.counts->keys, test) ||
         (question.where && in_test(in_test, *question.where));
}

std::optional<std::string> drawback_of(const bpf::Source& source, const Setting& setting,
                                       const Question& question) {
  const bpf::Tracepoint& event = *source.tracepoint;
  const std::string& name = event.name.name;
  if (event.name.group == "sched" && name.starts_with("sched_stat_"))
    return fmt::format("BPF gives each hit of {} the period 1", event.name.text());
  const bool is_of_tasks = !setting.capture.target.is_system_wide() && !source.is_everywhere;
  if (event.name.group == "sched" && name.starts_with("sched_wak") && is_of_tasks)
    return fmt::format("BPF sees {} only in the task that wakes another", event.name.text());
  const auto is_copied_text = [](const std::string& field) { return field.ends_with("_val"); };
  if (event.readable_size < event.fixed_size && reads_field(question, is_copied_text))
    return fmt::format("BPF leaves out the text that the kernel adds to {}", event.name.text());
  return std::nullopt;
}

}  // namespace

bpf::Tracepoint describe_tracepoint(const trace::record::Event& event) {
  if (!event.tracepoint) refuse_for_bpf(fmt::format("BPF cannot take the counter {}", event.name));
  if (event.kind != trace::record::EventKind::tracepoint || event.tracepoint->group == "ftrace")
    refuse_for_bpf(fmt::format("a BPF program does not see the values of {}", event.name));
  if (event.attr.sample_period != 1 || event.attr.exclude_kernel != 0 || event.is_member)
    refuse_for_bpf(fmt::format("BPF takes every hit of {}, and no modifiers", event.name));

  bpf::Tracepoint tracepoint{.name = *event.tracepoint, .id = event.attr.config};
  const std::vector<Field> fields =
      trace::format::read_declaration(event.format, std::endian::native, sizeof(long)).fields;
  for (const Field& field : fields) {
    if (field.size == 0) refuse_for_bpf(fmt::format("BPF cannot tell where {} ends", event.name));
    tracepoint.fixed_size = std::max(tracepoint.fixed_size, field.offset + field.size);
    // What a system call's event copies from the program is added after BPF has run.
    if (field.storage != Field::Storage::fixed && tracepoint.name.group == "syscalls") continue;
    if (field.storage != Field::Storage::fixed) tracepoint.located.push_back(field);
    tracepoint.readable_size = tracepoint.fixed_size;
  }
  return tracepoint;
}

void number_taps(trace::record::Plan& plan, bpf::Job& job) {
  std::set<std::uint64_t> ids;
  std::set<tracefs::EventName> names;
  for (const bpf::Source& source : job.sources) {
    if (!source.tracepoint) continue;
    ids.insert(source.tracepoint->id);
    if (source.added == nullptr) names.insert(source.tracepoint->name);
  }
  std::uint64_t id = UINT16_MAX;  // A payload has 16 bits for it.
  for (std::size_t type = 0; type < job.sources.size(); ++type) {
    bpf::Source& source = job.sources[type];
    if (source.tap == nullptr && source.added == nullptr) continue;
    if (type >= UINT16_MAX) refuse_for_bpf(fmt::format("BPF takes at most {} events", UINT16_MAX));
    while (ids.contains(id)) --id;
    ids.insert(id);
    trace::record::Event& event = plan.events[type];
    while (!names.insert(*event.tracepoint).second) event.tracepoint->name += '_';
    const std::string& name = event.tracepoint->name;
    source.payload = source.tap != nullptr
                         ? bpf::lay_out(*source.tap, name, id)
                         : bpf::lay_out(*source.tracepoint, event.format, *source.added, name, id);
    event.attr.config = id;
    event.format = source.payload.format;
  }
}

void complete_job(bpf::Job& job, const Setting& setting, const Question& question,
                  trace::model::Session& session) {
  if (setting.capture.target.cgroups.size() > 1)
    refuse_for_bpf("BPF takes all events in the same cgroup");
  for (std::size_t type = 0; type < job.sources.size(); ++type)
    job.sources[type].type = &session.types()[type];
  job.target = setting.capture.target;
  job.cpus = setting.cpus;
  job.hidden_tasks = setting.hidden_tasks;
  job.has_stacks = setting.capture.sampling.stacks;
  job.shows_log = setting.is_verbose;
  if (question.spans) job.matching = matching_for(job, *question.spans, session);
  if (question.spans && !job.matching) {
    job.cpus.clear();
    return;
  }
  job.where = question.where;
  job.slowest = question.slowest;
  if (question.counts) job.counting = counting_for(*question.counts, session);
  check_columns(job);
}

std::optional<std::string> find_drawback(const bpf::Job& job, const Setting& setting,
                                         const Question& question) {
  for (const bpf::Source& source : job.sources) {
    if (!source.tracepoint) continue;
    if (auto drawback = drawback_of(source, setting, question)) return drawback;
  }
  const auto returns_in_kernel = [](const bpf::Source& source) {
    return source.tap != nullptr && source.tap->is_return && !source.tap->plan.target->is_program();
  };
  if (setting.capture.sampling.stacks && std::ranges::any_of(job.sources, returns_in_kernel) &&
      returns_lack_stacks()) {
    return "on this kernel, BPF gets no stack at a return";
  }
  return drawback_in_programs(job, setting.capture.target);
}

}  // namespace live

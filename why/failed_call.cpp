#include "why/failed_call.h"

#include <algorithm>

#include "trace/model/condition.h"
#include "trace/script/json_printer.h"
#include "trace/script/pretty_lines.h"

namespace why {

using trace::model::Event;

CallFilter::CallFilter(live::Stream& stream, const std::optional<trace::format::Expression>& where)
    : stream_(stream) {
  if (where) where_ = bind_test(*where, stream.session());
}

bool CallFilter::is_in_target(const Event& event) const {
  const std::vector<trace::model::Range>& cpus = stream_.selection().cpus;
  return cpus.empty() ||
         std::ranges::count(cpus, std::uint64_t(event.cpu), &trace::model::Range::first) > 0;
}

std::optional<bool> CallFilter::judge(const Event& event) const {
  return where_ ? trace::model::judge(*where_, event) : true;
}

std::vector<Variable> CallFilter::fields_of(const Event& event) {
  const Reading reading{event.type->format, std::string(event.raw)};
  std::vector<Variable> fields;
  for (const trace::format::Field& field : reading.format->fields()) {
    if (field.name != "retval" && !field.name.starts_with("why_"))
      fields.push_back(read_variable(field.name, field, reading));
  }
  return fields;
}

FailedCall CallFilter::describe(const Event& event, Failure failure, bool is_system_call) {
  FailedCall call{event.time, event.cpu, event.pid, event.tid, event.comm(), failure};
  if (!event.has_stack()) return call;
  trace::model::Stack stack = stream_.session().stack_of(event);
  // At the end of a system call, the kernel's part shows only how that is traced.
  std::erase_if(stack.frames, [&](const trace::model::Frame& frame) {
    return is_system_call && frame.cpu_mode == PERF_RECORD_MISC_KERNEL;
  });
  trace::format::Buffer out;
  trace::script::EventJson::add_frames(out, stack);
  call.stack_json = out.view();
  call.stack_text = trace::script::stack_text(stream_.session(), stack);
  return call;
}

bool is_on_stack(std::uint64_t top, std::uint64_t stack_pointer) {
  constexpr std::uint64_t kKernelStack = 16 << 10;
  const bool in_kernel = static_cast<std::int64_t>(stack_pointer) < 0;
  return stack_pointer <= top && (!in_kernel || top - stack_pointer < kKernelStack);
}

}  // namespace why

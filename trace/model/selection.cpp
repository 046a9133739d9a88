#include "trace/model/selection.h"

#include <algorithm>

#include "trace/model/condition.h"

namespace trace::model {
namespace {

bool allows(const std::vector<Range>& ranges, std::uint64_t value) {
  return ranges.empty() || std::ranges::any_of(ranges, [&](const Range& range) {
           return range.first <= value && value <= range.last;
         });
}

bool allows(const std::vector<std::string>& names, std::string_view name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

}  // namespace

bool Selection::allows_thread(std::string_view comm, std::int32_t pid, std::int32_t tid) const {
  return allows(pids, pid) && allows(tids, tid) && allows(comms, comm);
}

bool Selection::allows_place(const Frame& frame) const {
  const bool is_kernel = frame.image != nullptr && frame.image->kind == Image::Kind::kernel;
  return allows(symbols, frame.symbol_name()) &&
         (allows(dsos, frame.image_name()) || allows(dsos, frame.image_path()) ||
          (is_kernel && (allows(dsos, "[kernel.kallsyms]") || allows(dsos, "[kernel.vmlinux]"))));
}

Selector::Selector(Selection selection, Session& session, Consumer& next)
    : selection_(std::move(selection)), session_(session), next_(next) {}

bool Selector::is_idle() const {
  const Selection& s = selection_;
  return s.comms.empty() && s.dsos.empty() && s.symbols.empty() && s.pids.empty() &&
         s.tids.empty() && s.cpus.empty() && s.times.empty() && !s.where;
}

void Selector::begin() {
  const auto need = [&](bool wanted, std::uint64_t bit, const std::string& what, const char* flag) {
    const auto has_it = [&](const EventType& type) { return type.attr->samples(bit); };
    if (!wanted || std::ranges::any_of(session_.types(), has_it)) return;
    throw base::Error({.message = "the samples have no " + what + " to select by",
                       .hint = std::string("record with ") + flag});
  };
  need(!selection_.cpus.empty(), PERF_SAMPLE_CPU, "CPU", "-a or -C");
  need(!selection_.times.empty(), PERF_SAMPLE_TIME, "time", "-T");
  if (selection_.where) where_ = bind_test(*selection_.where, session_);
  next_.begin();
}

void Selector::notice(const Notice& notice) {
  if (allows(selection_.cpus, notice.cpu)) next_.notice(notice);
}

void Selector::sample(const Event& event) {
  const bool needs_place = !selection_.dsos.empty() || !selection_.symbols.empty();
  const bool is_selected = allows(selection_.times, event.time) &&
                           allows(selection_.cpus, event.cpu) &&
                           selection_.allows_thread(event.comm(), event.pid, event.tid) &&
                           (!needs_place || selection_.allows_place(session_.frame_of(event)));
  if (!is_selected) return;
  const std::optional<bool> holds = where_ ? judge(*where_, event) : true;
  if (!holds) ++unjudged_;
  if (holds == true) next_.sample(event);
}

}  // namespace trace::model

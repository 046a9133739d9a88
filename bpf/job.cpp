#include "bpf/job.h"

#include <algorithm>

namespace bpf {
namespace {

using trace::model::Column;

void gather_columns(const trace::model::Test& test, std::vector<const Column*>& all) {
  if (test.column) all.push_back(&*test.column);
  for (const trace::model::Test& operand : test.operands) gather_columns(operand, all);
}

}  // namespace

bool Source::reads_raw_arguments() const {
  if (added == nullptr || tracepoint->name.group == "syscalls") return false;
  return std::ranges::any_of(added->outputs(), [](const probe::Output& output) {
    return output.contains(
        [](const probe::Expr& word) { return word.kind == probe::Expr::Kind::argument; });
  });
}

bool Job::pairs(const Source& source) const {
  const probe::Tap* tap = source.tap;
  if (tap == nullptr || !tap->entry) return false;
  return !counting || !tap->is_return || tap->plan.target->is_program() ||
         !tap->entry->outputs().empty() || !source.payload.entry_registers.empty() ||
         reads(Column::Builtin::duration);
}

std::vector<const Column*> Job::columns() const {
  std::vector<const Column*> all;
  const auto add_all = [&](const std::vector<Column>& columns) {
    for (const Column& column : columns) all.push_back(&column);
  };
  if (where) gather_columns(*where, all);
  if (counting) {
    add_all(counting->keys);
    if (counting->sum) all.push_back(&*counting->sum);
    if (counting->distribution) all.push_back(&*counting->distribution);
  }
  if (matching) {
    add_all(matching->from_key);
    add_all(matching->to_key);
  }
  return all;
}

bool Job::reads(Column::Builtin builtin) const {
  return std::ranges::any_of(columns(), [&](const Column* column) {
    return column->builtin() == builtin && column->fields().size() < sources.size();
  });
}

}  // namespace bpf

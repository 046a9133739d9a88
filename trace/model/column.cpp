#include "trace/model/column.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/suggest.h"
#include "trace/model/cgroups.h"

namespace trace::model {
namespace {

using format::Value;

constexpr auto kBuiltins =
    std::to_array<std::string_view>({"comm", "pid", "tid", "cpu", "time", "event", "period", "ip",
                                     "sym", "dso", "duration", "uid", "gid", "cgroup"});

std::optional<Column::Builtin> builtin_named(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltins, name.substr(name.starts_with('$') ? 1 : 0));
  if (found == kBuiltins.end()) return std::nullopt;
  return static_cast<Column::Builtin>(found - kBuiltins.begin());
}

const format::Field* field_named(const EventType& type, std::string_view name) {
  // A spec's $retval is the field retval.
  return type.format != nullptr ? type.format->find(name == "$retval" ? "retval" : name) : nullptr;
}

std::optional<Column::Builtin> builtin_in(const Session& session, std::string_view name) {
  const std::optional<Column::Builtin> builtin = builtin_named(name);
  return builtin >= Column::Builtin::uid && !session.knows_owners() ? std::nullopt : builtin;
}

/// For "h.protocl", the members of h.
const std::vector<format::Field>& siblings_of(const EventType& type, std::string_view name) {
  const format::Field* parent = type.format->find(name.substr(0, name.rfind('.')));
  return parent != nullptr && parent->has_members() ? parent->members : type.format->fields();
}

std::string suggest(const Session& session, std::string_view name) {
  if (builtin_named(name)) {
    return "a task's uid, gid and cgroup are known only to a live command with --engine bpf; to "
           "record one, add a value such as current->cred->uid to a spec";
  }
  constexpr std::size_t kMaxListed = 20;
  std::vector<std::string_view> names;
  for (const EventType& type : session.types()) {
    if (type.format == nullptr) continue;
    for (const format::Field& field : siblings_of(type, name)) {
      if (std::ranges::count(names, field.name) == 0) names.emplace_back(field.name);
    }
  }
  for (const std::string_view builtin : Column::builtin_names(session.knows_owners())) {
    if (std::ranges::count(names, builtin) == 0) names.push_back(builtin);
  }
  std::string hint = base::did_you_mean(name, names);
  if (!hint.empty()) return hint;
  names.resize(std::min(names.size(), kMaxListed));
  const bool has_probe = std::ranges::any_of(
      session.types(), [](const EventType& type) { return type.name.starts_with("probe"); });
  return fmt::format("there are {}{}; {}text goes in quotes", fmt::join(names, ", "),
                     names.size() == kMaxListed ? " and more" : "",
                     has_probe ? "a probe has only the values that its spec names, and " : "");
}

Value known(std::int32_t id) {
  return id == -1 ? Value() : Value::of_signed(id);
}

}  // namespace

std::vector<std::string_view> Column::builtin_names(bool with_owners) {
  const std::size_t count = with_owners ? kBuiltins.size() : static_cast<std::size_t>(Builtin::uid);
  return {kBuiltins.begin(), kBuiltins.begin() + count};
}

bool Column::exists(const Session& session, std::string_view name) {
  return builtin_in(session, name) ||
         std::ranges::any_of(session.types(), [&](const EventType& type) {
           return field_named(type, name) != nullptr;
         });
}

Column::Column(Session& session, std::string_view name, const base::Span& where)
    : session_(&session), builtin_(builtin_in(session, name)) {
  if (!exists(session, name)) {
    throw base::Error({.message = fmt::format("no event has a field '{}'", name),
                       .span = where,
                       .hint = suggest(session, name)});
  }
  for (const EventType& type : session.types()) fields_.push_back(field_named(type, name));
  if (builtin_ != Builtin::cgroup) return;
  cgroups_ = std::make_shared<Cgroups>();
  if (fields().empty()) cgroups_->require(where);
}

std::vector<const format::Field*> Column::fields() const {
  std::vector<const format::Field*> present = fields_;
  std::erase(present, nullptr);
  return present;
}

Value Column::read_builtin(const Event& event) const {
  if (!builtin_) return {};
  switch (*builtin_) {
    case Builtin::comm:
      return Value::of_text(event.comm());
    case Builtin::pid:
      return known(event.pid);
    case Builtin::tid:
      return known(event.tid);
    case Builtin::cpu:
      return known(event.cpu);
    case Builtin::time:
      return Value::of_unsigned(event.time);
    case Builtin::event:
      return Value::of_text(event.type->name);
    case Builtin::period:
      return Value::of_unsigned(event.period);
    case Builtin::ip:
      return {Value::Kind::pointer, event.ip};
    case Builtin::sym:
      return Value::of_text(session_->frame_of(event).symbol_name());
    case Builtin::dso:
      return Value::of_text(session_->frame_of(event).image_name());
    case Builtin::duration:
      return event.duration ? Value::of_unsigned(*event.duration) : Value();
    case Builtin::uid:
      return Value::of_unsigned(event.owner.uid);
    case Builtin::gid:
      return Value::of_unsigned(event.owner.gid);
    case Builtin::cgroup: {
      const std::string& path = cgroups_->path_of(event.owner.cgroup);
      return path.empty() ? Value() : Value::of_text(path);
    }
  }
  return {};
}

}  // namespace trace::model

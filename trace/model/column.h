#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "trace/format/field.h"
#include "trace/model/session.h"

namespace trace::model {

class Cgroups;

/// What a user can name in a condition or a key: a field, or something that all samples have.
///
/// A name means the event's field if it has one. "$pid" is the sample's own even then.
class Column {
 public:
  enum class Builtin : std::uint8_t {
    comm,
    pid,
    tid,
    cpu,
    time,
    event,
    period,
    ip,
    sym,
    dso,
    duration,
    // These are known only if Session::knows_owners.
    uid,
    gid,
    cgroup,
  };

  /// Throws, with a suggestion, if no event of the session has `name`. `session` must have begun,
  /// and must outlive the column.
  Column(Session& session, std::string_view name, const base::Span& where = {});
  [[nodiscard]] static bool exists(const Session& session, std::string_view name);
  [[nodiscard]] static std::vector<std::string_view> builtin_names(bool with_owners);

  [[nodiscard]] static bool is_text(Builtin builtin) {
    return builtin == Builtin::comm || builtin == Builtin::event || builtin == Builtin::sym ||
           builtin == Builtin::dso || builtin == Builtin::cgroup;
  }

  /// A fault for an event that does not have it.
  [[nodiscard]] format::Value read(const Event& event) const {
    const format::Field* own = field(*event.type);
    return own != nullptr ? own->read(event.raw) : read_builtin(event);
  }

  /// Null if, for this event, the column is a builtin or nothing.
  [[nodiscard]] const format::Field* field(const EventType& type) const {
    return type.index < fields_.size() ? fields_[type.index] : nullptr;
  }
  /// The fields that it means in any event.
  [[nodiscard]] std::vector<const format::Field*> fields() const;
  /// What it means in events without such a field.
  [[nodiscard]] std::optional<Builtin> builtin() const { return builtin_; }

 private:
  [[nodiscard]] format::Value read_builtin(const Event& event) const;

  Session* session_;
  std::vector<const format::Field*> fields_;  // By the type's index.
  std::optional<Builtin> builtin_;
  std::shared_ptr<Cgroups> cgroups_;
};

}  // namespace trace::model

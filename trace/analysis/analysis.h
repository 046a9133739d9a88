#pragma once
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "trace/format/sheet.h"
#include "trace/model/session.h"

namespace trace::analysis {

/// What an analysis has found.
struct Findings {
  std::string name;  // The key of the rows in JSON.
  format::Sheet rows;
  std::uint64_t lost = 0;
  std::vector<format::Sheet::Column> total_names;
  format::Sheet::Cells totals;
  std::vector<std::pair<std::string, format::Sheet>> more;  // Further tables, with their keys.

  void add_total(format::Sheet::Column total, format::Sheet::Cell value);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
};

/// The number, the sum and the extremes of some durations.
struct Durations {
  std::uint64_t count = 0;
  std::uint64_t total = 0;
  std::uint64_t least = 0;
  std::uint64_t most = 0;

  void add(std::uint64_t duration);
  [[nodiscard]] std::uint64_t mean() const { return count > 0 ? total / count : 0; }
};

/// A sample of an event that an analysis follows, with the fields that it asked for, in that order.
struct Hit {
  const model::Event& event;
  const std::vector<const format::Field*>& fields;

  [[nodiscard]] std::uint64_t number(std::size_t index) const {
    return fields[index]->read(event.raw).bits;
  }
  [[nodiscard]] std::int32_t id(std::size_t index) const {
    return static_cast<std::int32_t>(number(index));
  }
  [[nodiscard]] std::string_view text(std::size_t index) const {
    return fields[index]->read(event.raw).bytes;
  }
};

/// A consumer that follows tracepoints by name.
class Analysis : public model::Consumer {
 public:
  /// `recorder` is the command that records the right events. `session` must outlive this.
  Analysis(model::Session& session, std::string recorder)
      : session_(session), recorder_(std::move(recorder)) {}

  void sample(const model::Event& event) final;

 protected:
  /// For begin(). False if the recording has no such event with all of these fields.
  bool follow(std::string_view event, std::initializer_list<std::string_view> fields,
              std::function<void(const Hit&)> take);
  /// Throws that the recording lacks `what`, with the cure.
  void require(bool is_there, std::string_view what) const;

  [[nodiscard]] model::Session& session() const { return session_; }
  /// "vfs_read+0x1c", or the address.
  [[nodiscard]] std::string kernel_place(std::uint64_t address) const;

 private:
  struct Follower {
    std::vector<const format::Field*> fields;
    std::function<void(const Hit&)> take;
  };

  model::Session& session_;
  std::string recorder_;
  std::vector<Follower> followers_;  // By the type's index.
};

/// The time from `start` to `end`; 0 if the clocks of two CPUs disagree about their order.
[[nodiscard]] inline std::uint64_t elapsed(std::uint64_t start, std::uint64_t end) {
  return end > start ? end - start : 0;
}

}  // namespace trace::analysis

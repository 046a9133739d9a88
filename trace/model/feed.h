#pragma once
#include <memory>
#include <string_view>

#include "trace/data/sorter.h"
#include "trace/model/session.h"

namespace trace::model {

/// Takes records as they come from the rings, and feeds a session with them in time order.
class Feed {
 public:
  /// `session` must outlive this.
  explicit Feed(Session& session) : session_(session), sorter_(session.metadata()) {}

  /// Copies whole records of the kernel's making.
  void add(std::string_view records);
  /// Says that every ring has been drained once more, and delivers what nothing can still precede.
  void end_round(Consumer& consumer);
  /// Delivers the rest, and the end.
  void finish(Consumer& consumer);

 private:
  void deliver(Consumer& consumer);

  Session& session_;
  data::Sorter sorter_;
};

}  // namespace trace::model

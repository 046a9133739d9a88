#pragma once
#include <deque>
#include <vector>

#include "why/leads.h"

namespace why {

/// A call that may have stored an errno.
struct Writer {
  Call* call = nullptr;
  const Code* code = nullptr;  // Lives as long as the search.
  Goal goal;
  Verdicts verdicts;
  Moment earliest;  // At which it can have.
  Moment latest;
};

/// Looks among the calls of one failure for those that have stored an errno which another has read.
class WriterSearch {
 public:
  /// `calls` must outlive this.
  explicit WriterSearch(Calls& calls) : calls_(calls) {}

  /// Those that can have stored what `link` has read: the latest first, down to the first that
  /// surely has.
  [[nodiscard]] std::vector<Writer> find(const Lead::Link& link, const Failure& stored);
  /// Whether a search has stopped at the budget, which all of them share.
  [[nodiscard]] bool is_cut() const { return is_cut_; }

 private:
  [[nodiscard]] Writer ask(Call& call, const Code& code, const Lead::Link& link,
                           const Failure& stored);
  [[nodiscard]] Writer writer_within(Call& call, const Lead::Link& link, const Failure& stored);

  Calls& calls_;
  std::deque<Code> revised_;
  std::size_t vertices_ = 0;
  bool is_cut_ = false;
};

}  // namespace why

#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "trace/analysis/analysis.h"

// The views of `ktrace lock`. The session must outlive each.
namespace trace::analysis {

enum class LockOrder : std::uint8_t { wait_total, wait_max, avg_wait, contended };

/// Who waits for which lock. Each CPU's idle task has the id 0, so it is told apart by its CPU.
struct Waiter {
  std::int32_t tid = 0;
  std::int32_t cpu = 0;
  std::uint64_t lock = 0;

  Waiter(const data::Stamp& stamp, std::uint64_t address)
      : tid(stamp.tid), cpu(stamp.tid == 0 ? stamp.cpu : 0), lock(address) {}
  auto operator<=>(const Waiter&) const = default;
};

/// The waits that any kernel's contention tracepoints show.
class LockContention final : public Analysis {
 public:
  enum class By : std::uint8_t { caller, thread, address };

  LockContention(model::Session& session, By by)
      : Analysis(session, "'ktrace lock record'"), by_(by) {}

  void begin() override;
  void lost(const model::Loss& /*loss*/) override { waits_.clear(); }
  [[nodiscard]] Findings findings(LockOrder order) const;

 private:
  struct Wait {
    std::uint64_t start = 0;
    std::uint64_t flags = 0;
    std::string culprit;
  };

  std::string culprit_of(const Hit& hit);

  By by_;
  std::map<Waiter, Wait> waits_;
  std::map<std::pair<std::string, std::string_view>, Durations> totals_;  // By culprit and type.
  model::StackMemo<std::string> callers_;
};

/// Every acquisition, as a kernel with lockdep and lock statistics shows them.
class LockUse final : public Analysis {
 public:
  explicit LockUse(model::Session& session)
      : Analysis(session, "'ktrace lock record' on a kernel with CONFIG_LOCK_STAT") {}

  void begin() override;
  void lost(const model::Loss& /*loss*/) override { waits_.clear(); }

  /// By the locks' names.
  [[nodiscard]] Findings findings(LockOrder order) const;
  [[nodiscard]] Findings threads() const;
  [[nodiscard]] Findings locks() const;

 private:
  struct Use {
    std::uint64_t acquired = 0;
    Durations waits;
  };

  Use& use_of(const Hit& hit);

  std::map<std::string, Use, std::less<>> uses_;
  std::map<Waiter, std::uint64_t> waits_;
  std::map<std::uint64_t, const std::string*> names_;
  std::map<std::int32_t, const std::string*> threads_;
};

}  // namespace trace::analysis

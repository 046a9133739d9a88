#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/format/expression.h"
#include "trace/model/session.h"
#include "trace/model/test.h"

namespace trace::model {

/// Both ends count.
struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = UINT64_MAX;
};

/// Which samples a user asked for. An empty list allows all.
struct Selection {
  std::vector<std::string> comms;
  std::vector<std::string> dsos;  // Names or paths.
  std::vector<std::string> symbols;
  std::vector<Range> pids;
  std::vector<Range> tids;
  std::vector<Range> cpus;
  std::vector<Range> times;  // In nanoseconds.
  std::optional<format::Expression> where;

  [[nodiscard]] bool allows_thread(std::string_view comm, std::int32_t pid, std::int32_t tid) const;
  [[nodiscard]] bool allows_place(const Frame& frame) const;
};

/// Passes on the selected samples, the notices of the selected CPUs, and all losses.
class Selector final : public Consumer {
 public:
  /// `session` and `next` must outlive this.
  Selector(Selection selection, Session& session, Consumer& next);

  /// Whether it passes everything, so that callers may as well leave it out.
  [[nodiscard]] bool is_idle() const;

  /// The samples that were dropped because the condition was unknown for them.
  [[nodiscard]] std::uint64_t unjudged() const { return unjudged_; }

  void begin() override;
  void sample(const Event& event) override;
  void lost(const Loss& loss) override { next_.lost(loss); }
  void notice(const Notice& notice) override;
  void pause() override { next_.pause(); }
  void end() override { next_.end(); }

 private:
  Selection selection_;
  Session& session_;
  Consumer& next_;
  std::optional<Test> where_;
  std::uint64_t unjudged_ = 0;
};

}  // namespace trace::model

#pragma once
#include <string>
#include <vector>

#include "trace/model/column.h"
#include "trace/model/session.h"
#include "trace/profile/profile.h"
#include "trace/profile/sort_key.h"

namespace trace::profile {

/// Sums the samples of a session into a profile.
class Collector final : public model::Consumer {
 public:
  /// The CPU and the fields are kept apart only if `keys` need them. `session` and `profile` must
  /// outlive the collector.
  Collector(model::Session& session, Profile& profile, std::vector<SortKey> keys,
            bool with_stacks = true)
      : session_(session), profile_(profile), keys_(std::move(keys)), with_stacks_(with_stacks) {}

  /// Throws if a key names no field.
  void begin() override;
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { profile_.lost += loss.count; }

 private:
  static constexpr std::size_t kRecentPlaces = 1 << 14;

  struct RecentPlace {
    model::Frame frame{.cpu_mode = UINT8_MAX};
    Id id = 0;
  };

  Id place_of(const model::Frame& frame);
  Id chain_of(const model::Event& event);
  Id chain_from(const model::Frame& own, const std::vector<model::Frame>& frames);
  static void add_text(const std::optional<model::Column>& column, const model::Event& event,
                       format::Buffer& out);
  [[nodiscard]] std::vector<Cell> cells_of(const model::Event& event) const;
  Id fields_of(const model::Event& event);

  model::Session& session_;
  Profile& profile_;
  std::vector<SortKey> keys_;
  bool with_stacks_;
  bool by_cpu_ = false;
  std::vector<std::optional<model::Column>> columns_;  // Nothing stands for the whole text.
  model::StackMemo<Id> chains_;
  std::vector<RecentPlace> places_{kRecentPlaces};
  Origin origin_;
  Id origin_id_ = 0;
  std::vector<Id> chain_;
  format::Buffer identity_;
};

}  // namespace trace::profile

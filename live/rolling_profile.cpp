#include "live/rolling_profile.h"

namespace live {

RollingProfile::RollingProfile(trace::record::Capture& capture,
                               const trace::model::SessionOptions& options,
                               std::vector<trace::profile::SortKey> keys,
                               std::chrono::milliseconds interval)
    : capture_(capture),
      session_(capture.metadata(), options),
      keys_(std::move(keys)),
      interval_(interval),
      filling_(std::make_unique<trace::profile::Profile>(session_.machine())) {
  begin_interval();
  capture_.begin(*this);
}

void RollingProfile::begin_interval() {
  retired_ = std::move(latest_);
  latest_ = std::move(filling_);
  filling_ = std::make_unique<trace::profile::Profile>(session_.machine());
  session_.begin(collector_.emplace(session_, *filling_, keys_));
  interval_ends_ = Clock::now() + interval_;
}

bool RollingProfile::pump(std::chrono::milliseconds timeout) {
  if (!capture_.round(*this, timeout)) {
    end();
  } else if (Clock::now() < interval_ends_) {
    return false;
  }
  begin_interval();
  return true;
}

const trace::record::Accounts& RollingProfile::end() {
  if (!accounts_) accounts_ = capture_.end(*this);
  return *accounts_;
}

}  // namespace live

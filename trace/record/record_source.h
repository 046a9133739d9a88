#pragma once
#include <vector>

#include "trace/record/accounts.h"
#include "trace/record/checks.h"
#include "trace/record/ring.h"

namespace trace::record {

/// Somewhere that a Capture takes samples from. Its records are laid out as perf's are, with ids
/// that the receiver's metadata knows.
class RecordSource {
 public:
  RecordSource() = default;
  RecordSource(const RecordSource&) = delete;
  RecordSource& operator=(const RecordSource&) = delete;
  virtual ~RecordSource() = default;

  /// What it is attached to, which decides the checks that the capture makes.
  [[nodiscard]] virtual EventKinds kinds() const = 0;
  /// Each becomes readable when the source should be drained soon. It is drained in every round
  /// anyway.
  [[nodiscard]] virtual std::vector<int> descriptors() const = 0;
  /// Adds what only this kind of source can check. It is asked at the start and at the end.
  virtual void check(Checks& /*checks*/) const {}

  virtual void enable() = 0;
  virtual void disable() = 0;
  /// Hands over what has arrived since the last call.
  virtual void drain(const Sink& sink) = 0;
  /// Comes after the last drain. Adds its own samples, losses and warnings to `accounts`, and may
  /// hand over records that tell of the losses.
  virtual void settle(Accounts& accounts, const Sink& sink) = 0;
};

}  // namespace trace::record

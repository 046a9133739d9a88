#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "bpf/memory.h"
#include "trace/record/ring.h"

namespace bpf {

/// What readers know a type's samples by.
struct SampleType {
  std::uint64_t id = 0;      // Of the sample.
  std::uint16_t format = 0;  // Of its payload.
};

/// The ring of each CPU into which programs send their records, which come out as perf's samples.
/// Each sample is followed, within its size, by the record's key and Header.
class Rings {
 public:
  /// `shown` is what the samples are to look like. `memory` must outlive this.
  Rings(const Memory& memory, const perf_event_attr& shown, std::vector<SampleType> types,
        std::uint64_t pages, bool immediate = false);

  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] std::uint64_t pages() const { return rings_.front().pages(); }
  [[nodiscard]] std::uint64_t samples() const { return samples_; }
  /// The size of what follows each sample.
  [[nodiscard]] std::size_t appendix_size() const { return memory_.key.size + sizeof(Header); }

  void drain(const trace::record::Sink& sink);

 private:
  void add_sample(std::string_view record);
  void add_loss(std::uint64_t count, std::size_t sample, int cpu);

  const Memory& memory_;
  bool has_stacks_;
  std::vector<SampleType> types_;
  std::vector<trace::record::Ring> rings_;
  std::vector<base::Fd> outputs_;
  std::string shaped_;
  std::uint64_t samples_ = 0;
};

}  // namespace bpf

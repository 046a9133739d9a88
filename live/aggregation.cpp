#include "live/aggregation.h"

#include <algorithm>

#include "elf/notes.h"
#include "trace/record/archive.h"

namespace live {
namespace {

constexpr std::chrono::milliseconds kAggregationRound{250};
/// About the most that a kill can cost.
constexpr std::chrono::milliseconds kAggregationWriteInterval{500};

/// Counts are kept by address, so symbols are read only if stacks have to be unwound.
trace::model::SessionOptions session_for_counting(const trace::record::Capture& capture) {
  const auto is_unwound = [](const trace::data::EventAttr& event) {
    return event.samples(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER);
  };
  return {
      .symbols = {.names_programs = std::ranges::any_of(capture.metadata().events(), is_unwound),
                  .tells_inodes_apart = true}};
}

}  // namespace

Aggregation::Aggregation(trace::record::Capture& capture, const AggregationOptions& options)
    : capture_(capture),
      keeps_files_(options.keep_files),
      session_(capture.metadata(), session_for_counting(capture)),
      aggregator_(session_, options.folder, options.separation) {}

trace::record::Accounts Aggregation::run(std::function<void()> armed) {
  armed_ = std::move(armed);
  session_.begin(aggregator_);
  return capture_.run(*this, kAggregationRound);
}

void Aggregation::end_round(bool /*is_requested*/) {
  feed_.end_round(aggregator_);
  if (Clock::now() - written_at_ < kAggregationWriteInterval) return;
  aggregator_.pause();
  keep_new_files();
  written_at_ = Clock::now();
}

void Aggregation::finish(trace::record::Accounts& accounts) {
  feed_.finish(aggregator_);
  keep_new_files();
  std::ranges::move(warnings_, std::back_inserter(accounts.warnings));
}

void Aggregation::keep_new_files() {
  if (!keeps_files_) return;
  for (const trace::model::Image* image : aggregator_.take_new_images()) {
    const bool is_kernel = image->kind == trace::model::Image::Kind::kernel;
    const std::string path = is_kernel ? std::string(elf::BuildIdCache::kKernel) : image->path;
    try {
      trace::record::fetch_into(elf::BuildIdCache(), {path, elf::from_hex(image->build_id)});
    } catch (const base::Error& error) {
      warnings_.push_back(error.diagnostic());
    }
  }
}

}  // namespace live

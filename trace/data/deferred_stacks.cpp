#include "trace/data/deferred_stacks.h"

#include <algorithm>

#include "base/error.h"
#include "trace/data/encode.h"

namespace trace::data {
namespace {

constexpr std::uint64_t kContextUserDeferred = -std::uint64_t{640};
constexpr std::size_t kMostQueuedBytes = 64 << 20;
constexpr std::size_t kChainWord = sizeof(std::uint64_t);

/// The flag is newer than the headers we build with.
bool defers_callchain(const perf_event_attr& attr) {
  constexpr std::size_t kFlagsOffset = offsetof(perf_event_attr, read_format) + sizeof(__u64);
  constexpr std::uint64_t kDeferCallchain = std::uint64_t{1} << 38;
  const char* flags = reinterpret_cast<const char*>(&attr) + kFlagsOffset;
  return (base::load<std::uint64_t>(flags) & kDeferCallchain) != 0;
}

template <std::integral Integer>
std::string bytes_in_order(Integer number, std::endian order) {
  std::string bytes;
  append(bytes, number);
  if (order != std::endian::native) std::ranges::reverse(bytes);
  return bytes;
}

}  // namespace

bool DeferredStacks::is_needed() {
  for (; events_seen_ < metadata_.events().size(); ++events_seen_) {
    if (defers_callchain(metadata_.events()[events_seen_].attr)) is_needed_ = true;
  }
  return is_needed_;
}

void DeferredStacks::add(const Record& record) {
  Queued& queued = queue_.emplace_back(Queued{std::string(record.bytes()), record.offset()});
  queued_bytes_ += sizeof(Queued) + record.size;
  try {
    if (record.type == PERF_RECORD_SAMPLE) look_for_cookie(record, queued);
    if (record.type == kRecordCallchainDeferred) deliver_stack(record);
  } catch (const base::Error&) {
    // Whoever decodes a damaged sample next reports it, and a damaged stack counts as missing.
  }
}

void DeferredStacks::look_for_cookie(const Record& record, Queued& queued) {
  const EventAttr* event = metadata_.event_of(record);
  if (event == nullptr) return;
  Sample sample;
  decode_sample(record, event->attr, event->layout, sample);
  const Words& chain = sample.callchain;
  if (chain.size() < 2 || chain[chain.size() - 2] != kContextUserDeferred) return;
  queued.is_waiting = true;
  queued.thread = sample.tid;
  queued.cookie = chain[chain.size() - 1];
  queued.chain_offset = chain.bytes().data() - record.data;
  queued.chain_length = chain.size() - 2;
  waiting_[sample.tid].push_back(&queued);
}

void DeferredStacks::deliver_stack(const Record& record) {
  const EventAttr* event = metadata_.event_of(record);
  if (event == nullptr) return;
  base::ByteReader in = record.body();
  const auto cookie = in.read<std::uint64_t>();
  const auto length = std::min<std::uint64_t>(in.read<std::uint64_t>(), UINT16_MAX);
  stop_waiting(decode_trailer(record, event->layout).tid, cookie, in.bytes(length * kChainWord));
}

/// The thread has left the kernel, so the stack for any other cookie was lost.
void DeferredStacks::stop_waiting(std::int32_t thread, std::uint64_t cookie,
                                  std::string_view user_stack) {
  const auto samples = waiting_.extract(thread);
  if (!samples) return;
  for (Queued* sample : samples.mapped()) {
    join(*sample, sample->cookie == cookie ? user_stack : std::string_view());
  }
}

/// Puts `user_stack`, under the usual marker, in the place of the cookie.
void DeferredStacks::join(Queued& sample, std::string_view user_stack) {
  const std::endian order = metadata_.order();
  std::string& bytes = sample.bytes;
  const std::size_t room = (UINT16_MAX - bytes.size()) / kChainWord * kChainWord;
  const std::string user_part =
      bytes_in_order<std::uint64_t>(PERF_CONTEXT_USER, order).append(user_stack.substr(0, room));
  queued_bytes_ -= bytes.size();
  bytes.replace(sample.chain_offset + sample.chain_length * kChainWord, 2 * kChainWord, user_part);
  queued_bytes_ += bytes.size();

  const std::uint64_t length = sample.chain_length + user_part.size() / kChainWord;
  bytes.replace(sample.chain_offset - kChainWord, kChainWord, bytes_in_order(length, order));
  const auto size = static_cast<std::uint16_t>(bytes.size());
  bytes.replace(offsetof(perf_event_header, size), sizeof size, bytes_in_order(size, order));
  sample.is_waiting = false;
  if (user_stack.empty()) ++unjoined_;
}

std::optional<Record> DeferredStacks::next() {
  if (queue_.empty()) return std::nullopt;
  Queued& first = queue_.front();
  if (first.is_waiting) {
    if (!has_ended_ && queued_bytes_ < kMostQueuedBytes) return std::nullopt;
    waiting_[first.thread].pop_front();
    join(first, {});
  }
  queued_bytes_ -= sizeof(Queued) + first.bytes.size();
  current_->bytes = std::move(first.bytes);
  current_->origin = first.origin;
  current_->name = metadata_.name();
  current_->order = metadata_.order();
  queue_.pop_front();
  return Record::at(*current_, current_->start());
}

}  // namespace trace::data

#include "trace/model/session.h"

#include <fmt/core.h>

#include "base/text.h"
#include "trace/data/deferred_stacks.h"
#include "trace/data/ordered_reader.h"
#include "trace/model/event_name.h"

namespace trace::model {
namespace {

std::optional<format::Function> function_of(const Frame& frame, std::uint64_t address) {
  if (frame.symbol == nullptr) return std::nullopt;
  return format::Function{frame.symbol->name, address - frame.offset};
}

format::TracedKernel kernel_of(Machine& machine, const Event& current) {
  const auto in_kernel = [&machine](std::uint64_t address) {
    return function_of(machine.locate_in_kernel(address), address);
  };
  const auto in_process = [&machine, &current](std::uint64_t address) {
    return function_of(machine.locate(*current.thread->space, PERF_RECORD_MISC_USER, address),
                       address);
  };
  return {.function_at = in_kernel, .user_function_at = in_process};
}

EventType make_type(const data::EventAttr& event, const format::EventFormat* format) {
  EventType type{.index = event.index, .name = event.name, .attr = &event};
  if (type.name.empty()) {
    type.name =
        format != nullptr ? format->system() + ':' + format->name() : counter_name(event.attr);
  }
  if (format == nullptr) return type;
  type.is_return = format->find("__probe_ret_ip") != nullptr;
  if (!event.samples(PERF_SAMPLE_RAW)) return type;
  type.format = format;
  type.return_ip = format->find("__probe_ret_ip");
  if (type.is_return) type.entry_time = format->find(format::kEntryTimeField);
  type.has_duration = type.entry_time != nullptr;
  return type;
}

/// Where the counts and their ids lie among the words of a PERF_SAMPLE_READ:
///
///     one event:   COUNT [ENABLED] [RUNNING] ID [LOST]
///     a group:     MEMBERS [ENABLED] [RUNNING], and then for each member COUNT ID [LOST]
struct CounterLayout {
  explicit CounterLayout(std::uint64_t read_format) {
    const std::size_t times = std::popcount(
        read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    const bool is_group = (read_format & PERF_FORMAT_GROUP) != 0;
    first_count = is_group ? 1 + times : 0;
    count_to_id = is_group ? 1 : 1 + times;
    stride = count_to_id + ((read_format & PERF_FORMAT_LOST) != 0 ? 2 : 1);
  }

  std::size_t first_count = 0;
  std::size_t count_to_id = 0;
  std::size_t stride = 0;
};

}  // namespace

Session::Session(const data::Metadata& metadata, const SessionOptions& options)
    : metadata_(metadata),
      knows_owners_(options.knows_owners),
      machine_(metadata, options.symbols),
      stacks_(machine_, options.stacks),
      catalog_(kernel_of(machine_, event_), options.decoding) {}

void Session::learn_types() {
  if (const auto formats = metadata_.feature(data::kFeatureTracingData)) catalog_.read(*formats);
  while (types_.size() < metadata_.events().size()) {
    const data::EventAttr& event = metadata_.events()[types_.size()];
    const format::EventFormat* format =
        event.attr.type == PERF_TYPE_TRACEPOINT ? catalog_.find(event.attr.config) : nullptr;
    by_index_.push_back(&types_.emplace_back(make_type(event, format)));
  }
}

void Session::begin(Consumer& consumer) {
  if (has_begun_) consumer.pause();
  learn_types();
  has_begun_ = true;
  consumer.begin();
}

void Session::feed(const data::Record& record, Consumer& consumer) {
  if (record.type == PERF_RECORD_SAMPLE) return feed_sample(record, consumer);
  feed_other(record, consumer);
}

[[gnu::noinline]] void Session::feed_other(const data::Record& record, Consumer& consumer) {
  if (has_begun_ && types_.size() < metadata_.events().size()) begin(consumer);
  std::optional<Loss> loss;
  std::optional<Notice> notice;
  try {
    loss = absorb(record);
    if (std::ranges::count(noticed_, record.type) != 0) notice = notice_of(record);
  } catch (const base::Error& error) {
    note_damage(error);
  }
  if (!loss && !notice) return;
  if (!has_begun_) begin(consumer);
  if (loss) return consumer.lost(*loss);
  notice->type = by_index_[metadata_.event_of(record)->index];
  consumer.notice(*notice);
}

std::optional<Notice> Session::notice_of(const data::Record& record) {
  const data::EventAttr* attr = metadata_.event_of(record);
  if (attr == nullptr) return std::nullopt;
  Notice notice{data::decode_trailer(record, attr->layout), nullptr, nullptr, record};
  data::Stamp subject = notice;
  if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE) {
    (void)data::decode_switch(record);  // Consumers count on its being whole.
  } else {
    base::ByteReader in = record.body();
    subject.pid = in.read<std::int32_t>();
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) in.bytes(4);
    subject.tid = in.read<std::int32_t>();
  }
  if (attr->attr.sample_id_all == 0)
    static_cast<data::Stamp&>(notice) = {0, subject.pid, subject.tid, 0};
  notice.thread = &machine_.thread(subject.pid, subject.tid);
  return notice;
}

void Session::note_damage(const base::Error& error) {
  if (!damage_) damage_ = error;
}

void Session::feed_sample(const data::Record& record, Consumer& consumer) {
  const data::EventAttr* attr = metadata_.event_of(record);
  if (attr == nullptr) {
    ++strays_;
    return;
  }
  if (attr->index >= by_index_.size() || !has_begun_) begin(consumer);
  try {
    data::decode_sample(record, attr->attr, attr->layout, event_);
  } catch (const base::Error& error) {
    return note_damage(error);
  }
  event_.type = by_index_[attr->index];
  event_.thread = &machine_.thread(event_.pid, event_.tid);
  event_.record = record;
  event_.duration.reset();
  if (event_.type->return_ip != nullptr && record.cpu_mode() == PERF_RECORD_MISC_KERNEL) {
    // Before Linux 5.16 the sample's own address is that of the kernel's trampoline.
    const format::Value caller = event_.type->return_ip->read(event_.raw);
    if (caller.is_number() && caller.bits != 0) event_.ip = caller.bits;
  }
  if (const format::Field* entry_time = event_.type->entry_time) {
    const std::uint64_t entered = entry_time->read(event_.raw).bits;
    if (entered != 0) event_.duration = event_.time - entered;
  }
  if (event_.counters.empty() || (attr->attr.read_format & PERF_FORMAT_ID) == 0) {
    return consumer.sample(event_);
  }
  feed_counters(consumer);
}

/// A sample that reads its group stands for one of each member that has counted since the last.
/// Each thread that has inherited an event has a count of its own, under the same id.
void Session::feed_counters(Consumer& consumer) {
  const perf_event_attr& attr = event_.type->attr->attr;
  const CounterLayout layout(attr.read_format);
  auto& last_counts = last_counts_[attr.inherit != 0 ? event_.tid : -1];
  for (std::size_t at = layout.first_count; at + layout.count_to_id < event_.counters.size();
       at += layout.stride) {
    event_.id = event_.counters[at + layout.count_to_id];
    const data::EventAttr* member = metadata_.find(event_.id);
    if (member == nullptr || member->index >= by_index_.size()) continue;
    const std::uint64_t count = event_.counters[at];
    const std::uint64_t last = std::exchange(last_counts[event_.id], count);
    event_.period = count >= last ? count - last : count;  // Else another thread has the id now.
    event_.type = by_index_[member->index];
    if (event_.period != 0) consumer.sample(event_);
  }
}

std::optional<Loss> Session::absorb(const data::Record& record) {
  if (record.type == PERF_RECORD_LOST) {
    const data::EventAttr* attr = metadata_.event_of(record);
    const Loss loss{attr != nullptr ? data::decode_trailer(record, attr->layout) : data::Stamp(),
                    data::decode_lost(record)};
    lost_in_rings_ += loss.count;
    return loss;
  }
  if (record.type == PERF_RECORD_LOST_SAMPLES) {
    if ((record.misc & data::kLostSamplesWereFiltered) == 0) {
      lost_samples_ += data::decode_lost(record);
    }
  } else if (record.type == PERF_RECORD_READ) {
    const data::EventAttr* attr = metadata_.event_of(record);
    if (attr == nullptr || (attr->attr.read_format & PERF_FORMAT_GROUP) != 0) return std::nullopt;
    if (attr->index >= types_.size()) learn_types();
    base::ByteReader in = record.body();
    thread_counts_.push_back({&types_[attr->index], in.read<std::int32_t>(),
                              in.read<std::int32_t>(), in.read<std::uint64_t>()});
  } else if (record.type == data::kRecordAuxtrace) {
    has_aux_trace_ = true;
  } else {
    if (record.type == PERF_RECORD_EXIT) last_counts_.erase(data::decode_task(record).tid);
    machine_.absorb(record);
  }
  return std::nullopt;
}

void Session::end(Consumer& consumer) {
  if (!has_begun_) begin(consumer);
  if (lost_samples_ > lost_in_rings_)
    consumer.lost({{.time = event_.time}, lost_samples_ - lost_in_rings_});
  consumer.end();
}

std::vector<base::Diagnostic> Session::warnings() const {
  std::vector<base::Diagnostic> result = machine_.images().warnings();
  result.insert(result.end(), doubts_.begin(), doubts_.end());
  for (const EventType& type : types_) {
    if (type.attr->attr.type != PERF_TYPE_TRACEPOINT || !type.attr->samples(PERF_SAMPLE_RAW) ||
        type.format != nullptr)
      continue;
    result.push_back(
        {.message = fmt::format("the recording has no format for {}, so its fields are not shown",
                                type.name)});
  }
  if (stacks_.met_trampoline()) {
    result.push_back({.message = "some stacks lack callers: their kernel cannot unwind past a "
                                 "function that has a return probe",
                      .hint = "record the function's entry alone, or use 'ktrace watch -g'"});
  }
  if (has_aux_trace_) {
    result.push_back(
        {.message = "the recording has a hardware trace, such as Intel PT, which is not decoded",
         .hint = "'perf inject --itrace' turns it into samples"});
  }
  if (strays_ > 0) {
    result.push_back(
        {.message = fmt::format("skipped {} of no known event", base::counted(strays_, "sample"))});
  }
  if (lost() > 0) result.push_back(loss_warning(lost()));
  return result;
}

base::Diagnostic loss_warning(std::uint64_t count) {
  return {.message = fmt::format("lost {} while recording", base::counted(count, "event")),
          .hint = "record with larger rings (-m), or fewer events (--filter)"};
}

void replay(data::Reader& reader, Session& session, Consumer& consumer, const Progress& progress) {
  constexpr unsigned kRecordsPerReport = 1 << 18;
  data::OrderedReader ordered(reader);
  data::DeferredStacks deferred(reader.metadata());
  const bool may_wait = !reader.can_reopen();
  unsigned count = 0;
  const auto next = [&]() -> std::optional<data::Record> {
    try {
      return ordered.next();
    } catch (const base::Error& error) {
      session.note_damage(error);
      return std::nullopt;
    }
  };
  const auto take = [&](const data::Record& record) {
    session.feed(record, consumer);
    if (++count % kRecordsPerReport == 0 && progress) progress(reader.progress().value_or(0));
  };
  const auto take_joined = [&] {
    while (const std::optional<data::Record> joined = deferred.next()) take(*joined);
  };
  while (const std::optional<data::Record> record = next()) {
    const bool ends_round = record->type == data::kRecordFinishedRound;
    if (deferred.is_needed()) {
      deferred.add(*record);
      take_joined();
    } else {
      take(*record);
      ordered.drain(take);
    }
    if (may_wait && ends_round) consumer.pause();
  }
  deferred.finish();
  take_joined();
  if (deferred.unjoined() > 0) {
    session.note_doubt({.message = fmt::format("the deferred user stack of {} did not come in time",
                                               base::counted(deferred.unjoined(), "sample")),
                        .hint = "a task that stays in the kernel delivers none; 'perf record "
                                "--call-graph fp' takes each at once"});
  }
  session.end(consumer);
}

}  // namespace trace::model

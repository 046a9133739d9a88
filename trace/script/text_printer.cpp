#include "trace/script/text_printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/data/sideband.h"
#include "trace/model/hash.h"
#include "trace/script/cpu_state.h"
#include "trace/script/data_source.h"
#include "trace/script/record_text.h"

namespace trace::script {
namespace {

constexpr std::uint32_t kPrefixFields = kComm | kPid | kTid | kCpu;
/// With one of these, the second thread prints a line only from the event's name on.
constexpr std::uint32_t kRareColumns = kMisc | kPeriod;
constexpr std::uint32_t kMemoryAccess = kAddr | kDataSource | kWeight | kInstructionLatency;
constexpr std::uint32_t kCpuState =
    kInterruptRegisters | kUserRegisters | kBranches | kBranchSymbols;

/// perf has the path of a module only from the recording's list of build-ids.
std::string_view image_text(const model::Frame& frame) {
  const bool is_short = frame.image != nullptr && frame.image->kind == model::Image::Kind::module &&
                        !frame.image->is_listed;
  return is_short ? frame.image_name() : frame.image_path();
}

std::string escaped(std::string_view text) {
  format::Buffer buffer;
  buffer.add_escaped(text);
  return std::string(buffer.view());
}

std::string prefix_text(const data::Stamp& stamp, std::string_view comm, std::uint32_t fields,
                        bool has_stack) {
  std::string text;
  if ((fields & kComm) != 0) {
    constexpr std::size_t kCommWidth = 16;
    text = escaped(comm);
    if (!has_stack && text.size() < kCommWidth) text.insert(0, kCommWidth - text.size(), ' ');
    text += ' ';
  }
  if ((fields & kPid) != 0 && (fields & kTid) != 0) {
    text += fmt::format("{:5}/{:<5} ", stamp.pid, stamp.tid);
  } else if ((fields & (kPid | kTid)) != 0) {
    text += fmt::format("{:5} ", (fields & kPid) != 0 ? stamp.pid : stamp.tid);
  }
  if ((fields & kCpu) != 0) text += fmt::format("[{:03}] ", stamp.cpu);
  return text;
}

std::string_view mode_letter(unsigned cpu_mode) {
  switch (cpu_mode) {
    case PERF_RECORD_MISC_KERNEL:
      return "K";
    case PERF_RECORD_MISC_USER:
      return "U";
    case PERF_RECORD_MISC_HYPERVISOR:
      return "H";
    case PERF_RECORD_MISC_GUEST_KERNEL:
      return "G";
    case PERF_RECORD_MISC_GUEST_USER:
      return "g";
    default:
      return "";
  }
}

bool is_page_fault(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_SOFTWARE && (attr.config == PERF_COUNT_SW_PAGE_FAULTS ||
                                             attr.config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                             attr.config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

}  // namespace

TextPrinter::TextPrinter(model::Session& session, format::Output& out, TextOptions options)
    : session_(session), out_(out), options_(std::move(options)), times_(options_.nanoseconds) {
  if (options_.second_thread) relay_ = std::make_unique<Relay>(out, options_.nanoseconds);
}

void TextPrinter::pause() {
  if (relay_) return relay_->flush();
  out_.flush();
}

[[gnu::noinline]] void TextPrinter::renew_prefix(Prefix& prefix, const data::Stamp& stamp,
                                                 const std::string& comm, const Layout& layout) {
  const std::uint32_t fields = layout.fields & kPrefixFields;
  if (relay_) relay_->adopt(std::move(prefix.text));
  prefix = {&comm,
            stamp.pid,
            stamp.tid,
            stamp.cpu,
            fields,
            layout.has_stack,
            std::make_unique<format::Snippet>(prefix_text(stamp, comm, fields, layout.has_stack))};
}

/// A thread's samples on one CPU all start alike, so recent starts are kept.
[[gnu::always_inline]] inline const format::Snippet& TextPrinter::prefix_of(
    const data::Stamp& stamp, const std::string& comm, const Layout& layout) {
  const std::uint32_t fields = layout.fields & kPrefixFields;
  constexpr std::uint32_t kSpread = 61;  // A prime, so that neighbouring threads get other slots.
  Prefix& known =
      prefixes_[(static_cast<std::uint32_t>(stamp.tid) * kSpread + stamp.cpu) % kPrefixSlots];
  if (known.comm != &comm || known.tid != stamp.tid || known.pid != stamp.pid ||
      known.cpu != stamp.cpu || known.fields != fields || known.has_stack != layout.has_stack)
      [[unlikely]] {
    renew_prefix(known, stamp, comm, layout);
  }
  return *known.text;
}

[[gnu::always_inline]] inline std::uint64_t TextPrinter::shown_time(std::uint64_t time) {
  if (options_.clock == TextOptions::Clock::absolute) return time;
  const std::uint64_t origin = origin_.value_or(time);
  origin_ = options_.clock == TextOptions::Clock::since_first ? origin : time;
  return time - std::min(origin, time);
}

[[gnu::always_inline]] inline void TextPrinter::add_event(const model::Event& event,
                                                          const Layout& layout) {
  const format::Snippet& prefix = prefix_of(event, event.comm(), layout);
  const bool has_time = (layout.fields & kTime) != 0;
  const std::uint64_t time = has_time ? shown_time(event.time) : 0;
  if (layout.is_relayed && (layout.fields & kRareColumns) == 0)
    return relay_->add_event(prefix, time, layout.type, event);
  out_.add(prefix);
  if ((layout.fields & kMisc) != 0) add_misc(event.record);
  if (has_time) times_.add(out_, time);
  if ((layout.fields & kPeriod) != 0) {
    add_column(event.period, 10, false);
    out_.add(' ');
  }
  if (layout.is_relayed) return relay_->add_event(no_prefix_, 0, layout.type, event);
  out_.add(layout.type.name);
  if ((layout.fields & kTrace) != 0) layout.type.format->print(event.raw, out_);
}

[[gnu::always_inline]] inline void TextPrinter::end_line() {
  out_.add('\n');
  if (relay_) return relay_->pass_if_full();
  out_.flush_if_full();
}

void TextPrinter::begin() {
  const std::vector<std::uint32_t> chosen =
      options_.fields.choose(session_.types(), options_.show_stacks);
  std::size_t width = 0;
  for (const model::EventType& type : session_.types()) width = std::max(width, type.name.size());
  layouts_.clear();
  for (const model::EventType& type : session_.types()) {
    std::uint32_t fields = chosen[type.index];
    if (type.format == nullptr) fields &= ~kTrace;
    const bool has_stack =
        options_.show_stacks && (fields & kIp) != 0 && type.attr->samples(PERF_SAMPLE_CALLCHAIN);
    const std::string name =
        (fields & kEvent) != 0 ? fmt::format("{:>{}}: ", escaped(type.name), width) : "";
    // Text that the first thread has made is cheapest to pass whole, and a stack is mostly that.
    const bool is_relayed =
        relay_ && !has_stack && (fields & kTrace) != 0 && type.format->prints_alone();
    const bool relays_time = (fields & (kTime | kRareColumns)) == kTime;
    layouts_.push_back({fields,
                        has_stack,
                        is_relayed,
                        {relays_time, format::Snippet(name), type.format},
                        &stacks_[fields & (kSym | kSymOffset | kDso | kSourceLine)]});
  }
}

void TextPrinter::sample(const model::Event& event) {
  const Layout& layout = layouts_[event.type->index];
  const std::uint32_t fields = layout.fields;
  if (fields == 0) return;
  add_event(event, layout);
  if (event.duration) {
    out_.add(" duration=");
    out_.add_decimal(*event.duration);
    out_.add("ns");
  } else if (event.type->has_duration) {
    out_.add(" (unpaired)");
  }
  if ((fields & kMemoryAccess) != 0) add_memory_access(event, fields);
  if ((fields & kIp) != 0) add_place(event, layout);
  if ((fields & kCpuState) != 0) add_cpu_state(event, fields);
  if ((fields & kPhysicalAddress) != 0) add_column(event.details().physical_address, 16, true);
  end_line();
}

void TextPrinter::lost(const model::Loss& loss) {
  if (!options_.show_losses || layouts_.empty()) return;
  const Layout layout{layouts_.front().fields};
  out_.add(prefix_of(loss, *session_.machine().thread(loss.pid, loss.tid).comm, layout));
  if ((layout.fields & kTime) != 0) times_.add(out_, shown_time(loss.time));
  out_.add(fmt::format("PERF_RECORD_LOST lost {}\n", loss.count));
}

void TextPrinter::notice(const model::Notice& notice) {
  const Layout& layout = layouts_[notice.type->index];
  out_.add(prefix_of(notice, *notice.thread->comm, layout));
  if ((layout.fields & kMisc) != 0) add_misc(notice.record);
  if ((layout.fields & kTime) != 0) times_.add(out_, shown_time(notice.time));
  out_.add(describe_record(notice.record, nullptr));
  end_line();
}

void TextPrinter::add_misc(const data::Record& record) {
  const std::size_t start = out_.size();
  out_.add(mode_letter(record.cpu_mode()));
  if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE) {
    const data::SwitchRecord change = data::decode_switch(record);
    if (change.is_out) out_.add('S');
    if (change.is_preempted) out_.add('p');
  } else if (record.type == PERF_RECORD_COMM) {
    if (data::decode_comm(record).exec) out_.add('E');
  } else if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2) {
    if ((record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0) out_.add('M');
  }
  out_.align_left(start, 6);
}

void TextPrinter::add_column(std::uint64_t number, std::size_t width, bool in_hex) {
  const std::size_t start = out_.size();
  if (in_hex) {
    out_.add_hex(number);
  } else {
    out_.add_decimal(number);
  }
  out_.align_right(start, width);
}

void TextPrinter::add_memory_access(const model::Event& event, std::uint32_t fields) {
  if ((fields & kAddr) != 0) {
    add_column(event.addr, 16, true);
    if (is_page_fault(event.type->attr->attr)) {
      const unsigned mode = event.addr >> 63 != 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
      add_names(session_.machine().locate(*event.thread->space, mode, event.addr),
                fields & ~kSourceLine);
    }
  }
  const data::SampleDetails details = event.details();
  if ((fields & kDataSource) != 0) {
    const std::size_t start = out_.size();
    out_.add(
        fmt::format("{:16x} {}", details.data_source, describe_data_source(details.data_source)));
    data_source_width_ = std::max(data_source_width_, out_.size() - start);
    out_.align_left(start, data_source_width_);
  }
  if ((fields & kWeight) != 0) add_column(details.weight, 16, false);
  if ((fields & kInstructionLatency) != 0) add_column(details.instruction_latency, 16, false);
}

void TextPrinter::add_place(const model::Event& event, const Layout& layout) {
  if (!layout.has_stack) {
    out_.add(' ');
    add_column(event.ip, 16, true);
    if ((layout.fields & (kSym | kDso | kSourceLine)) != 0)
      add_names(session_.frame_of(event), layout.fields);
    return;
  }
  out_.add('\n');
  const model::Stack& stack = session_.stack_of(event);
  // Only a stack that has recurred is worth keeping whole.
  if (!stack.has_recurred) {
    for (const model::Frame& frame : stack.frames) add_frame(frame, layout.fields);
    return;
  }
  out_.add(layout.stacks->get(stack, [&](std::string& text) {
    const std::size_t start = out_.size();
    for (const model::Frame& frame : stack.frames) add_frame(frame, layout.fields);
    text = out_.view().substr(start);
    out_.truncate(start);
  }));
}

/// Stacks that differ still share most of their frames, so recent lines are kept.
void TextPrinter::add_frame(const model::Frame& frame, std::uint32_t fields) {
  if (frame_lines_.empty()) frame_lines_.resize(kFrameSlots);
  FrameLine& known = frame_lines_[model::mix(frame.line_index, frame.ip << 8) % kFrameSlots];
  if (known.frame == frame && known.fields == fields) return out_.add(known.text);
  const std::size_t start = out_.size();
  out_.add('\t');
  add_column(frame.cpu_mode == PERF_RECORD_MISC_USER ? frame.address : frame.ip, 16, true);
  add_names(frame, fields);
  out_.add('\n');
  known = {frame, fields, format::Snippet(out_.view().substr(start))};
}

void TextPrinter::add_cpu_state(const model::Event& event, std::uint32_t fields) {
  const data::SampleDetails details = event.details();
  for (const auto& [field, registers] :
       {std::pair(kInterruptRegisters, details.interrupt_registers),
        std::pair(kUserRegisters, details.user_registers)}) {
    if ((fields & field) == 0 || registers.abi == PERF_SAMPLE_REGS_ABI_NONE) continue;
    out_.add(
        fmt::format(" ABI:{} {}", registers.abi,
                    describe_registers(registers, session_.metadata().text(data::kFeatureArch))));
  }
  if ((fields & (kBranches | kBranchSymbols)) == 0) return;
  for (const Branch& branch : branches_of(event, session_.machine())) {
    if ((fields & kBranches) != 0) out_.add(' ');
    add_branch_end(branch.from, fields);
    out_.add('/');
    add_branch_end(branch.to, fields);
    out_.add(fmt::format("/{}/{}/{}/{}/{} ", branch.prediction(),
                         branch.is_in_transaction ? 'X' : '-', branch.aborts ? 'A' : '-',
                         branch.cycles, branch.kind));
  }
}

void TextPrinter::add_branch_end(const model::Frame& frame, std::uint32_t fields) {
  out_.add_escaped((fields & kBranches) != 0 ? fmt::format("{:#x}", frame.ip)
                                             : frame.symbol_and_offset());
  if ((fields & kDso) != 0) out_.add('(' + escaped(image_text(frame)) + ')');
}

void TextPrinter::add_names(const model::Frame& frame, std::uint32_t fields) {
  if ((fields & kSym) != 0) {
    out_.add(' ');
    out_.add_escaped(frame.symbol_name());
    if ((fields & kSymOffset) != 0 && frame.symbol != nullptr) {
      out_.add("+0x");
      out_.add_hex(frame.offset);
    }
  }
  if ((fields & kDso) != 0 && !frame.is_inlined) {
    out_.add(" (");
    out_.add_escaped(image_text(frame));
    out_.add(')');
  }
  if ((fields & kSourceLine) != 0 && frame.image != nullptr) {
    const model::SourceLine* line = session_.machine().line_of(frame);
    out_.add("\n  ");
    out_.add_escaped(line != nullptr ? line->text()
                                     : fmt::format("{}[{:x}]", frame.image->name, frame.address));
  }
  if (frame.is_inlined) out_.add(" (inlined)");
}

}  // namespace trace::script

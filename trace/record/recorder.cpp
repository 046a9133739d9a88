#include "trace/record/recorder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <thread>

namespace trace::record {
namespace {

using namespace std::chrono_literals;

/// The most that a kill can cost.
constexpr std::chrono::milliseconds kDrainInterval = 250ms;

/// Renames a file as perf does, after the time in hundredths of a second.
std::string add_date(const std::string& path) {
  for (;; std::this_thread::sleep_for(10ms)) {
    const auto now = std::chrono::system_clock::now();
    const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
    std::string dated = fmt::format("{}.{:%Y%m%d%H%M%S}{:02}", path, *std::localtime(&seconds),
                                    now.time_since_epoch() / 10ms % 100);
    if (::faccessat(AT_FDCWD, dated.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0) continue;
    if (::rename(path.c_str(), dated.c_str()) == 0) return dated;
    const int code = errno;
    throw base::system_error(code, fmt::format("cannot rename {} to {}", path, dated));
  }
}

bool tells_of_tasks(std::uint32_t type) {
  return type == PERF_RECORD_COMM || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_FORK ||
         type == PERF_RECORD_KSYMBOL;
}

}  // namespace

Recorder::Recorder(RecorderOptions options)
    : options_(std::move(options)), capture_(options_.capture) {}

void Recorder::open_file() {
  RecordingOptions file = options_.file;
  if (file.max_size) *file.max_size -= std::min(*file.max_size, summary_.bytes);
  recording_.emplace(file, capture_.metadata());
  opened_at_ = Clock::now();
}

void Recorder::close_file() {
  recording_->end_round();
  for (base::Diagnostic& warning : recording_->finish()) {
    if (!file_warning_) file_warning_ = std::move(warning);
  }
  summary_.name = recording_->output().name();
  summary_.bytes += recording_->size();
  summary_.dropped += recording_->dropped();
  if (!options_.switching) return;
  summary_.name = dated_files_.emplace_back(add_date(options_.file.path));
  if (dated_files_.size() > options_.switching->max_files.value_or(UINT64_MAX)) {
    ::unlink(dated_files_.front().c_str());
    dated_files_.pop_front();
  }
}

bool Recorder::switch_is_due() const {
  const std::optional<Switching>& when = options_.switching;
  return when && ((when->size && recording_->size() >= *when->size) ||
                  (when->interval && Clock::now() - opened_at_ >= *when->interval));
}

/// The tasks are described before the old file's last drain. One that has ended by then has all its
/// samples in the old file, and one that starts later is told of in that drain, which both get.
std::string Recorder::switch_files() {
  std::string tasks;
  capture_.describe([&](std::string_view records) { tasks += records; });
  capture_.drain([&](std::string_view records) {
    recording_->write(records);
    for (const char* at = records.begin(); at != records.end(); at += header_at(at).size) {
      if (tells_of_tasks(header_at(at).type)) tasks.append(at, header_at(at).size);
    }
  });
  close_file();
  capture_.samples().forget_reported_losses();
  open_file();
  recording_->write(tasks);
  recording_->publish();
  return summary_.name;
}

/// A flight recorder leaves its rings alone until a dump is due.
bool Recorder::wants_drain(bool is_requested) const {
  return !options_.capture.buffering.overwrite || is_requested || switch_is_due();
}

void Recorder::end_round(bool is_requested) {
  recording_->end_round();
  if (options_.switching && (is_requested || switch_is_due())) {
    if (recording_->has_room_for_another()) announce_(switch_files());
  } else if (options_.capture.buffering.overwrite) {
    announce_(recording_->output().name());
  }
}

void Recorder::finish(Accounts& accounts) {
  summary_.reached_max_size = recording_->is_full();
  close_file();
  if (file_warning_) accounts.warnings.push_back(*file_warning_);
}

Recorder::Summary Recorder::run(const std::function<void()>& armed, Announce announce) {
  announce_ = std::move(announce);
  open_file();
  if (options_.switching && recording_->output().is_stream()) {
    throw base::Error({.message = "--switch-output needs a file to write to"});
  }
  capture_.begin(*this);
  armed();
  try {
    while (capture_.round(*this, kDrainInterval)) {
    }
    summary_.accounts = capture_.end(*this);
  } catch (const base::Error& error) {
    if (recording_ && recording_->output().is_stream()) {
      throw base::Error({.message = error.what(),
                         .hint = "the stream is cut short, and later events are not in it"});
    }
    throw base::Error({.message = error.what(),
                       .hint = "the recording ends here; all that was written can be read, and "
                               "'ktrace inject' makes a finished copy of it"});
  }
  return summary_;
}

}  // namespace trace::record

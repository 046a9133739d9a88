#include "trace/data/reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <set>

#include "base/text.h"
#include "trace/data/file_header.h"

namespace trace::data {
namespace {

constexpr std::string_view kSalvageHint =
    "all whole records were read; 'ktrace inject' makes a finished copy";

struct stat status_of(int fd) {
  struct stat status {};
  ::fstat(fd, &status);
  return status;
}

base::Fd open_input(const std::string& path) {
  if (path == "-") return base::Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  base::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd) return fd;
  const int code = errno;
  throw base::system_error(code, "cannot open " + path,
                           code == EACCES
                               ? "a recording is private to the user who made it; try sudo"
                               : "make a recording with 'ktrace record', or name one with -i");
}

/// Shorter than `count` only at the end of the input.
std::string read_up_to(int fd, std::size_t count, const std::string& name) {
  std::string bytes(count, '\0');
  std::size_t filled = 0;
  while (filled < count) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(fd, bytes.data() + filled, count - filled));
    if (got < 0) throw base::system_error(errno, "cannot read " + name);
    if (got == 0) break;
    filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

/// A file keeps its event formats at its end, so one that comes through a pipe needs a copy.
base::Fd spool(int fd, std::string_view start, const std::string& name) {
  base::Fd copy = base::open_file(P_tmpdir, O_TMPFILE | O_RDWR);
  for (std::string piece(start); !piece.empty(); piece = read_up_to(fd, 1 << 20, name)) {
    base::write_all(copy.get(), piece, "a temporary copy of " + name);
  }
  return copy;
}

/// Where Writer's second copy of the features begins or, if there is none, the data.
std::uint64_t start_of_preamble(std::string_view file, const FileHeader& header) {
  const Section& preamble = header.event_types;
  const bool fits = preamble.offset < header.data.offset && preamble.size >= Record::kHeaderSize &&
                    preamble.size == header.data.offset - preamble.offset;
  return fits && base::load<std::uint32_t>(&file[preamble.offset]) == kRecordFeature
             ? preamble.offset
             : header.data.offset;
}

}  // namespace

Reader::Reader(const std::string& path) {
  base::Fd fd = open_input(path);
  const bool is_directory = S_ISDIR(status_of(fd.get()).st_mode);
  std::string name = path == "-" ? "standard input" : path;
  if (is_directory) {
    name += "/data";
    fd = open_input(name);
  }
  const struct stat status = status_of(fd.get());
  can_reopen_ = path != "-" && S_ISREG(status.st_mode);

  const std::string start = read_up_to(fd.get(), kPipeHeaderSize, name);
  const std::optional<std::endian> order = byte_order_of(start);
  if (!order) {
    throw base::Error(
        {.message = name + (start.empty() ? " is empty" : " is not a perf.data recording"),
         .hint = "recordings come from 'ktrace record' or 'perf record'"});
  }
  metadata_ = std::make_unique<Metadata>(name, *order);
  if (base::load<std::uint64_t>(start.data() + 8, *order) == kPipeHeaderSize) {
    auto records =
        std::make_unique<RecordStream>(fd.get(), name, kPipeHeaderSize, std::nullopt, *metadata_);
    parts_.push_back(
        {std::move(fd), std::move(records), static_cast<std::uint64_t>(status.st_size)});
    return;
  }
  open_file(S_ISREG(status.st_mode) ? std::move(fd) : spool(fd.get(), start, name), name);
  if (is_directory) {
    open_siblings(path);
  } else if (metadata_->feature(kFeatureDirFormat)) {
    warnings_.push_back({.message = name + " is only one part of a directory recording",
                         .hint = "name the directory with -i"});
  }
}

void Reader::open_file(base::Fd fd, const std::string& name) {
  const base::Mapping mapping = base::map_file(fd.get(), name);
  const std::string_view file = mapping.bytes();
  const FileHeader& header = header_.emplace(read_file_header(file, *metadata_));
  const Section& data = header.data;
  if (data.offset > file.size()) {
    base::ByteReader({}, name, metadata_->order(), file.size())
        .fail("the file ends before its records begin");
  }
  const bool whole = data.size > 0 && data.size <= file.size() - data.offset;
  if (whole) {
    warnings_ = read_features(file, header, *metadata_);
  } else if (data.size == 0) {
    warnings_.push_back({.message = name + " is unfinished: its recorder was stopped or still runs",
                         .hint = std::string(kSalvageHint)});
  } else {
    warnings_.push_back({.message = fmt::format("{} is cut short: it has {} of {} bytes of records",
                                                name, file.size() - data.offset, data.size),
                         .hint = std::string(kSalvageHint)});
  }
  const std::uint64_t begin = warnings_.empty() ? data.offset : start_of_preamble(file, header);
  const std::uint64_t end = whole ? data.offset + data.size : file.size();
  ::lseek(fd.get(), static_cast<off_t>(begin), SEEK_SET);
  auto records = std::make_unique<RecordStream>(fd.get(), name, begin, end - begin, *metadata_);
  parts_.push_back({std::move(fd), std::move(records), end, whole, !whole});
}

void Reader::open_siblings(const std::string& directory) {
  std::set<std::uint32_t> numbers;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    const std::string file = entry.path().filename();
    const auto number = file.starts_with("data.")
                            ? base::parse_integer<std::uint32_t>(file.substr(5))
                            : std::nullopt;
    if (number && entry.is_regular_file()) numbers.insert(*number);
  }
  if (!numbers.empty() && *numbers.rbegin() >= numbers.size()) {
    warnings_.push_back({.message = fmt::format("{} lacks some of its files data.0 to data.{}",
                                                directory, *numbers.rbegin())});
  }
  for (const std::uint32_t number : numbers) {
    const std::string name = fmt::format("{}/data.{}", directory, number);
    base::Fd fd = open_input(name);
    const auto size = static_cast<std::uint64_t>(status_of(fd.get()).st_size);
    auto records = std::make_unique<RecordStream>(fd.get(), name, 0, std::nullopt, *metadata_);
    parts_.push_back({std::move(fd), std::move(records), size});
  }
}

void Reader::check_end(Part& part) {
  const RecordStream& records = *part.records;
  if (std::exchange(part.checked, true)) return;
  if (!records.ends_within_record()) {
    if (!is_pipe() || !records.lacks_end_mark()) return;
    warnings_.push_back({.message = records.name() +
                                    " is unfinished: its recorder was stopped, or it was cut short",
                         .hint = std::string(kSalvageHint)});
    return;
  }
  if (part.whole) {
    base::ByteReader({}, records.name(), metadata_->order(), records.offset())
        .fail("a record runs past the end of the data");
  }
  warnings_.push_back({.message = fmt::format("{} is cut short in the record at offset {:#x}",
                                              records.name(), records.offset()),
                       .hint = std::string(kSalvageHint)});
}

std::optional<Record> Reader::next() {
  for (; current_ < parts_.size(); ++current_) {
    if (const std::optional<Record> record = next_in(current_)) return record;
  }
  return std::nullopt;
}

std::optional<double> Reader::progress() const {
  double done = 0;
  double total = 0;
  for (const Part& part : parts_) {
    done += static_cast<double>(part.records->offset());
    total += static_cast<double>(part.end);
  }
  return total > 0 ? std::optional(done / total) : std::nullopt;
}

}  // namespace trace::data

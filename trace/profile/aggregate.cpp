#include "trace/profile/aggregate.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "trace/data/encode.h"

namespace trace::profile {
namespace {

namespace fs = std::filesystem;
using model::Image;

constexpr std::string_view kSummaryName = "/summary";
constexpr std::string_view kSignature = "ktrace-aggregate";
constexpr std::string_view kVersion = "1";
constexpr std::size_t kMaxFileSize = 1 << 30;
constexpr auto kKinds = std::to_array<std::string_view>(
    {"file", "vdso", "anon", "kernel", "guest", "module", "generated"});

/// Any bytes as one word: "-" if there are none, and "%20" for a blank.
std::string to_word(std::string_view text) {
  if (text.empty()) return "-";
  if (text == "-") return "%2d";
  std::string word;
  for (const char letter : text) {
    const bool is_plain = letter > ' ' && letter <= '~' && letter != '%';
    word += is_plain ? std::string(1, letter) : fmt::format("%{:02x}", letter & 0xff);
  }
  return word;
}

std::string from_word(std::string_view word) {
  if (word == "-") return {};
  std::string text;
  while (!word.empty()) {
    std::optional<unsigned char> escaped;
    if (word.front() == '%') escaped = base::parse_integer<unsigned char>(word.substr(1, 2), 16);
    text += escaped ? static_cast<char>(*escaped) : word.front();
    word.remove_prefix(std::min<std::size_t>(escaped ? 3 : 1, word.size()));
  }
  return text;
}

std::string image_line(std::string_view label, const Image* image) {
  if (image == nullptr) return fmt::format("{} none - - - 0\n", label);
  return fmt::format("{} {} {} {} {} {:x}\n", label,
                     kKinds.at(static_cast<std::size_t>(image->kind)), to_word(image->path),
                     to_word(image->build_id), to_word(image->anchor), image->anchor_address);
}

std::string count_lines(const Aggregator::Counts& counts) {
  std::string text;
  for (const auto& [addresses, weight] : counts) {
    text += fmt::format("{:x} {:x} {} {}\n", addresses.first, addresses.second, weight.samples,
                        weight.period);
  }
  return text;
}

/// Takes a file of the folder line by line, and word by word.
class CountsFile {
 public:
  explicit CountsFile(const std::string& path)
      : path_(path), text_(base::read_file(path, kMaxFileSize)) {
    text_.resize(text_.rfind('\n') + 1);  // A kill may have cut the last line.
    lines_ = base::lines(text_);
  }

  [[nodiscard]] bool empty() const { return next_ == lines_.size(); }
  [[nodiscard]] bool is_at(std::string_view label) const {
    return !empty() && lines_[next_].starts_with(label);
  }

  void take(std::string_view label) {
    take();
    if (word() != label) fail(fmt::format("'{}' is missing", label));
  }
  void take() {
    words_ = empty() ? std::vector<std::string_view>() : base::words(lines_[next_++]);
    std::ranges::reverse(words_);
  }

  std::string word() {
    if (words_.empty()) fail("the line is too short");
    std::string text = from_word(words_.back());
    words_.pop_back();
    return text;
  }

  template <typename Integer = std::uint64_t>
  Integer number(int radix = 10) {
    const std::optional<Integer> value = base::parse_integer<Integer>(word(), radix);
    if (!value) fail("a number is malformed");
    return *value;
  }

  /// All remaining lines. The same addresses may come again, and then add up.
  Aggregator::Counts counts() {
    Aggregator::Counts result;
    while (!empty()) {
      take();
      const Aggregator::Addresses addresses{number(16), number(16)};
      const std::uint64_t samples = number();
      const std::uint64_t period = number();
      result[addresses] += {period, samples};
    }
    return result;
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw base::Error(
        {.message = fmt::format("{} is damaged in line {}: {}", path_, next_, problem)});
  }

 private:
  std::string path_;
  std::string text_;
  std::vector<std::string_view> lines_;
  std::size_t next_ = 0;
  std::vector<std::string_view> words_;  // Those left of the current line, the next one last.
};

Image& image_for(Image::Kind kind, const std::string& path, const std::string& build_id,
                 model::Images& images) {
  if (kind == Image::Kind::kernel) return images.kernel();
  if (kind == Image::Kind::guest_kernel) return images.guest_kernel();
  return images.get(kind, path, build_id);
}

model::Frame frame_at(Image* image, std::uint64_t address, model::Machine& machine) {
  if (image != nullptr) return machine.locate_in(*image, address);
  const bool is_in_kernel = static_cast<std::int64_t>(address) < 0;
  const std::uint8_t mode = is_in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  return {.ip = address, .address = address, .cpu_mode = mode};
}

Image* read_image(CountsFile& in, std::string_view label, model::Images& images) {
  in.take(label);
  const std::string kind_name = in.word();
  if (kind_name == "none") return nullptr;
  const auto* found = std::ranges::find(kKinds, kind_name);
  if (found == kKinds.end()) in.fail("the kind of image is unknown");
  const auto kind = static_cast<Image::Kind>(found - kKinds.begin());
  const std::string path = in.word();
  const std::string build_id = in.word();
  Image& image = image_for(kind, path, build_id, images);
  if (image.is_loaded) return &image;
  image.path = path;
  image.build_id = build_id;
  image.anchor = in.word();
  image.anchor_address = in.number(16);
  return &image;
}

}  // namespace

Aggregator::Aggregator(model::Session& session, std::string folder, Separation separation)
    : session_(session), folder_(std::move(folder)), separation_(separation) {
  if (::mkdir(folder_.c_str(), 0700) == 0) return;
  const int code = errno;
  struct stat status {};
  std::error_code ignored;
  if (::lstat(folder_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
      status.st_uid == ::geteuid() && fs::is_empty(folder_, ignored)) {
    return;
  }
  throw base::system_error(code, "cannot make the folder " + folder_,
                           "name a new folder, or an empty one of your own");
}

void Aggregator::sample(const model::Event& event) {
  const bool by_task = separation_.process || separation_.thread;
  const model::Frame own = session_.frame_of(event);
  Key key{event.type,
          by_task ? &event.comm() : nullptr,
          by_task ? event.pid : -1,
          separation_.thread ? event.tid : -1,
          separation_.cpu ? event.cpu : -1,
          false,
          own.image};
  const Weight weight{event.period, 1};
  files_[key].pending[{own.address, 0}] += weight;
  if (!event.has_stack()) return;
  const std::vector<model::Frame>& frames = session_.stack_of(event).frames;
  arcs_.clear();
  for (std::size_t depth = 1; depth < frames.size(); ++depth) {
    arcs_.emplace_back(frames[depth - 1].image, frames[depth].image,
                       Addresses{frames[depth - 1].address, frames[depth].address});
  }
  // Under recursion a sample still counts once for each arc.
  std::ranges::sort(arcs_);
  arcs_.erase(std::unique(arcs_.begin(), arcs_.end()), arcs_.end());
  key.is_arc = true;
  for (const auto& [callee, caller, addresses] : arcs_) {
    key.image = callee;
    key.caller = caller;
    files_[key].pending[addresses] += weight;
  }
}

/// New counts are appended, and summed with the earlier ones whenever the file has doubled.
void Aggregator::write(const Key& key, File& file) {
  if (file.size < 2 * file.compact_size) {
    const std::string lines = count_lines(file.pending);
    base::write_all(base::open_file(file.path, O_WRONLY | O_APPEND | O_NOFOLLOW).get(), lines,
                    file.path);
    file.size += lines.size();
    return;
  }
  if (file.path.empty()) {
    file.path = fmt::format("{}/{}.{}", folder_, files_named_++, key.is_arc ? "arcs" : "samples");
    for (const Image* image : {key.image, key.caller}) {
      if (image != nullptr && images_.insert(image).second) new_images_.push_back(image);
    }
  } else {
    CountsFile earlier(file.path);
    while (!earlier.empty() && !earlier.is_at("counts")) earlier.take();
    earlier.take("counts");
    for (const auto& [addresses, weight] : earlier.counts()) file.pending[addresses] += weight;
  }
  const std::string text = fmt::format(
      "event {}\ntask {} {} {} {}\n{}{}counts\n{}", to_word(key.type->name), key.pid, key.tid,
      key.cpu, to_word(key.comm != nullptr ? *key.comm : "[all]"), image_line("image", key.image),
      key.is_arc ? image_line("caller", key.caller) : "", count_lines(file.pending));
  base::replace_file(file.path, text);
  file.size = file.compact_size = text.size();
}

void Aggregator::write_summary() const {
  base::replace_file(
      folder_ + std::string(kSummaryName),
      fmt::format("{} {}\nrelease {}\nlost {}\n", kSignature, kVersion,
                  to_word(session_.metadata().text(data::kFeatureOsRelease)), lost_));
}

void Aggregator::pause() {
  for (auto& [key, file] : files_) {
    if (!file.pending.empty()) write(key, file);
    file.pending.clear();
  }
  if (lost_ > 0) write_summary();
}

bool is_aggregate(const std::string& path) {
  return ::access((path + std::string(kSummaryName)).c_str(), F_OK) == 0;
}

Aggregate::Aggregate(const std::string& folder, const model::SymbolSources& sources)
    : metadata_(folder), machine_(metadata_, sources), profile_(machine_) {
  CountsFile summary(folder + std::string(kSummaryName));
  summary.take(kSignature);
  if (summary.word() != kVersion) {
    throw base::Error(
        {.message = folder + " was written by a later ktrace", .hint = "upgrade to read it"});
  }
  summary.take("release");
  const std::string release = summary.word();
  metadata_.set_feature(data::kFeatureOsRelease, data::encode_string(release));
  summary.take("lost");
  profile_.lost = summary.number();
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path extension = entry.path().extension();
    if (entry.is_regular_file() && (extension == ".samples" || extension == ".arcs"))
      paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  for (const std::string& path : paths) read_file(path);
}

void Aggregate::read_file(const std::string& path) {
  CountsFile in(path);
  in.take("event");
  const std::string name = in.word();
  auto event = std::ranges::find(profile_.events, name, &Profile::Event::name);
  if (event == profile_.events.end()) event = profile_.events.insert(event, {.name = name});
  in.take("task");
  Origin origin{.pid = in.number<std::int32_t>(),
                .tid = in.number<std::int32_t>(),
                .cpu = in.number<std::int32_t>()};
  origin.comm = machine_.intern(in.word());
  Image* image = read_image(in, "image", machine_.images());
  const bool has_arcs = in.is_at("caller");
  Image* caller = has_arcs ? read_image(in, "caller", machine_.images()) : nullptr;
  if (has_arcs) event->has_arcs = true;
  in.take("counts");
  for (const auto& [addresses, weight] : in.counts()) {
    std::vector<Id> chain{profile_.add_place(frame_at(image, addresses.first, machine_))};
    if (has_arcs) {
      model::Frame call = frame_at(caller, addresses.second, machine_);
      call.is_return_address = true;
      chain.push_back(profile_.add_place(call));
    }
    profile_.add(*event,
                 {profile_.add_origin(origin), profile_.add_chain(chain), weight, has_arcs});
  }
}

}  // namespace trace::profile

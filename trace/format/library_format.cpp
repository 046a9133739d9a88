#include "trace/format/library_format.h"

#include <algorithm>

#include "base/text.h"
#include "trace/format/traceevent.h"

namespace trace::format {
namespace {

/// A field's offset, a locator's offset and its length are each below 2^16.
constexpr std::size_t kFarthestRead = 3 << 16;

/// The library's parser recurses, and formats of real kernels stay far below these.
constexpr std::size_t kMaxFormatSize = 128 << 10;
constexpr int kMaxNesting = 64;

bool is_within_limits(std::string_view text) {
  int depth = 0;
  return text.size() <= kMaxFormatSize && std::ranges::all_of(text, [&](char letter) {
           depth = std::max(0, depth + int{letter == '('} - int{letter == ')'});
           return depth <= kMaxNesting;
         });
}

}  // namespace

LibraryFormat::LibraryFormat(const std::string& system, std::string_view text,
                             const TracedKernel& kernel)
    : kernel_(kernel), handle_(tep_alloc(), tep_free) {
  const auto endian = [](std::endian order) {
    return order == std::endian::big ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;
  };
  tep_set_loglevel(TEP_LOG_NONE);
  tep_set_file_bigendian(handle_.get(), endian(kernel.order));
  tep_set_local_bigendian(handle_.get(), endian(std::endian::native));
  tep_set_long_size(handle_.get(), static_cast<int>(kernel.long_size));
  if (!is_within_limits(text)) return;
  const std::string line = std::string(text) + '\n';
  tep_event* event = nullptr;
  tep_parse_format(handle_.get(), &event, line.data(), line.size(), system.c_str());
  const unsigned unusable = TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISBPRINT;
  if (event != nullptr && (event->flags & unusable) == 0 && event->print_fmt.format != nullptr) {
    event_ = event;
  }
}

LibraryFormat::~LibraryFormat() {
  if (text_) trace_seq_destroy(text_.get());
}

char* LibraryFormat::name_function(void* self, unsigned long long* address, char** module) {
  auto& format = *static_cast<LibraryFormat*>(self);
  const std::optional<Function> function = format.kernel_.function_at(*address);
  if (!function) return nullptr;
  *address = function->start;
  *module = nullptr;
  return (format.function_name_ = function->name).data();
}

void LibraryFormat::prepare_printing() {
  text_ = std::make_unique<trace_seq>();
  trace_seq_init(text_.get());
  padded_.resize(kFarthestRead + 1);
  if (kernel_.function_at) tep_set_function_resolver(handle_.get(), name_function, this);
  for (const auto& [address, text] : kernel_.strings) {
    tep_register_print_string(handle_.get(), ('"' + text + '"').c_str(), address);
  }
}

void LibraryFormat::print(std::string_view payload, Buffer& out) {
  if (!text_) prepare_printing();
  const std::size_t size = payload.copy(padded_.data(), kFarthestRead);
  // The library picks the format by the payload's first field.
  const auto id = static_cast<std::uint16_t>(event_->id);
  padded_[kernel_.order == std::endian::big ? 1 : 0] = static_cast<char>(id);
  padded_[kernel_.order == std::endian::big ? 0 : 1] = static_cast<char>(id >> 8);
  tep_record record{.size = static_cast<int>(size), .data = padded_.data()};
  trace_seq_reset(text_.get());
  tep_print_event(handle_.get(), text_.get(), &record, "%s", TEP_PRINT_INFO);
  const std::string_view text(text_->buffer, text_->len);
  if (!out.add_if_plain(text)) out.add(base::printable(text));
  std::fill_n(padded_.begin(), size, '\0');
}

}  // namespace trace::format

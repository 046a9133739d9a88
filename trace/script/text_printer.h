#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/format/output.h"
#include "trace/model/session.h"
#include "trace/script/relay.h"
#include "trace/script/text_fields.h"
#include "trace/script/time_column.h"

namespace trace::script {

struct TextOptions {
  enum class Clock : std::uint8_t { absolute, since_first, since_previous };

  TextFields fields;
  Clock clock = Clock::absolute;
  bool nanoseconds = false;
  bool show_stacks = true;
  bool show_losses = false;
  bool second_thread = false;  // It prints most of a line, and writes. The text is the same.
};

/// Prints samples as perf script does.
class TextPrinter final : public model::Consumer {
 public:
  /// `session` and `out` must outlive the printer.
  TextPrinter(model::Session& session, format::Output& out, TextOptions options);

  void begin() override;
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override;
  void notice(const model::Notice& notice) override;
  void pause() override;

 private:
  static constexpr std::size_t kPrefixSlots = 1024;
  static constexpr std::size_t kFrameSlots = 1 << 13;

  struct Layout {
    std::uint32_t fields = 0;
    bool has_stack = false;
    bool is_relayed = false;  // The second thread prints its line up to the end of the fields.
    Relay::Type type;
    model::StackMemo<std::string>* stacks = nullptr;
  };
  /// The start of a line, and what it was made from.
  struct Prefix {
    const std::string* comm = nullptr;
    std::int32_t pid = 0, tid = 0, cpu = 0;
    std::uint32_t fields = 0;
    bool has_stack = false;
    std::unique_ptr<const format::Snippet> text;
  };

  /// A line of a stack, and what it was made from.
  struct FrameLine {
    model::Frame frame{.cpu_mode = UINT8_MAX};
    std::uint32_t fields = 0;
    format::Snippet text;
  };

  void add_event(const model::Event& event, const Layout& layout);
  void end_line();
  void add_frame(const model::Frame& frame, std::uint32_t fields);
  void renew_prefix(Prefix& prefix, const data::Stamp& stamp, const std::string& comm,
                    const Layout& layout);
  const format::Snippet& prefix_of(const data::Stamp& stamp, const std::string& comm,
                                   const Layout& layout);
  void add_misc(const data::Record& record);
  [[nodiscard]] std::uint64_t shown_time(std::uint64_t time);
  void add_memory_access(const model::Event& event, std::uint32_t fields);
  void add_place(const model::Event& event, const Layout& layout);
  void add_cpu_state(const model::Event& event, std::uint32_t fields);
  void add_branch_end(const model::Frame& frame, std::uint32_t fields);
  void add_names(const model::Frame& frame, std::uint32_t fields);
  void add_column(std::uint64_t number, std::size_t width, bool in_hex);

  model::Session& session_;
  format::Output& out_;
  TextOptions options_;
  TimeColumn times_;
  std::vector<Layout> layouts_;
  std::vector<Prefix> prefixes_{kPrefixSlots};
  const format::Snippet no_prefix_;
  std::map<std::uint32_t, model::StackMemo<std::string>> stacks_;  // By the fields of a frame.
  std::vector<FrameLine> frame_lines_;
  std::optional<std::uint64_t> origin_;
  std::size_t data_source_width_ = 0;
  std::unique_ptr<Relay> relay_;  // Null without a second thread. Last, since it reads the others.
};

}  // namespace trace::script

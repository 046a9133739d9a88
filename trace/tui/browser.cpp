#include "trace/tui/browser.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cwchar>

#include "base/text.h"
#include "trace/profile/annotation.h"
#include "trace/tui/outline.h"
#include "trace/tui/screen.h"

namespace trace::tui {
namespace {

using profile::Profile;
using Style = Screen::Style;

constexpr std::chrono::milliseconds kTick{100};
constexpr std::string_view kHelp = R"(Up Down PgUp PgDn Home End   Move; also j, k, g and G
< >                          Scroll sideways
Enter, Right or +            Unfold or fold the call chains of a line
e c                          Unfold or fold all below a line
E C                          Unfold or fold everything
d                            Zoom into the line's DSO, or out of it
t                            Zoom into the line's thread, or out of it
Left or Esc                  Undo the last zoom or search
/                            Show only the rows that contain a text
a                            Annotate the line's function; there, Tab goes to the next samples
Tab                          Show the next event
h or ?                       This help
q                            Leave)";

/// The selected line of a list, and the part of the list that is on the screen.
struct Cursor {
  int line = 0;
  int top = 0;
  std::size_t shift = 0;

  /// False if the key is not for moving.
  bool move(int key, int page) {
    constexpr std::size_t kSidewaysStep = 16;
    switch (key) {
      case kUp:
      case 'k':
        --line;
        return true;
      case kDown:
      case 'j':
        ++line;
        return true;
      case kPageUp:
        line -= page;
        return true;
      case kPageDown:
      case ' ':
        line += page;
        return true;
      case kHome:
      case 'g':
        line = 0;
        return true;
      case kEnd:
      case 'G':
        line = INT_MAX;  // fit() brings it back.
        return true;
      case '<':
        shift -= std::min(shift, kSidewaysStep);
        return true;
      case '>':
        shift += kSidewaysStep;
        return true;
      default:
        return false;
    }
  }

  [[nodiscard]] Style style_of(int index, bool is_hot) const {
    if (index == line) return Style::selected;
    return is_hot ? Style::hot : Style::plain;
  }

  /// Keeps the line within the list, and scrolls no more than it takes to show it on a full page.
  void fit(std::size_t count, int page) {
    const auto lines = static_cast<int>(count);
    line = std::clamp(line, 0, std::max(lines - 1, 0));
    const int least_top = std::max(line - page + 1, 0);
    top = std::clamp(std::min(top, lines - page), least_top, line);
  }
};

class Browser {
 public:
  Browser(const Profile& profile, BrowserOptions options)
      : profile_(&profile), options_(std::move(options)) {
    tabulate();
  }

  void run() {
    while (!is_over_) {
      draw();
      const int key = next_key();
      if (key == kNoKey || key == kResize) continue;
      message_.clear();
      if (!cursor_.move(key, page())) act(key);
    }
  }

 private:
  struct Zoom {
    char key = 0;  // 'd', 't' or '/'
    std::string text;
    std::int32_t tid = 0;

    [[nodiscard]] std::string_view label() const {
      if (key == 'd') return "DSO";
      return key == 't' ? "Thread" : "Search";
    }
  };

  [[nodiscard]] int page() const { return std::max(screen_.height() - 3, 1); }
  [[nodiscard]] const Outline::Line* selected() const {
    return cursor_.line < std::ssize(outline_.lines()) ? &outline_.lines()[cursor_.line] : nullptr;
  }

  int next_key() {
    const int key = screen_.key(options_.refresh ? std::optional(kTick) : std::nullopt);
    const Profile* latest = options_.refresh ? options_.refresh() : profile_;
    is_over_ = is_over_ || key == kHangUp || latest == nullptr;
    if (latest != nullptr && std::exchange(profile_, latest) != latest) tabulate();
    return is_over_ ? kEscape : key;
  }

  void tabulate() {
    view_ = options_.view;
    for (const Zoom& zoom : zooms_) {
      const auto tid = static_cast<std::uint64_t>(zoom.tid);
      if (zoom.key == 'd') view_.filter.dsos = {zoom.text};
      if (zoom.key == 't') view_.filter.tids = {{tid, tid}};
    }
    const std::vector<const Profile::Event*> events = profile_->sampled_events();
    table_.emplace(*profile_, events.empty() ? nothing_ : *events[event_ % events.size()], view_);
    lay_out();
  }

  void lay_out() {
    const auto search = std::ranges::find(zooms_, '/', &Zoom::key);
    outline_.lay_out(*table_, options_.report, search != zooms_.end() ? search->text : "");
    cursor_.fit(outline_.lines().size(), page());
  }

  [[nodiscard]] std::string title() const {
    const Profile::Event& event = table_->event();
    std::string text = event.name.empty() ? "No samples yet"
                                          : fmt::format("Samples: {} of event '{}'",
                                                        event.total.samples, event.name);
    if (profile_->lost > 0) text += fmt::format(", lost: {}", profile_->lost);
    for (const Zoom& zoom : zooms_) {
      text += fmt::format(", {}: {}", zoom.label(), zoom.text);
    }
    return base::printable(text);
  }

  void draw() {
    const std::vector<Outline::Line>& lines = outline_.lines();
    cursor_.fit(lines.size(), page());
    screen_.put(0, title(), Style::bar);
    screen_.put(1, outline_.heading(), Style::plain, cursor_.shift);
    for (int row = 0; row < page(); ++row) {
      const int index = cursor_.top + row;
      if (index >= std::ssize(lines)) {
        screen_.put(2 + row, "");
        continue;
      }
      const Style style = cursor_.style_of(index, lines[index].is_hot);
      screen_.put(2 + row, lines[index].text, style, cursor_.shift);
    }
    screen_.put(screen_.height() - 1,
                message_.empty() ? "Press ? for help" : base::printable(message_), Style::bar);
  }

  void act(int key) {
    const Outline::Line* line = selected();
    if (key == 'q' || ((key == kEscape || key == kLeft) && zooms_.empty())) {
      if (key != kLeft) confirm_leaving();
    } else if (key == kEscape || key == kLeft) {
      zooms_.pop_back();
      tabulate();
    } else if (key == 'd' || key == 't' || key == '/') {
      zoom(static_cast<char>(key));
    } else if (key == '\t') {
      ++event_;
      tabulate();
    } else if (key == 'h' || key == '?') {
      const std::vector<std::string_view> help = base::lines(kHelp);
      show("Keys", {help.begin(), help.end()});
    } else if (key == 'a' && line != nullptr) {
      annotate(*line);
    } else if (line != nullptr) {
      if (key == kEnter || key == kRight || key == '+') outline_.toggle(*line);
      if (key == 'e' || key == 'E') outline_.unfold_deeply(key == 'e' ? line : nullptr);
      if (key == 'c' || key == 'C') outline_.fold_deeply(key == 'c' ? line : nullptr);
      lay_out();
    }
  }

  /// Shows a question in the last row, and waits for a key.
  int ask(const std::string& question) {
    int key = kNoKey;
    while (key == kNoKey || key == kResize) {
      message_ = question;
      draw();
      key = next_key();
    }
    message_.clear();
    return key;
  }

  void confirm_leaving() {
    if (is_over_) return;
    const int key = ask("Leave? (y/n)");
    is_over_ = is_over_ || key == 'y' || key == 'Y' || key == 'q' || key == kEnter;
  }

  std::string ask_for_text() {
    std::vector<std::string> letters;
    while (true) {
      std::string text;
      for (const std::string& letter : letters) text += letter;
      const int key = ask("Search: " + text);
      if (key == kEnter || key == kEscape) return key == kEnter ? text : "";
      if (key == kBackspace && !letters.empty()) letters.pop_back();
      std::array<char, MB_LEN_MAX> bytes{};
      const std::size_t length =
          key >= ' ' && key < kUp ? std::wcrtomb(bytes.data(), key, nullptr) : SIZE_MAX;
      if (length != SIZE_MAX) letters.emplace_back(bytes.data(), length);
    }
  }

  /// The thread with the most samples in a row.
  [[nodiscard]] const profile::Origin& main_origin(const profile::Row& row) const {
    std::map<profile::Id, std::uint64_t> samples;
    for (const profile::Share& share : row.shares) {
      const profile::Bucket& bucket = table_->event().buckets[share.bucket];
      samples[bucket.origin] += bucket.weight.samples;
    }
    const auto most =
        std::ranges::max_element(samples, {}, [](const auto& entry) { return entry.second; });
    return profile_->origins()[most->first];
  }

  void zoom(char key) {
    const bool was_zoomed =
        std::erase_if(zooms_, [&](const Zoom& zoom) { return zoom.key == key; }) > 0;
    const Outline::Line* line = selected();
    if (key == '/') {
      if (std::string text = ask_for_text(); !text.empty())
        zooms_.push_back({key, std::move(text)});
    } else if (!was_zoomed && line != nullptr && key == 'd') {
      zooms_.push_back({key, std::string(profile_->places()[line->place].image_name())});
    } else if (!was_zoomed && line != nullptr) {
      const profile::Origin& origin = main_origin(*line->row);
      zooms_.push_back({key, fmt::format("{}({})", *origin.comm, origin.tid), origin.tid});
    }
    cursor_ = {};
    tabulate();
  }

  void annotate(const Outline::Line& line) {
    const model::Frame& place = profile_->places()[line.place];
    const model::Symbol* symbol =
        place.image != nullptr ? profile_->machine().locate_in(*place.image, place.address).symbol
                               : nullptr;
    if (symbol == nullptr) {
      message_ = "There is no symbol at this address";
      return;
    }
    const std::vector<profile::HotFunction> functions =
        profile::hot_functions(*table_, table_->rows());
    const auto found = std::ranges::find(functions, symbol, &profile::HotFunction::symbol);
    try {
      const profile::HotFunction function =
          found != functions.end() ? *found : profile::HotFunction{place.image, symbol};
      profile::Annotation annotation =
          profile::annotate(function, profile_->machine(), options_.source_folder);
      annotation.event = table_->event().name;
      annotation.lost = profile_->lost;
      std::vector<std::string> text = annotation.text();
      for (const base::Diagnostic& warning : annotation.warnings) {
        text.insert(text.begin() + 1, base::printable(warning.message));
      }
      show(text.front(), {text.begin() + 1, text.end()});
    } catch (const base::Error& error) {
      message_ = fmt::format("{}; {}", error.what(), error.diagnostic().hint);
    }
  }

  /// Lets the user page through text. Lines that start with a share stand out.
  void show(const std::string& title, const std::vector<std::string>& lines) {
    const auto is_hot = [&](int index) {
      return lines[index].substr(0, 16).find('%') != std::string::npos;
    };
    const auto count = static_cast<int>(lines.size());
    for (Cursor cursor; !is_over_;) {
      const int rows = page() + 1;
      cursor.fit(lines.size(), rows);
      screen_.put(0, title, Style::bar);
      for (int index = cursor.top; index < cursor.top + rows; ++index) {
        const Style style = cursor.style_of(index, index < count && is_hot(index));
        screen_.put(1 + index - cursor.top, index < count ? lines[index] : "", style, cursor.shift);
      }
      screen_.put(screen_.height() - 1, "Press q to go back", Style::bar);
      const int key = next_key();
      if (key == 'q' || key == kEscape || key == kLeft) return;
      cursor.move(key, rows);
      if (key != '\t') continue;
      for (int step = 0; step < count; ++step) {
        cursor.line = (cursor.line + 1) % count;
        if (is_hot(cursor.line)) break;
      }
    }
  }

  Screen screen_;
  const Profile* profile_;
  BrowserOptions options_;
  profile::View view_;
  Profile::Event nothing_;
  std::optional<profile::Table> table_;
  Outline outline_;
  Cursor cursor_;
  std::vector<Zoom> zooms_;
  std::size_t event_ = 0;
  std::string message_;
  bool is_over_ = false;
};

}  // namespace

void browse(const Profile& profile, BrowserOptions options) {
  Browser(profile, std::move(options)).run();
}

}  // namespace trace::tui

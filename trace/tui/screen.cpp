#include "trace/tui/screen.h"

#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <map>

#include "base/error.h"

#define NCURSES_NOMACROS
#define trace trace_curses  // It declares a function with the name of our namespace.
#include <curses.h>
#undef trace

namespace trace::tui {
namespace {

constexpr short kHotPair = 1;

bool has_hung_up() {
  pollfd input{.fd = STDIN_FILENO};
  return ::poll(&input, 1, 0) > 0;
}

}  // namespace

Screen::Screen() {
  (void)std::setlocale(LC_CTYPE, "");
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr) {
    throw base::Error(
        {.message = "this terminal is of no known type", .hint = "set TERM, or pass --stdio"});
  }
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  set_escdelay(50);
  const char* no_colour = std::getenv("NO_COLOR");
  has_colour_ = has_colors() && (no_colour == nullptr || *no_colour == '\0') &&
                start_color() == OK && use_default_colors() == OK &&
                init_pair(kHotPair, COLOR_RED, -1) == OK;
}

Screen::~Screen() {
  endwin();
  delscreen(screen_);
}

int Screen::height() const {
  return getmaxy(stdscr);
}

void Screen::put(int row, std::string_view text, Style style, std::size_t skip) {
  if (row < 0 || row >= height()) return;
  std::wstring shown;
  int room = getmaxx(stdscr);
  while (!text.empty()) {
    wchar_t letter = 0;
    std::mbstate_t state{};
    const std::size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
    const bool is_known = length - 1 < text.size() && ::wcwidth(letter) >= 0;
    text.remove_prefix(is_known ? length : 1);
    if (!is_known) letter = L'?';
    if (skip > 0) {
      --skip;
    } else if (::wcwidth(letter) <= room) {
      room -= ::wcwidth(letter);
      shown += letter;
    } else {
      break;
    }
  }
  const attr_t hot = has_colour_ ? COLOR_PAIR(kHotPair) : A_BOLD;
  const attr_t look = style == Style::plain ? A_NORMAL
                      : style == Style::hot ? hot
                      : style == Style::bar ? A_REVERSE | A_BOLD
                                            : A_REVERSE;
  attrset(static_cast<int>(look));
  mvaddwstr(row, 0, shown.append(room, L' ').c_str());
}

int Screen::key(std::optional<std::chrono::milliseconds> timeout) {
  static const std::map<wint_t, Key> kKeys = {
      {KEY_UP, kUp},       {KEY_DOWN, kDown},    {KEY_LEFT, kLeft},
      {KEY_RIGHT, kRight}, {KEY_PPAGE, kPageUp}, {KEY_NPAGE, kPageDown},
      {KEY_HOME, kHome},   {KEY_END, kEnd},      {KEY_BACKSPACE, kBackspace},
      {KEY_ENTER, kEnter}, {KEY_RESIZE, kResize}};
  refresh();
  wtimeout(stdscr, timeout ? static_cast<int>(timeout->count()) : -1);
  wint_t code = 0;
  const int kind = get_wch(&code);
  if (kind == ERR) return has_hung_up() ? kHangUp : kNoKey;
  if (kind != KEY_CODE_YES)
    return code == '\b' || code == 0x7f ? kBackspace : static_cast<int>(code);
  const auto found = kKeys.find(code);
  return found != kKeys.end() ? found->second : kNoKey;
}

}  // namespace trace::tui

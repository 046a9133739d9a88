#include "trace/record/event_list.h"

#include <fmt/core.h>
#include <linux/hw_breakpoint.h>

#include <algorithm>
#include <bit>

#include "base/suggest.h"
#include "base/text.h"
#include "trace/record/counters.h"

namespace trace::record {
namespace {

[[noreturn]] void fail(const base::Span& span, std::string message, std::string hint = {}) {
  throw base::Error({.message = std::move(message), .span = span, .hint = std::move(hint)});
}

void apply_modifiers(const base::Span& span, perf_event_attr& attr) {
  const std::string_view letters = span.text();
  if (const std::size_t bad = letters.find_first_not_of("ukhIGHpDe"); bad != letters.npos) {
    fail({span.source, span.begin + bad, span.begin + bad + 1}, "unknown modifier",
         "the modifiers are u, k, h, I, G, H, p, D and e");
  }
  const auto has = [&](char letter) { return letters.find(letter) != letters.npos; };
  if (has('u') || has('k') || has('h')) {
    attr.exclude_user = !has('u');
    attr.exclude_kernel = !has('k');
    attr.exclude_hv = !has('h');
  }
  if (has('G') || has('H')) {
    attr.exclude_guest = !has('G');
    attr.exclude_host = !has('H');
  }
  if (has('I')) attr.exclude_idle = 1;
  if (has('D')) attr.pinned = 1;
  if (has('e')) attr.exclusive = 1;
  const auto precision = static_cast<unsigned>(std::ranges::count(letters, 'p'));
  if (precision > 3) fail(span, "the most precise is ppp");
  if (precision > 0) attr.precise_ip = precision & 3;
}

void apply_term(const base::Span& span, perf_event_attr& attr) {
  const std::vector<std::string_view> sides = base::split(span.text(), '=');
  const auto value = base::parse_integer<std::uint64_t>(sides.back());
  if (sides.size() != 2 || (sides[0] != "period" && sides[0] != "freq") || value.value_or(0) == 0) {
    fail(span, "expected period=N or freq=N, with N above 0");
  }
  attr.freq = sides[0] == "freq";
  attr.sample_period = *value;
}

std::uint64_t number_in(const base::Span& span, std::string_view wanted) {
  constexpr int kHex = 16;
  const std::string_view text = span.text();
  const auto number = text.starts_with("0x")
                          ? base::parse_integer<std::uint64_t>(text.substr(2), kHex)
                          : base::parse_integer<std::uint64_t>(text);
  if (number) return *number;
  fail(span, fmt::format("expected {}", wanted),
       "write mem:0xADDRESS[/LENGTH][:rwx]; for a variable by its name, use 'ktrace writes'");
}

std::uint32_t access_in(const base::Span& span) {
  const auto has = [&](char letter) { return span.text().find(letter) != std::string_view::npos; };
  if (has('x') && (has('r') || has('w')))
    fail(span, "a breakpoint is on code or on data, not on both", "write x, w or rw");
  if (has('x')) return HW_BREAKPOINT_X;
  return (has('r') ? HW_BREAKPOINT_R : 0) | (has('w') ? HW_BREAKPOINT_W : 0);
}

class Parser {
 public:
  Parser(const std::string& text, std::optional<tracefs::Tracefs>& tracefs)
      : source_(std::make_shared<base::Source>(base::Source{.text = text})), tracefs_(tracefs) {}

  std::vector<Event> parse() {
    do {
      if (accept('{')) {
        parse_group();
      } else {
        parse_event();
      }
    } while (accept(','));
    if (at_ < text().size()) fail(here(), "expected ',' between events");
    return std::move(events_);
  }

 private:
  [[nodiscard]] std::string_view text() const { return source_->text; }
  [[nodiscard]] base::Span here() const { return {source_, at_, at_ + 1}; }

  void skip_blanks() { at_ = std::min(text().find_first_not_of(" \t\r\n", at_), text().size()); }

  bool accept(char symbol) {
    skip_blanks();
    if (!text().substr(at_).starts_with(symbol)) return false;
    ++at_;
    return true;
  }

  base::Span word(std::string_view expected) {
    skip_blanks();
    const std::size_t begin = at_;
    at_ = std::min(text().find_first_of(" \t\r\n,:/{}", at_), text().size());
    if (at_ == begin) fail(here(), fmt::format("expected {}", expected));
    return {source_, begin, at_};
  }

  /// Applies what follows an event or a group to the events from `first` on.
  void modify(std::size_t first, const base::Span& letters) {
    for (std::size_t index = first; index < events_.size(); ++index) {
      apply_modifiers(letters, events_[index].attr);
      if (!events_[index].tracepoint) events_[index].name += fmt::format(":{}", letters.text());
    }
  }

  void parse_group() {
    const std::size_t first = events_.size();
    do {
      parse_event();
    } while (accept(','));
    if (!accept('}')) fail(here(), "expected '}'");
    if (accept(':')) modify(first, word("modifiers"));
    for (std::size_t index = first + 1; index < events_.size(); ++index) {
      events_[index].is_member = true;
    }
  }

  void parse_event() {
    const std::size_t first = events_.size();
    const base::Span head = word("an event");
    if (const std::optional<Counter> counter = find_counter(head.text())) {
      Event& event = events_.emplace_back(Event{.name = std::string(head.text())});
      event.attr.type = counter->type;
      event.attr.config = counter->config;
    } else if (head.text() == "mem" && accept(':')) {
      add_breakpoint(head);
    } else if (accept(':')) {
      add_tracepoints(head, word("the name of a tracepoint"));
    } else {
      fail_unknown(head, head.text());
    }
    if (accept('/')) {
      do {
        const base::Span term = word("period=N or freq=N");
        for (std::size_t i = first; i < events_.size(); ++i) apply_term(term, events_[i].attr);
      } while (accept(','));
      if (!accept('/')) fail(here(), "expected '/'");
      if (at_ < text().size() && std::isalpha(static_cast<unsigned char>(text()[at_])) != 0) {
        modify(first, word("modifiers"));
      }
    }
    if (accept(':')) modify(first, word("modifiers"));
  }

  /// Takes `symbol` only if one of `next` follows it.
  bool accept_before(char symbol, std::string_view next) {
    const std::string_view rest = text().substr(at_);
    return rest.size() > 1 && next.find(rest[1]) != std::string_view::npos && accept(symbol);
  }

  void add_breakpoint(const base::Span& head) {
    perf_event_attr attr{.type = PERF_TYPE_BREAKPOINT};
    attr.bp_addr = number_in(word("an address"), "an address");
    if (accept_before('/', "0123456789")) {
      const base::Span length = word("a length");
      attr.bp_len = number_in(length, "a length");
      if (attr.bp_len > HW_BREAKPOINT_LEN_8 || !std::has_single_bit(attr.bp_len))
        fail(length, "a breakpoint covers 1, 2, 4 or 8 bytes");
    }
    attr.bp_type =
        accept_before(':', "rwx") ? access_in(access_letters()) : std::uint32_t{HW_BREAKPOINT_RW};
    if (attr.bp_len == 0)
      attr.bp_len =
          attr.bp_type == HW_BREAKPOINT_X ? sizeof(long) : std::size_t{HW_BREAKPOINT_LEN_4};
    events_.push_back(
        {.name = std::string(text().substr(head.begin, at_ - head.begin)), .attr = attr});
  }

  base::Span access_letters() {
    const std::size_t begin = at_;
    at_ = std::min(text().find_first_not_of("rwx", at_), text().size());
    return {source_, begin, at_};
  }

  void add_tracepoints(const base::Span& group, const base::Span& name) {
    if (!tracefs_) tracefs_ = tracefs::Tracefs::find();
    const std::size_t before = events_.size();
    const bool is_glob = base::is_glob(group.text());
    for (const auto& found :
         tracefs_->events(std::string(group.text()), std::string(name.text()))) {
      // The function tracer's own records are listed among the events, but are none.
      const auto id = is_glob && found.group == "ftrace" ? std::nullopt : tracefs_->id(found);
      if (!id) continue;
      Event& event = events_.emplace_back(Event{.name = found.text(), .tracepoint = found});
      event.attr.type = PERF_TYPE_TRACEPOINT;
      event.attr.config = *id;
    }
    if (events_.size() == before) fail_unknown(group.through(name), name.text());
  }

  [[noreturn]] void fail_unknown(const base::Span& span, std::string_view last_word) {
    std::vector<std::string> names;
    for (const Counter& counter : known_counters()) {
      names.push_back(counter.name);
      if (!counter.alias.empty()) names.push_back(counter.alias);
    }
    std::string hint;
    try {
      for (const tracefs::EventName& event : tracefs::Tracefs::find().events()) {
        names.push_back(event.text());
        if (event.name == last_word) hint = fmt::format("did you mean '{}'?", event.text());
      }
    } catch (const base::Error&) {
      // The counters can still be suggested.
    }
    if (hint.empty() && span.text().starts_with("probe")) {
      hint = "'kprobe list' shows the probes, and 'kprobe add' makes one";
      const std::string near = base::did_you_mean(span.text(), names);
      if (!near.empty()) hint = near + ' ' + hint;
    }
    if (hint.empty()) hint = base::did_you_mean(span.text(), names);
    fail(span,
         fmt::format(fmt::runtime(base::is_glob(span.text()) ? "no event matches '{}'"
                                                             : "unknown event '{}'"),
                     span.text()),
         hint.empty() ? "'ktrace list' shows the events" : hint);
  }

  std::shared_ptr<const base::Source> source_;
  std::optional<tracefs::Tracefs>& tracefs_;
  std::size_t at_ = 0;
  std::vector<Event> events_;
};

}  // namespace

std::vector<Event> parse_event_list(const EventRequest& request,
                                    std::optional<tracefs::Tracefs>& tracefs) {
  std::vector<Event> events = Parser(request.list, tracefs).parse();
  if (request.filter.empty()) return events;
  for (Event& event : events) {
    if (!event.tracepoint) {
      throw base::Error({.message = fmt::format("{} has no fields to filter by", event.name),
                         .hint = "--filter follows an -e that names only tracepoints or probes"});
    }
    event.filter = request.filter;
  }
  return events;
}

}  // namespace trace::record

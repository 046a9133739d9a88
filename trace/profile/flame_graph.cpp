#include "trace/profile/flame_graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "trace/format/svg.h"

namespace trace::profile {
namespace {

constexpr double kWidth = 1200;
constexpr double kMargin = 10;
constexpr double kLetterWidth = 6.7;
constexpr double kNarrowest = 0.1;
/// The picture is as tall as the boxes of this width. Those above them appear with a zoom.
constexpr double kNotable = 4;
constexpr int kRowHeight = 17;
constexpr int kBaseline = 12;
constexpr int kTop = 44;
constexpr int kBottom = 28;

/// Marks kernel functions, as other flame graph tools expect.
constexpr std::string_view kKernelSuffix = "_[k]";

// Each box knows its range of weights, from which the script places it anew.
constexpr std::string_view kScript = R"js(
const boxes = [...document.querySelectorAll("g")].map(g => ({
  g, title: g.children[0].textContent, rect: g.children[1], text: g.children[2],
  start: +g.dataset.start, size: +g.dataset.size, y: +g.children[1].getAttribute("y"),
  name: g.children[0].textContent.replace(/ \([^(]*$/, ""),
}));
const statusLine = document.getElementById("status");
function zoom(focus) {
  let top = TOP;
  for (const box of boxes) {
    const start = Math.max(box.start, focus.start);
    const end = Math.min(box.start + box.size, focus.start + focus.size);
    box.x = MARGIN + (start - focus.start) / focus.size * SPAN;
    box.width = (end - start) / focus.size * SPAN;
    if (box.width >= NOTABLE) top = Math.min(top, box.y);
  }
  document.getElementById("graph").setAttribute("y", TOP - top);
  document.documentElement.setAttribute("height", HEIGHT + TOP - top);
  document.documentElement.viewBox.baseVal.height = HEIGHT + TOP - top;
  for (const box of boxes) {
    const {x, width} = box;
    box.g.style.display = width > 0 && box.y >= top ? "" : "none";
    if (width <= 0) continue;
    box.g.style.opacity = box.y > focus.y ? 0.5 : 1;
    box.rect.setAttribute("x", x);
    box.rect.setAttribute("width", width);
    box.text.setAttribute("x", x + 3);
    const room = Math.floor((width - 4) / LETTER);
    box.text.textContent = box.name.length <= room ? box.name : room < 3 ? "" : box.name.slice(0, room - 2) + "..";
  }
}
function search(text) {
  let covered = 0, end = 0;
  for (const box of boxes) {
    const matches = Boolean(text) && box.name.includes(text);
    box.rect.classList.toggle("found", matches);
    if (!matches || box.start < end) continue;
    covered += box.size;
    end = box.start + box.size;
  }
  document.getElementById("search").textContent =
      text ? `${text}: ${(100 * covered / boxes[0].size).toFixed(2)}%` : "Search";
}
for (const box of boxes) {
  box.g.onclick = () => zoom(box);
  box.g.onmouseover = () => statusLine.textContent = box.title;
}
const ask = () => search(prompt("Mark the functions whose names contain:"));
document.getElementById("search").onclick = ask;
document.getElementById("reset").onclick = () => zoom(boxes[0]);
addEventListener("keydown", event => {
  if (event.key == "Escape") zoom(boxes[0]);
  if (event.key != "f" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  ask();
});
)js";

struct Box {
  std::uint64_t weight = 0;
  std::map<std::string_view, Box> above;
};

std::string frame_name(std::string_view name) {
  std::string text = base::printable(name);
  std::ranges::replace(text, ';', ':');
  return text;
}

std::string place_name(const model::Frame& place) {
  std::string name(place.symbol != nullptr ? place.symbol->name : place.image_name());
  if (place.symbol == nullptr && !name.starts_with('[')) name = '[' + name + ']';
  return frame_name(name) +
         std::string(place.cpu_mode == PERF_RECORD_MISC_KERNEL ? kKernelSuffix : "");
}

/// Orange for the kernel and blue for the rest, in a shade that stays with the name.
std::string colour_of(std::string_view name, bool is_kernel) {
  constexpr std::size_t kOrange = 14;
  constexpr std::size_t kBlue = 195;
  constexpr std::size_t kHues = 28;
  constexpr std::size_t kDarkest = 64;
  constexpr std::size_t kLightnesses = 14;
  const std::size_t shade = std::hash<std::string_view>()(name);
  return fmt::format("hsl({},80%,{}%)", (is_kernel ? kOrange : kBlue) + shade % kHues,
                     kDarkest + shade / kHues % kLightnesses);
}

class Painter {
 public:
  Painter(const Box& root, format::Output& out)
      : total_(static_cast<double>(root.weight)), out_(out) {}

  [[nodiscard]] int height(const Box& box) const {
    int tallest = 0;
    for (const auto& [name, next] : box.above) {
      if (extent(next.weight) >= kNotable) tallest = std::max(tallest, height(next));
    }
    return tallest + 1;
  }

  void paint(std::string_view name, const Box& box, std::uint64_t start, int y) {
    const double width = extent(box.weight);
    if (width < kNarrowest) return;
    const bool is_kernel = name.ends_with(kKernelSuffix);
    if (is_kernel) name.remove_suffix(kKernelSuffix.size());
    const double x = kMargin + extent(start);
    const double percent = 100 * static_cast<double>(box.weight) / total_;
    const auto letters = static_cast<std::size_t>(std::max(0.0, width - 4) / kLetterWidth);
    out_.add(fmt::format(R"(<g data-start="{}" data-size="{}"{}>)", start, box.weight,
                         y < kTop ? R"( style="display:none")" : ""));
    out_.add(fmt::format("<title>{} ({}, {:.2f}%)</title>", format::xml_text(name), box.weight,
                         percent));
    out_.add(fmt::format(R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/>)", x, y,
                         width, kRowHeight - 1, colour_of(name, is_kernel)));
    out_.add(fmt::format(R"(<text x="{:.2f}" y="{}">{}</text></g>)", x + 3, y + kBaseline,
                         format::xml_text(format::shortened(name, letters))));
    out_.add('\n');
    out_.flush_if_full();
    for (const auto& [next_name, next] : box.above) {
      paint(next_name, next, start, y - kRowHeight);
      start += next.weight;
    }
  }

 private:
  [[nodiscard]] double extent(std::uint64_t weight) const {
    return static_cast<double>(weight) / total_ * (kWidth - 2 * kMargin);
  }

  double total_;
  format::Output& out_;
};

}  // namespace

FoldedStacks fold_stacks(const Profile& profile, const model::Selection& filter,
                         std::uint64_t Weight::*measure) {
  std::vector<std::string> names;
  names.reserve(profile.places().size());
  for (const model::Frame& place : profile.places()) names.push_back(place_name(place));
  const std::vector<const Profile::Event*> events = profile.sampled_events();
  FoldedStacks stacks;
  for (const Profile::Event* event : events) {
    for (const Bucket& bucket : event->buckets) {
      const Origin& origin = profile.origins()[bucket.origin];
      const std::span<const Id> chain = profile.chain(bucket.chain);
      if (bucket.is_arc || !filter.allows_thread(*origin.comm, origin.pid, origin.tid) ||
          !filter.allows_place(profile.places()[chain.front()]))
        continue;
      std::string line = events.size() > 1 ? frame_name(event->name) + ';' : "";
      line += frame_name(*origin.comm);
      for (auto place = chain.rbegin(); place != chain.rend(); ++place) {
        line += ';';
        line += names[*place];
      }
      stacks[line] += bucket.weight.*measure;
    }
  }
  return stacks;
}

void print_folded(const FoldedStacks& stacks, format::Output& out) {
  for (const auto& [line, weight] : stacks) {
    out.add(fmt::format("{} {}\n", line, weight));
    out.flush_if_full();
  }
}

void print_flame_graph(const FoldedStacks& stacks, std::string_view title, format::Output& out) {
  Box root;
  for (const auto& [line, weight] : stacks) {
    Box* box = &root;
    box->weight += weight;
    for (const std::string_view name : base::split(line, ';')) {
      box = &box->above[name];
      box->weight += weight;
    }
  }
  root.weight = std::max<std::uint64_t>(root.weight, 1);
  Painter painter(root, out);
  const int height = kTop + painter.height(root) * kRowHeight + kBottom;
  out.add(format::svg_start(kWidth, height, title,
                            "g,#search,#reset{cursor:pointer}g text{pointer-events:none}"
                            "g:hover rect{stroke:#000;stroke-width:.5}.found{fill:#d85fe0}"));
  out.add(fmt::format(
      R"(<svg id="graph" overflow="visible">)"
      R"(<text id="reset" x="{3}" y="{2}" text-anchor="end">Reset zoom</text><text id="search" x="{1}" y="{2}" text-anchor="end">Search</text>)"
      R"(<text id="status" x="{0}" y="{2}">Kernel functions are orange. Click a box to zoom.</text>)"
      "\n",
      kMargin, kWidth - kMargin, height - 10, kWidth - 200));
  painter.paint("all", root, 0, height - kBottom - kRowHeight);
  out.add(
      fmt::format("</svg>\n<script><![CDATA[\nconst MARGIN = {}, SPAN = {}, LETTER = {}, NOTABLE = "
                  "{}, TOP = {}, "
                  "HEIGHT = {};{}]]></script>\n</svg>\n",
                  kMargin, kWidth - 2 * kMargin, kLetterWidth, kNotable, kTop, height, kScript));
  out.flush();
}

}  // namespace trace::profile

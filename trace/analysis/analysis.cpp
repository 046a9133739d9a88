#include "trace/analysis/analysis.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace trace::analysis {

using format::Sheet;

void Findings::add_total(Sheet::Column total, Sheet::Cell value) {
  total_names.push_back(std::move(total));
  totals.push_back(std::move(value));
}

std::string Findings::text() const {
  std::string result = rows.text();
  for (const auto& [key, sheet] : more) result += '\n' + sheet.text();
  if (!totals.empty()) result += '\n';
  for (std::size_t index = 0; index < totals.size(); ++index) {
    result += fmt::format("{}: {}\n", total_names[index].heading, Sheet::text(totals[index]));
  }
  if (lost > 0)
    result += fmt::format("These figures lack {}.\n", base::counted(lost, "lost event"));
  return result;
}

std::string Findings::json() const {
  format::Buffer out;
  format::JsonWriter json(out);
  json.begin_object().member("lost", lost);
  Sheet(total_names).write(json.key("totals"), totals);
  rows.write(json.key(name));
  for (const auto& [key, sheet] : more) sheet.write(json.key(key));
  json.end_object().end_line();
  return std::string(out.view());
}

void Durations::add(std::uint64_t duration) {
  least = count == 0 ? duration : std::min(least, duration);
  ++count;
  most = std::max(most, duration);
  total += duration;
}

void Analysis::sample(const model::Event& event) {
  if (event.type->index >= followers_.size()) return;
  const Follower& follower = followers_[event.type->index];
  if (follower.take) follower.take({event, follower.fields});
}

bool Analysis::follow(std::string_view event, std::initializer_list<std::string_view> fields,
                      std::function<void(const Hit&)> take) {
  followers_.resize(session_.types().size());
  for (const model::EventType& type : session_.types()) {
    if (type.format == nullptr || type.format->system() + ':' + type.format->name() != event)
      continue;
    std::vector<const format::Field*> found;
    for (const std::string_view name : fields) found.push_back(type.format->find(name));
    if (std::ranges::count(found, nullptr) > 0) continue;
    // If the event was recorded twice, the first must do.
    followers_[type.index] = {std::move(found), std::move(take)};
    return true;
  }
  return false;
}

void Analysis::require(bool is_there, std::string_view what) const {
  if (is_there) return;
  throw base::Error({.message = fmt::format("{} has no {}", session_.metadata().name(), what),
                     .hint = fmt::format("record with {}", recorder_)});
}

std::string Analysis::kernel_place(std::uint64_t address) const {
  const model::Frame frame = session_.machine().locate_in_kernel(address);
  return frame.symbol != nullptr ? frame.symbol_and_offset() : fmt::format("{:#x}", address);
}

}  // namespace trace::analysis

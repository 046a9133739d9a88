#include "probe/naming.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "probe/target/find_files.h"

namespace probe {
namespace {

bool is_word_part(unsigned char c) {
  return c < 0x80 && (std::isalnum(c) != 0 || c == '_');
}

/// FNV-1a, which unlike std::hash is the same in every release.
std::uint32_t stable_hash(std::string_view text) {
  std::uint32_t hash = 0x811c9dc5;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x01000193;
  return hash;
}

const std::string& checked(const Word& name, std::string_view kind) {
  std::string plain = name.text;
  if (kind == "group") std::ranges::replace(plain, '-', '_');
  if (!base::is_identifier(plain) || plain.size() > schema::kMaxEventName) {
    fail(name.span,
         fmt::format("the kernel does not take '{}' as the name of {}", name.text,
                     kind == "group" ? "a group" : "an event"),
         fmt::format("use up to {} letters, digits and underscores, as in '{}'",
                     schema::kMaxEventName, to_identifier(name.text, schema::kMaxEventName)));
  }
  return name.text;
}

}  // namespace

std::string to_identifier(std::string_view text, std::size_t limit) {
  std::string name;
  bool is_after_gap = false;
  for (const char c : text) {
    if (is_word_part(c) && is_after_gap && !name.empty()) name += '_';
    is_after_gap = !is_word_part(c);
    if (!is_after_gap) name += c;
  }
  if (!base::is_identifier(name)) name.insert(0, "_");
  return name.size() <= limit
             ? name
             : fmt::format("{}_{:06x}", name.substr(0, limit - 7), stable_hash(text) >> 8);
}

std::string free_name(const std::string& name, std::size_t limit,
                      const std::function<bool(const std::string&)>& is_taken) {
  std::string candidate = name;
  for (unsigned number = 1; is_taken(candidate); ++number) {
    const std::string suffix = fmt::format("_{}", number);
    candidate = name.substr(0, limit - suffix.size()) + suffix;
  }
  return candidate;
}

schema::EventName event_name(const Spec& spec, const SiteGroup& group, const Image& image) {
  const Point& point = spec.point;
  schema::EventName name{.group = "probe"};
  if (spec.group) {
    name.group = checked(spec.group, "group");
  } else if (const auto& marker = group.sites.front().marker) {
    name.group = to_identifier("sdt_" + marker->provider, schema::kMaxEventName);
  } else if (image.kind == Image::Kind::program) {
    const std::string file = program_name(image.name);
    name.group = to_identifier(
        "probe_" + std::string(file.begin(), std::ranges::find_if_not(file, is_word_part)),
        schema::kMaxEventName);
  }
  std::string suffix = point.is_return ? "__return" : "";
  if (point.name && point.line.value_or(0) > 0) suffix = fmt::format("_L{}", *point.line);
  name.name = spec.event
                  ? checked(spec.event, "event")
                  : to_identifier(group.name, schema::kMaxEventName - suffix.size()) + suffix;
  return name;
}

bool is_reserved_field(std::string_view name) {
  for (const std::string_view each :
       {"common_type", "common_flags", "common_preempt_count", "common_pid", "common_tgid",
        "__probe_ip", "__probe_ret_ip", "__probe_func"}) {
    if (name == each) return true;
  }
  return name.starts_with("entry__") || name.starts_with("__frame") || name == "__entry_time";
}

}  // namespace probe

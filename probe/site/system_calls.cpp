#include "probe/site/system_calls.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "probe/site/functions.h"

namespace probe {
namespace {

/// Calls that the kernel defines under another name, if it has that one. Under the first name it
/// may keep an old version, which no 64-bit program reaches.
constexpr auto kRenamedCalls = std::to_array<arch::Renaming>({
    {"fstat", "newfstat"},
    {"fstatat", "newfstatat"},
    {"lstat", "newlstat"},
    {"sendfile", "sendfile64"},
    {"stat", "newstat"},
    {"umount2", "umount"},
    {"uname", "newuname"},
});

std::string_view plain_call_name(std::string_view name) {
  constexpr std::string_view kPrefix = "sys_";
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

bool is_absent_call(std::string_view name, const Target& kernel) {
  return std::ranges::count(kernel.architecture().absent_system_calls, plain_call_name(name)) > 0;
}

/// Rust's core::ptr::read is not called "read".
bool has_function_named(const std::string& name, Target& target) {
  if (std::ranges::any_of(target.symbols().family(name), is_way_in)) return true;
  if (target.debug_info() == nullptr) return false;
  dwarf::Index& index = target.debug_info()->index();
  return std::ranges::any_of(index.instances(name), [&](const dwarf::Instance& instance) {
    return index.qualified_name(instance.die) == name;
  });
}

}  // namespace

std::optional<std::string> system_call_function(std::string_view name, const Target& kernel) {
  if (is_absent_call(name, kernel)) return std::nullopt;
  const arch::Architecture& machine = kernel.architecture();
  const std::string_view plain = plain_call_name(name);
  std::vector<std::string_view> spellings = {plain};
  for (const auto& renamed :
       {std::span<const arch::Renaming>(kRenamedCalls), machine.renamed_system_calls}) {
    for (const auto& [known, defined] : renamed) {
      if (known == plain) spellings.insert(spellings.begin(), defined);
    }
  }
  for (const std::string_view spelling : spellings) {
    std::string function = fmt::format("{}{}", machine.system_call_prefix, spelling);
    if (!kernel.symbols().named(function).empty()) return function;
  }
  return std::nullopt;
}

std::string system_call_name(std::string_view defined, const Target& kernel) {
  if (defined == "newfstatat") return std::string(defined);  // Its number has this name too.
  for (const auto& renamed : {std::span<const arch::Renaming>(kRenamedCalls),
                              kernel.architecture().renamed_system_calls}) {
    for (const auto& [known, own] : renamed) {
      if (own == defined) return std::string(known);
    }
  }
  return std::string(defined);
}

bool take_as_system_call(Point& point, Targets& targets, Warnings& warnings) {
  const TargetChoice& choice = targets.choice();
  const std::string& name = point.name.text;
  const bool is_plain = point.kind == Point::Kind::function && !point.module && !point.file;
  if (!is_plain || !base::is_identifier(name) || !choice.binary.empty() || !choice.module.empty())
    return false;

  const Target& kernel = targets.chosen();
  const std::optional<std::string> function = system_call_function(name, kernel);
  if (!function && !is_absent_call(name, kernel)) return false;
  if (has_function_named(name, targets.of(point))) {
    if (function) {
      warnings.push_back({.message = fmt::format(
                              "'{}' means the function of that name, not the system call", name),
                          .hint = fmt::format("the system call is '{}'", *function)});
    }
    return false;
  }
  if (!function) {
    fail(point.name.span,
         fmt::format("{} has no system call '{}'", kernel.architecture().name, name),
         "its C library makes a newer call in its place, such as openat for open");
  }
  point.name.text = *function;
  return true;
}

}  // namespace probe

#include "base/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "base/text.h"

namespace base {
namespace {

std::size_t columns(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; });
}

/// Like printable(), but line breaks stay and are followed by `indent`.
std::string paragraph(std::string_view text, std::string_view indent) {
  std::string result;
  for (const std::string_view line : split(text, '\n')) {
    if (!result.empty()) result += fmt::format("\n{}", indent);
    result += printable(line);
  }
  return result;
}

std::string excerpt(const Span& span) {
  constexpr std::size_t kRoom = 72;  // With the indent and the dots, it fits 80 columns.
  std::string text = span.source->text;
  std::ranges::replace(text, '\t', ' ');
  const std::size_t begin = std::min(span.begin, text.size());
  const std::size_t after =
      std::min(text.size() - begin, std::max(kRoom / 2, kRoom - std::min(begin, kRoom)));
  const std::size_t first = begin - std::min(begin, kRoom - after);
  const std::string_view rest = std::string_view(text).substr(begin, after);
  const std::string before =
      (first > 0 ? "..." : "") + printable(text.substr(first, begin - first));
  const std::size_t width = columns(printable(rest.substr(0, span.end - span.begin)));
  return fmt::format("  {}{}{}\n  {}^{}\n", before, printable(rest),
                     begin + after < text.size() ? "..." : "", std::string(columns(before), ' '),
                     std::string(std::max<std::size_t>(width, 1) - 1, '~'));
}

}  // namespace

std::string_view Span::text() const {
  return source ? std::string_view(source->text).substr(begin, end - begin) : std::string_view();
}

Error::Error(Diagnostic diagnostic)
    : diagnostic_(std::make_shared<const Diagnostic>(std::move(diagnostic))) {}

const char* Error::what() const noexcept {
  return diagnostic_->message.c_str();
}

Error system_error(int code, std::string_view action, std::string hint) {
  return Error({.message = fmt::format("{}: {}", action, std::generic_category().message(code)),
                .hint = std::move(hint)});
}

std::string render(const Diagnostic& diagnostic) {
  const Span& span = diagnostic.span;
  std::string result;
  if (span.source && !span.source->origin.empty()) result = printable(span.source->origin) + ": ";
  result += paragraph(diagnostic.message, "  ") + '\n';
  if (span.source) result += excerpt(span);
  if (!diagnostic.hint.empty()) {
    result += fmt::format("  hint: {}\n", paragraph(diagnostic.hint, "        "));
  }
  return result;
}

}  // namespace base

#include "trace/format/svg.h"

#include <fmt/core.h>

#include "base/text.h"

namespace trace::format {

std::string xml_text(std::string_view text) {
  std::string result;
  for (const char letter : base::printable(text)) {
    if (std::string_view("<>&\"'").find(letter) != std::string_view::npos) {
      result += fmt::format("&#{};", int{letter});
    } else {
      result += letter;
    }
    // XML has no U+FFFE and U+FFFF.
    if (result.ends_with("\xef\xbf\xbe") || result.ends_with("\xef\xbf\xbf"))
      result.back() = '\xbd';
  }
  return result;
}

std::string shortened(std::string_view text, std::size_t room) {
  if (text.size() <= room) return std::string(text);
  if (room < 3) return {};
  std::size_t end = room - 2;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end)) + "..";
}

std::string svg_start(double width, std::size_t height, std::string_view title,
                      std::string_view style) {
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">
<style>text{{font:11px monospace;fill:#111}}{2}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="50%" y="24" text-anchor="middle" style="font-size:15px">{3}</text>
)",
                     width, height, style, xml_text(title));
}

}  // namespace trace::format

#pragma once
#include <string>
#include <string_view>

namespace trace::format {

/// Any bytes as the text of an element or an attribute.
[[nodiscard]] std::string xml_text(std::string_view text);

/// At most `room` bytes of `text`, ending in ".." if it was cut; nothing if even that is too long.
[[nodiscard]] std::string shortened(std::string_view text, std::size_t room);

/// Opens a picture with a white background, a title and these CSS rules. Text is 11 px monospace.
[[nodiscard]] std::string svg_start(double width, std::size_t height, std::string_view title,
                                    std::string_view style);

}  // namespace trace::format

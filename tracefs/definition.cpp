#include "tracefs/definition.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tracefs {
namespace {

Argument parse_argument(std::string_view word) {
  const std::size_t equals = word.find('=');
  const std::string_view body = word.substr(equals + 1);
  const std::size_t colon = body.find(':');
  return {std::string(word.substr(0, equals)), std::string(body.substr(0, colon)),
          colon == std::string_view::npos ? "" : std::string(body.substr(colon + 1))};
}

}  // namespace

std::string to_text(const Definition& definition) {
  std::string text =
      fmt::format("{}{}:{}/{} {}", definition.is_return ? 'r' : 'p',
                  definition.max_active == 0 ? "" : std::to_string(definition.max_active),
                  definition.event.group, definition.event.name, definition.place);
  for (const Argument& argument : definition.arguments) {
    text += fmt::format(" {}={}{}{}", argument.name, argument.fetch,
                        argument.type.empty() ? "" : ":", argument.type);
  }
  return text;
}

std::optional<Definition> parse_definition(std::string_view line, ProbeKind kind) {
  const std::vector<std::string_view> words = base::words(line);
  if (words.size() < 2) return std::nullopt;
  const std::string_view head = words[0];
  const std::size_t colon = head.find(':');
  const std::size_t slash = head.find('/');
  if ((head[0] != 'p' && head[0] != 'r') || slash == std::string_view::npos || colon > slash) {
    return std::nullopt;
  }
  const auto max_active = colon == 1 ? 0 : base::parse_integer<unsigned>(head.substr(1, colon - 1));
  if (!max_active) return std::nullopt;
  Definition definition{.kind = kind, .is_return = head[0] == 'r', .max_active = *max_active};
  definition.event.group = head.substr(colon + 1, slash - colon - 1);
  definition.event.name = head.substr(slash + 1);
  definition.place = words[1];
  for (std::size_t index = 2; index < words.size(); ++index) {
    if (words[index].find('=') == std::string_view::npos) return std::nullopt;
    definition.arguments.push_back(parse_argument(words[index]));
  }
  return definition;
}

std::string escape_path(std::string_view path) {
  std::string text;
  for (const char each : path) {
    const auto byte = static_cast<unsigned char>(each);
    // The kernel takes 0xa0 for a blank, even within a UTF-8 character.
    const bool is_plain = byte > ' ' && byte < 0x7f && byte != '#' && byte != '\\';
    text += is_plain ? std::string(1, each) : fmt::format("\\{:03o}", byte);
  }
  return text;
}

std::string unescape_path(std::string_view text) {
  std::string path;
  while (!text.empty()) {
    const auto byte = text[0] == '\\' && text.size() >= 4
                          ? base::parse_integer<unsigned char>(text.substr(1, 3), 8)
                          : std::nullopt;
    path += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 4 : 1);
  }
  return path;
}

}  // namespace tracefs

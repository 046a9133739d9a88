#pragma once
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

// Putting options together, and reading their values.
namespace cli::ktrace {

/// --format, which sets `json`.
[[nodiscard]] Option format_option(bool& json);

/// --where, whose uses must all hold. `condition` gets the text of them all.
[[nodiscard]] Option where_option(std::string names, std::optional<std::string>& condition);

/// The lists one after another.
[[nodiscard]] std::vector<Option> join_options(std::initializer_list<std::vector<Option>> lists);

/// The items of flags such as "-c a,b -c d".
[[nodiscard]] std::vector<std::string> split_list(const std::vector<std::string>& flags);

/// The index of `value` among `choices`. Throws a UsageError that lists them.
std::size_t choose(std::string_view flag, std::string_view value,
                   const std::vector<std::string_view>& choices);

/// Throws the UsageError "FLAG takes WANTED, not 'TEXT'".
[[noreturn]] void refuse_value(std::string_view flag, std::string_view wanted,
                               std::string_view text);

// These throw a UsageError that names `flag`.
[[nodiscard]] std::uint64_t parse_number(std::string_view flag, std::string_view text,
                                         std::uint64_t least, std::uint64_t most = INT64_MAX);
/// "512", "64K", "10M", "2G".
[[nodiscard]] std::uint64_t parse_size(std::string_view flag, std::string_view text);
/// "250ms", "1.5s", "10m", "2h", "1d"; a bare number is seconds.
[[nodiscard]] std::chrono::milliseconds parse_duration(std::string_view flag,
                                                       std::string_view text);
/// "50us", "1.5ms", "2s". It needs its unit.
[[nodiscard]] std::uint64_t parse_nanoseconds(std::string_view flag, std::string_view text);

}  // namespace cli::ktrace

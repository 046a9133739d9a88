#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace bpf {

using Fact = std::optional<std::uint32_t>;

/// What `find` says of the running kernel's types. Reading its BTF would be a quarter of a
/// command's start, so the answer is kept in the user's cache under `question`, which is one line
/// of text.
[[nodiscard]] Fact remembered(const std::string& question, const std::function<Fact()>& find);

}  // namespace bpf

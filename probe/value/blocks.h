#pragma once
#include <optional>

#include "probe/value/evaluate.h"
#include "probe/value/output.h"

// The types whose values are more than a number or a string: path, packet, sockaddr and bytes. Each
// function throws if the object is no such thing.
namespace probe {

/// The most that bytes[N] takes.
constexpr std::uint64_t kMaxBytes = 4096;

/// An array of as few numbers as make up `size` bytes.
[[nodiscard]] Shape block_shape(std::uint64_t size);

[[nodiscard]] Output path_output(const Object& object, Evaluator& evaluator);
[[nodiscard]] Output packet_output(const Object& object, Evaluator& evaluator);

// `start` is the object's address, or the one that it holds. `count` is how many bytes lie there.
[[nodiscard]] Output socket_address_output(const Object& object, const Expr& start,
                                           const std::optional<Object>& count);
[[nodiscard]] Output bytes_output(const Object& object, const Expr& start,
                                  const std::optional<Object>& count, const base::Span& type_span);

}  // namespace probe

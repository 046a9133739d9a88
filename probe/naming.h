#pragma once
#include <functional>
#include <string>
#include <string_view>

#include "probe/site/site.h"
#include "schema/names.h"

// The names of events and fields.
namespace probe {

/// `text` as an identifier of at most `limit` characters. A name that had to be cut ends with a
/// hash of the whole, so it is stable and still differs from its neighbours.
[[nodiscard]] std::string to_identifier(std::string_view text, std::size_t limit);

/// The first of NAME, NAME_1, NAME_2 and so on that is not taken.
[[nodiscard]] std::string free_name(const std::string& name, std::size_t limit,
                                    const std::function<bool(const std::string&)>& is_taken);

/// What the spec says, or else what perf probe would choose. Throws if the kernel would refuse it.
[[nodiscard]] schema::EventName event_name(const Spec& spec, const SiteGroup& group,
                                           const Image& image);

/// Whether every probe event has a field of this name already.
[[nodiscard]] bool is_reserved_field(std::string_view name);

}  // namespace probe

#pragma once
#include <string>
#include <string_view>

#include "trace/format/expression.h"
#include "trace/model/session.h"

namespace live {

/// As much of `where` as the kernel's filters can evaluate truly for one event; empty if that is
/// nothing. The filter passes every sample for which `where` holds, and perhaps others.
///
/// `kernel_format` is the event's format as the kernel has it, before any fields were joined to it.
[[nodiscard]] std::string kernel_filter(const trace::format::Expression& where,
                                        const trace::model::Session& session,
                                        const trace::model::EventType& type,
                                        std::string_view kernel_format);

}  // namespace live

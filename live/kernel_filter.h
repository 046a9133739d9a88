#pragma once
#include <string>

#include "trace/format/declaration.h"
#include "trace/model/test.h"

namespace live {

/// As much of `where` as the kernel's event filters can evaluate truly for one event; empty if that
/// is nothing. The filter drops only samples for which `where` is known to be false, so those that
/// cannot be judged still arrive and are counted.
///
/// `stored` is the event as the kernel has it, before any fields were joined to it.
[[nodiscard]] std::string kernel_filter(const trace::model::Test& where,
                                        const trace::model::EventType& type,
                                        const trace::format::Declaration& stored);

}  // namespace live

#pragma once
#include <string_view>

#include "base/error.h"

// All that the tools say beside their results. It goes to standard error.
namespace cli {

void report_error(const base::Diagnostic& diagnostic);
void warn(const base::Diagnostic& diagnostic);

/// "TOOL: TEXT", for what was done.
void note(std::string_view text);

/// Replaces the line that shows how long work is going; "" clears it. Silent off a terminal.
void show_progress(std::string_view text);

/// Writes what standard output has buffered. Throws if any of it was lost.
void flush_output();

}  // namespace cli

#pragma once
#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/error.h"

// What BPF can do here. Each is found by trying, once, and changes nothing in the kernel.
namespace bpf {

/// Why this process cannot trace with BPF at all; nothing if it can.
[[nodiscard]] const std::optional<base::Diagnostic>& obstacle();

/// One program can tell its attachments apart.
[[nodiscard]] bool has_cookies();
[[nodiscard]] bool has_kprobe_multi();
[[nodiscard]] bool has_uprobe_multi();
/// A uprobe's program can wait for a page of the traced program.
[[nodiscard]] bool has_sleeping_uprobes();

/// A program can run at a breakpoint of the CPU, and the probed code then goes on.
[[nodiscard]] bool has_breakpoints();
/// Of a disabled breakpoint on the instruction at `address`.
[[nodiscard]] perf_event_attr breakpoint_attr(std::uint64_t address);

/// Whether fentry and fexit would miss no more than a kprobe. The kernel must keep their programs
/// from recursing, and must not preempt them, since it skips a CPU's other hits meanwhile.
[[nodiscard]] bool trampolines_are_exact();

/// "kprobes, fentry, kprobe_multi": the ways in which programs can be attached.
[[nodiscard]] std::string mechanisms();

}  // namespace bpf

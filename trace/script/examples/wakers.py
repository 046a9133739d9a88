# Who wakes whom, and how often; record -e sched:sched_waking -a
from collections import Counter
from typing import Any

from perf_trace_context import common_flags

IN_INTERRUPT = 0x18

wakeups: Counter[tuple[str, str]] = Counter()


def trace_unhandled(event: str, context: object, fields: dict[str, Any]) -> None:
    if event == "sched__sched_waking":
        waker = "(interrupt)" if common_flags(context) & IN_INTERRUPT else fields["common_comm"]
        wakeups[waker, fields["comm"]] += 1


def trace_end() -> None:
    print(f"{'count':>8}  {'waker':<18} woken")
    for (waker, woken), count in wakeups.most_common():
        print(f"{count:8}  {waker!r:<18} {woken!r}")

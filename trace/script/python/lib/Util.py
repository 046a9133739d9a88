"""Times, errors and system calls, for trace handlers."""

import errno
import functools
import importlib
import os  # noqa: F401  Scripts count on getting it from "import *".
from typing import Any

NSECS_PER_SEC = 1_000_000_000

FUTEX_WAIT, FUTEX_WAKE = 0, 1
FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 1 << 7, 1 << 8
FUTEX_CMD_MASK = ~FUTEX_PRIVATE_FLAG & ~FUTEX_CLOCK_REALTIME


def avg(total: float, count: int) -> float:
    return total / count


def nsecs(seconds: int, nanoseconds: int) -> int:
    return seconds * NSECS_PER_SEC + nanoseconds


def nsecs_secs(time: int) -> int:
    return time // NSECS_PER_SEC


def nsecs_nsecs(time: int) -> int:
    return time % NSECS_PER_SEC


def nsecs_str(time: int) -> str:
    return "%5d.%09d" % divmod(time, NSECS_PER_SEC)


def add_stats(table: dict[Any, tuple[float, float, float, int]], key: Any, value: float) -> None:
    """Keeps (minimum, maximum, mean, count) of the values under each key."""
    low, high, mean, count = table.get(key, (value, value, 0, 0))
    table[key] = (min(low, value), max(high, value), mean + (value - mean) / (count + 1), count + 1)


def clear_term() -> None:
    print("\033[H\033[2J")


@functools.cache
def syscall_name(number: int) -> str:
    """Returns the call's name on this machine, or without python3-audit its number."""
    try:
        audit = importlib.import_module("audit")
    except ImportError:
        return str(number)
    return str(audit.audit_syscall_to_name(number, audit.audit_detect_machine()) or number)


def strerror(code: int) -> str:
    """Returns "EINVAL" for 22 and for -22."""
    return errno.errorcode.get(abs(code), f"Unknown {code} errno")

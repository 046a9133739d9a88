# Errors by command and call; record -e 'syscalls:sys_exit_*' or return probes with $retval
from collections import Counter
from typing import Any

from Util import strerror

failures: Counter[tuple[str, str, int]] = Counter()


def trace_unhandled(event: str, context: object, fields: dict[str, Any]) -> None:
    result = fields.get("retval", fields.get("ret"))
    if not isinstance(result, int):
        return
    if result >= 1 << 63:  # An error pointer.
        result -= 1 << 64
    if -4096 < result < 0:
        call = event.split("__", 1)[1].removeprefix("sys_exit_").removesuffix("__return")
        failures[fields["common_comm"], call, result] += 1


def trace_end() -> None:
    print(f"{'count':>8}  {'command':<18} {'call':<24} error")
    for (comm, call, result), count in failures.most_common():
        print(f"{count:8}  {comm!r:<18} {call:<24} {strerror(result)}")

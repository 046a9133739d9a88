"""Nested dicts, and the names of fields' values, for trace handlers."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any


def autodict() -> "defaultdict[Any, Any]":
    """Returns a dict in which a missing key makes another such dict."""
    return defaultdict(autodict)


# [event][field] has "values", by number, and for flags "delim".
flag_fields = autodict()
symbolic_fields = autodict()

trace_flags = {0: "NONE", 1: "IRQS_OFF", 2: "IRQS_NOSUPPORT",
               4: "NEED_RESCHED", 8: "HARDIRQ", 16: "SOFTIRQ"}


def define_flag_field(event: str, field: str, delimiter: str) -> None:
    flag_fields[event][field]["delim"] = delimiter


def define_flag_value(event: str, field: str, value: int, name: str) -> None:
    flag_fields[event][field]["values"][value] = name


def define_symbolic_field(event: str, field: str) -> None:
    symbolic_fields[event][field].setdefault("values", {})


def define_symbolic_value(event: str, field: str, value: int, name: str) -> None:
    symbolic_fields[event][field]["values"][value] = name


def _bit_names(names: dict[int, str], value: int) -> list[str]:
    if value == 0:
        return [names[0]] if 0 in names else []
    found = []
    for bits in sorted(names):
        if bits > 0 and value & bits == bits:
            found.append(names[bits])
            value ^= bits
    return found


def flag_str(event: str, field: str, value: int) -> str:
    """Returns the names of the bits of a field that its format prints as flags."""
    known = flag_fields[event][field]
    separator = f" {known['delim']} " if known["delim"] else ""
    return separator.join(_bit_names(known["values"], value))


def symbol_str(event: str, field: str, value: int) -> str:
    """Returns the name that a field's format gives to this value, or ""."""
    return str(symbolic_fields[event][field]["values"].get(value, ""))


def trace_flag_str(value: int) -> str:
    """Spells out what common_flags returns."""
    return " | ".join(_bit_names(trace_flags, value))


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


@dataclass(eq=False)
class EventHeaders:
    """A handler's common arguments, kept together."""

    cpu: int
    secs: int
    nsecs: int
    pid: int
    comm: str
    callchain: list[dict[str, Any]]

    def ts(self) -> int:
        return self.secs * 1_000_000_000 + self.nsecs

    def ts_format(self) -> str:
        return f"{self.secs}.{self.nsecs // 1000:06}"

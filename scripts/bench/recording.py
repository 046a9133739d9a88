"""The recorder on this machine's own kernel. Only commands that are started here are traced."""

import functools
import os
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from bench.measure import (
    IN_GUEST, ROUNDS, Command, Failure, Result, count_samples, in_turn, output, peak_memory, race,
    require_equal, run
)

EVENT = "syscalls:sys_enter_read"
TOOLS = ("ktrace", "perf")


def record(tool: str, workload: Command, event: str = EVENT) -> Command:
    return [tool, "record", "-e", event, "-o", f"{tool}.data", "--", *workload]


def reads(count: int) -> Command:
    return ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={count}"]


def samples(tool: str) -> int:
    discard()
    return count_samples(f"{tool}.data")


def distinct_samples(tool: str) -> int:
    """When it falls behind, perf writes some samples twice, which would hide what it lost."""
    listing = output(["perf", "script", "--ns", "-F", "tid,time", "-i", f"{tool}.data"])
    return len(set(listing.splitlines()))


def discard() -> None:
    for tool in TOOLS:
        Path(f"{tool}.data.old").unlink(missing_ok=True)


def time_of_reads(command: Command) -> float:
    """What dd itself reports, which leaves out the tracer's start and end."""
    found = re.search(r"copied, ([\d.]+) s", run(["env", "LC_ALL=C", *command]).err)
    if not found:
        raise Failure(f"dd did not run under {command[0]}")
    return float(found[1])


def start() -> list[Result]:
    def check(*_: Path) -> None:
        require_equal("the numbers of samples", samples("ktrace"), samples("perf"))

    work = f"`record -e {EVENT} -- true`"
    result = race(work, record("ktrace", ["true"]), record("perf", ["true"]), check)
    # perf stat opens and closes the event too, and does little else.
    [floor] = in_turn(lambda: run(["perf", "stat", "-e", EVENT, "true"]).seconds)
    result.note = f"`perf stat` takes {floor * 1000:.0f} ms"
    return [result]


def busy() -> list[Result]:
    workload = ["sh", "-c", '"$@" & "$@"; wait', "sh", *reads(2_000_000)]
    counted = run(["perf", "stat", "-x,", "-e", EVENT, *workload]).err
    happened = int(counted.splitlines()[-1].split(",")[0])
    lost: dict[str, list[int]] = {tool: [] for tool in TOOLS}

    def cpu_of(tool: str) -> float:
        Path(f"{tool}.data").unlink(missing_ok=True)
        outcome = run(record(tool, workload))
        lost[tool].append(happened - distinct_samples(tool))
        if tool == "ktrace" and not re.search(rf"lost {lost[tool][-1]}\b", outcome.err):
            raise Failure(f"{lost[tool][-1]} samples are missing, but:\n{outcome.err}")
        Path(f"{tool}.data").unlink()
        return outcome.cpu

    ours, theirs = in_turn(*(functools.partial(cpu_of, tool) for tool in TOOLS), rounds=3)
    our_share, their_share = (f"{statistics.mean(lost[tool]) / happened:.2%}" for tool in TOOLS)
    note = f"lost {our_share if any(lost['ktrace']) else 'none'}, perf {their_share}"
    work = "Recorder's CPU time for two busy processes, 2M events each"
    return [Result(work, ours, theirs, note=note)]


def scale() -> list[Result]:
    """Ten times the samples, against ourselves. A ratio of 1 is linear."""
    counts = (10_000_000, 1_000_000)

    def recorder(count: int, path: str = os.devnull) -> Command:
        """What the page cache costs depends on the machine's free memory, so no file is kept."""
        return ["ktrace", "record", "-e", EVENT, "-o", path, "--", *reads(count)]

    def printer(count: int) -> Command:
        return ["ktrace", "script", "-i", f"{count}.data"]

    def cost(command: Callable[[int], Command], count: int) -> float:
        return run(command(count)).cpu / count

    results = []
    for name, command, rounds in (("record", recorder, 1), ("script", printer, ROUNDS)):
        first = (recorder(n, f"{n}.data") if name == "record" else printer(n) for n in counts)
        large_memory, small_memory = map(peak_memory, first)
        measures = (functools.partial(cost, command, count) for count in counts)
        large, small = in_turn(*measures, rounds=rounds)
        work = f"`{name}`, CPU time per sample at 10M"
        results.append(Result(work, large, small, large_memory, small_memory, peer="at 1M"))
    for count in counts:
        if count_samples(f"{count}.data") < count:
            raise Failure(f"fewer than {count} samples were recorded")
        Path(f"{count}.data").unlink()
    return results


def cost_of_hit(work: str, count: int, ours: Command, theirs: Command) -> Result:
    """`ours` and `theirs` trace the command `reads(count)`.

    A hit costs little beside the machine's drift, so the runs are short and many.
    """
    timers = (functools.partial(time_of_reads, each) for each in (reads(count), ours, theirs))
    bare, our_time, their_time = in_turn(*timers, rounds=9 if IN_GUEST else 21)
    discard()
    return Result(work, (our_time - bare) / count, (their_time - bare) / count, peer=theirs[0])


def hit() -> list[Result]:
    count = 100_000
    commands = (record(tool, reads(count)) for tool in TOOLS)
    return [cost_of_hit("Cost of a recorded tracepoint hit to the program", count, *commands)]

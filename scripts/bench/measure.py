"""Running commands side by side, and the table of what came out."""

import dataclasses
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
IN_GUEST = "KPROBE_TOOLS_GUEST" in os.environ
WORK = Path("/run/tmp/benchmark") if IN_GUEST else PROJECT / "build/benchmark"
ROUNDS = 5
RACE_ROUNDS = 7

Command = list[str]


class Failure(Exception):
    """A command failed, or two answers differ."""


@dataclasses.dataclass
class Result:
    work: str
    ours: float  # Seconds.
    theirs: float
    our_memory: int = 0  # Peak, in KB; 0 if it was not measured.
    their_memory: int = 0
    peer: str = "perf"
    note: str = ""

    def row(self, name: str) -> str:
        memory = f"{self.our_memory / 1024:.0f} / {self.their_memory / 1024:.0f} MB"
        cells = [
            f"`{name}`",
            self.work + (f"; {self.note}" if self.note else ""),
            duration(self.ours),
            f"{duration(self.theirs)} {self.peer}",
            f"{self.theirs / self.ours:.{1 if self.theirs > 2 * self.ours else 2}f}",
            memory if self.our_memory else "",
        ]
        return f"| {' | '.join(cells)} |"


@dataclasses.dataclass
class Run:
    seconds: float
    cpu: float  # Of the process itself, without its children.
    err: str


def heading() -> str:
    return "| Row | Work | Ours | Peer | Ratio | Peak memory |\n|---|---|--:|--:|--:|--:|"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.{0 if seconds >= 100 * size else 1}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line.partition(": ")[2] for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0))
    peers = ", ".join(output([name, "--version"]).strip() for name in ("perf", "bpftrace"))
    return f"{model}, {cores} cores, Linux {os.uname().release}, {peers}"


def run(command: Command, out: str | Path = os.devnull) -> Run:
    with open(out, "wb") as stdout, tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        seconds = time.perf_counter() - start
        # What clock_getcpuclockid(3) gives. The clock can be read until the process is reaped.
        cpu = time.clock_gettime(~process.pid << 3 | 2)
        stderr.seek(0)
        err = stderr.read().decode(errors="replace")
    if process.wait() != 0:
        raise Failure(f"{shlex.join(command)[:300]} failed:\n{err}")
    return Run(seconds, cpu, err)


def output(command: Command) -> str:
    with tempfile.NamedTemporaryFile() as out:
        run(command, out.name)
        return out.read().decode(errors="replace")


def count_samples(path: str) -> int:
    """As perf counts them."""
    found = re.search(r"SAMPLE events: +(\d+)", output(["perf", "report", "--stats", "-i", path]))
    return int(found[1]) if found else 0


def guest(kernel: str, *command: str) -> str:
    """Runs a command in QEMU, with our PATH. It may write to the current folder."""
    options = [f"--kernel={kernel}", "--timeout=1500", "--write=."]
    path = f"PATH={os.environ['PATH']}"
    return output([str(PROJECT / "scripts/guest"), *options, "env", path, *command])


def peak_memory(command: Command, out: str | Path = os.devnull) -> int:
    """In KB. A child of this process would inherit its peak, so a small one stands between."""
    with tempfile.NamedTemporaryFile() as figure:
        run(["time", "--format=%M", f"--output={figure.name}", *command], out)
        return int(figure.read())


def in_turn(
    *measures: Callable[[], float],
    rounds: int = ROUNDS,
    pick: Callable[[Sequence[float]], float] = statistics.median,
) -> list[float]:
    """One figure for each. They take turns, so that a change of load falls on all alike."""
    figures = [[measure() for measure in measures] for _ in range(rounds)]
    return [pick(column) for column in zip(*figures)]


def require_equal(what: str, ours: object, theirs: object) -> None:
    if not ours or ours != theirs:
        raise Failure(f"{what} differ:\n  {str(ours)[:300]}\n  {str(theirs)[:300]}")


def race(work: str, ours: Command, theirs: Command, check: Callable[[Path, Path], None]) -> Result:
    """A first run warms the caches, and gives the peak memory and the output that is checked."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        our_answer, their_answer = Path(folder, "ours"), Path(folder, "theirs")
        memory = peak_memory(ours, our_answer), peak_memory(theirs, their_answer)
        check(our_answer, their_answer)
    our_time, their_time = in_turn(
        lambda: run(ours).seconds, lambda: run(theirs).seconds, rounds=RACE_ROUNDS
    )
    return Result(work, our_time, their_time, *memory)

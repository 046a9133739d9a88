"""The rows that need kprobes. They run in the emulated guest, so only their ratios mean much."""

import collections
import functools
import re
import signal
import subprocess
import time
from pathlib import Path

from bench.measure import Command, Failure, Result, duration, in_turn, output, require_equal, run
from bench.recording import TOOLS, cost_of_hit, reads, record, samples

TRACEFS = Path("/sys/kernel/tracing")


def hit() -> list[Result]:
    count = 15_000
    results = []
    for kind, spec in (
        ("kprobe hit at a function's entry", "hit=vfs_read count"),
        ("kprobe hit on a line", "hit=vfs_read:12 count"),
    ):
        run(["kprobe", "add", spec])
        commands = (record(tool, reads(count), "probe:hit") for tool in TOOLS)
        results.append(cost_of_hit(f"Cost of a recorded {kind}", count, *commands))
        require_equal("the numbers of samples", samples("ktrace"), samples("perf"))
        run(["kprobe", "del", "probe:hit"])
    return results


def time_to_first_line(command: Command) -> float:
    """Until the tracer shows one of the reads of 4,242 bytes that this process keeps making."""
    answer = Path("first-line")
    with answer.open("wb") as out, open("/dev/zero", "rb", buffering=0) as zeros:
        start = time.perf_counter()
        tracer = subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
        while b"count=4242" not in answer.read_bytes():
            if tracer.poll() is not None:
                raise Failure(f"{command[0]} ended without showing the read")
            time.sleep(0.02)
            zeros.read(4242)
        seconds = time.perf_counter() - start
    while tracer.poll() is None:  # bpftrace now and then misses the signal.
        tracer.send_signal(signal.SIGINT)
        time.sleep(2)
    return seconds


def watch() -> list[Result]:
    ours = ["ktrace", "watch", "vfs_read count file->f_mode", "--where", "count == 4242"]
    program = """kprobe:vfs_read /arg2 == 4242/ {
        printf("count=%d f_mode=%d\\n", arg2, ((struct file *)arg0)->f_mode); }"""
    commands = (ours, [*ours, "--engine=perf"], ["bpftrace", "-B", "line", "-e", program])
    measures = [functools.partial(time_to_first_line, each) for each in commands]
    in_turn(*measures, rounds=1)  # It fills the page cache.
    our_time, by_perf, their_time = in_turn(*measures)
    note = f"the perf engine takes {duration(by_perf)}"
    work = "`watch`, from Enter to the first event"
    return [Result(work, our_time, their_time, peer="bpftrace", note=note)]


def probed() -> list[str]:
    return sorted(re.findall(r"^p:probe/(\w+)", (TRACEFS / "kprobe_events").read_text(), re.M))


def many_probes() -> list[Result]:
    """Adding and listing run once. With debuginfo, perf would need many minutes to add."""
    symbols = collections.Counter(re.findall(r" [tT] (\w+)", Path("/proc/kallsyms").read_text()))
    traceable = (TRACEFS / "available_filter_functions").read_text()
    candidates = re.findall(r"^(?:xfrm|tcp_|inet6?_)\w+$", traceable, re.MULTILINE)
    functions = sorted(name for name in candidates if symbols[name] == 1)[:500]
    limit = 125  # perf takes no more than 128 at once.
    batches = [functions[at:][:limit] for at in range(0, len(functions), limit)]
    adding = {
        "kprobe": [["kprobe", "add", *functions]],
        "perf": [["perf", "probe", *(f"--add={name}" for name in batch)] for batch in batches],
    }
    probers = (["kprobe"], ["perf", "probe"])

    def add(prober: Command) -> float:
        run(["mount", "-t", "tmpfs", "tmpfs", "/usr/lib/debug"])
        seconds = sum(run(command).seconds for command in adding[prober[0]])
        run(["umount", "/usr/lib/debug"])
        require_equal("the probes", probed(), functions)
        return seconds

    def recording(tool: str) -> float:
        seconds = run(record(tool, ["true"], "probe:*")).seconds
        events = output(["perf", "evlist", "-i", f"{tool}.data"])
        require_equal("the events", sorted(re.findall(r"probe:(\w+)", events)), functions)
        return seconds

    def delete(command: Command) -> float:
        if not probed():
            add(["kprobe"])
        seconds = run(command).seconds
        if probed():
            raise Failure(f"{command[0]} left probes behind")
        return seconds

    # Emptying the file takes one system call, so no tool can do better.
    emptying = ["cp", "/dev/null", str(TRACEFS / "kprobe_events")]
    times: dict[str, list[float]] = collections.defaultdict(list)
    for prober in probers:
        run(emptying)
        times["Add"].append(add(prober))
        times["List"].append(run([*prober, "--list"], "listed").seconds)
        listed = re.findall(r"probe:(\w+)", Path("listed").read_text())
        require_equal("the lists", sorted(listed), functions)
    times["Record"] = in_turn(*(functools.partial(recording, tool) for tool in TOOLS), rounds=3)
    run(emptying)
    deleting = [*([*prober, "--del", "probe:*"] for prober in probers), emptying]
    *times["Delete"], floor = in_turn(*(functools.partial(delete, each) for each in deleting))
    results = [Result(f"{step} 500 probes", ours, theirs) for step, (ours, theirs) in times.items()]
    results[-1].note = f"emptying `kprobe_events` takes {duration(floor)}"
    return results

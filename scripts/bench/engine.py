"""What the BPF engine costs, beside bpftrace doing the same work. These rows run in the guest."""

import functools
import json
import re
import shlex
import shutil

from bench.measure import Command, Failure, Result, in_turn, output, peak_memory, run
from bench.recording import reads, time_of_reads

CALLS = 100_000
# dd also reads its libraries and its locale.
OTHER_READS = 50


def theirs(program: str, command: Command) -> Command:
    path = shutil.which(command[0]) or command[0]
    return ["bpftrace", "-e", program, "-c", shlex.join([path, *command[1:]])]


def ours(arguments: Command, command: Command) -> Command:
    return ["ktrace", *arguments, "--engine=bpf", "--format=json", "--", *command]


def our_count(command: Command) -> int:
    return sum(json.loads(line)["count"] for line in output(command).splitlines())


def their_count(command: Command) -> int:
    """The sum of a count, or of the bars of a histogram."""
    counts = re.findall(r"^@: (\d+)$|(\d+) \|", output(command), re.MULTILINE)
    return sum(int(whole or bar) for whole, bar in counts)


def require_calls(count: int, calls: int = CALLS) -> None:
    if not calls <= count <= calls + OTHER_READS:
        raise Failure(f"{count} calls were counted, and {calls} made")


def added_costs(*commands: Command) -> list[float]:
    """To one call. Each command traces reads(CALLS).

    Other load only adds time, and would swamp so small a difference, so the best runs count.
    """
    timers = (functools.partial(time_of_reads, each) for each in (reads(CALLS), *commands))
    bare, *traced = in_turn(*timers, rounds=7, pick=min)
    return [(seconds - bare) / CALLS for seconds in traced]


def counted() -> list[Result]:
    entry = ours(["hist", "vfs_read"], reads(CALLS))
    line = ours(["hist", "vfs_read:12 count", "--by=count"], reads(CALLS))
    kprobe, fentry = (
        theirs(f"{kind}:vfs_read /pid == cpid/ {{ @ = count(); }}", reads(CALLS))
        for kind in ("kprobe", "kfunc")
    )
    for count in (our_count(entry), our_count(line), their_count(kprobe), their_count(fentry)):
        require_calls(count)
    at_entry, at_line, by_kprobe, by_fentry = added_costs(entry, line, kprobe, fentry)
    work = "Cost added to a counted call"
    return [
        Result(work, at_entry, by_kprobe, peer="bpftrace's kprobe"),
        Result(work, at_entry, by_fentry, peer="bpftrace's fentry"),
        Result("Cost added to a line, counted by a variable", at_line, at_entry, peer="at entry"),
    ]


def timed() -> list[Result]:
    program = """kfunc:vfs_read /pid == cpid/ { @start[tid] = nsecs; }
        kretfunc:vfs_read /@start[tid]/ { @ = hist(nsecs - @start[tid]); delete(@start[tid]); }"""
    commands = ours(["latency", "vfs_read"], reads(CALLS)), theirs(program, reads(CALLS))
    require_calls(our_count(commands[0]))
    require_calls(their_count(commands[1]))
    costs = added_costs(*commands)
    return [Result("Cost added to a timed call", costs[0], costs[1], peer="bpftrace's fexit")]


def glob() -> list[Result]:
    commands = (
        ours(["hist", "tcp_*"], ["true"]),
        theirs("kprobe:tcp_* { @[func] = count(); }", ["true"]),
    )
    timers = [functools.partial(lambda each: run(each).seconds, each) for each in commands]
    in_turn(*timers, rounds=1)  # It fills the page cache.
    our_time, their_time = in_turn(*timers, rounds=3)
    return [Result("Whole run of `hist 'tcp_*'`", our_time, their_time, peer="bpftrace")]


def flood() -> list[Result]:
    """The tracer's own CPU time and memory, for ten times the hits."""
    figures = []
    run(ours(["hist", "vfs_read count"], ["true"]))  # It fills the caches.
    for calls in (10_000_000, 1_000_000):
        command = ours(["hist", "vfs_read count", "--by=comm", "--log2=count"], reads(calls))
        seconds = run(command, "counted").cpu
        with open("counted") as table:
            require_calls(json.load(table)["count"], calls)
        figures.append((seconds, peak_memory(command)))
    (many, many_memory), (few, few_memory) = figures
    work = "ktrace's CPU time for 10M counted hits, none lost"
    return [Result(work, many, few, many_memory, few_memory, peer="at 1M")]

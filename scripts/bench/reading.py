"""Printing and summing up recordings that perf has made, mostly in the guest."""

import hashlib
import itertools
import json
import re
import shutil
from pathlib import Path

from bench.measure import Command, Result, count_samples, guest, race, require_equal, run

READS = 1_000_000
MAKE_READS = f"""
kprobe add 'vfs_read file count file->f_mode file->f_path.dentry->d_name.name:string'
perf record -m 8M --no-bpf-event -e probe:vfs_read -o perf.data -- \\
  busybox dd if=/dev/zero of=/dev/null bs=1 count={READS}
"""
# Walking /sys takes locks from hundreds of call paths. perf ends it after some 300k samples.
MAKE_STACKS = """
kprobe add '_raw_spin_lock lock'
perf record -m 2M --max-size 55M --no-bpf-event -e probe:_raw_spin_lock -g --kernel-callchains \\
  -o perf.data -- busybox ls -lR /sys/kernel /sys/devices >/dev/null || test -s perf.data
"""
# Debian's Python has no frame pointers, and its stacks are some twenty calls deep.
BUSY_PYTHON = """
import json, re, time
table = [{"a": i, "b": str(i) * 3, "c": [1, 2, {"x": i}]} for i in range(2000)]
while time.process_time() < 6:
    sorted(re.findall(r"[0-9]+", json.dumps(json.loads(json.dumps(table)))))
"""
HANDLER = """
total = 0

def probe__vfs_read(event, context, cpu, sec, nsec, pid, comm, stack, ip, file, count, mode, name):
    global total
    total += count + len(name)

def trace_end():
    print(total)
"""


def recording(name: str, recipe: str) -> Command:
    """The flags that read the recording which `recipe` makes."""
    folder = Path(name + "-" + hashlib.sha256(recipe.encode()).hexdigest()[:8])
    if not (folder / "kallsyms").exists():
        folder.mkdir(exist_ok=True)
        guest("6.1", "bash", "-ec", f"cd {folder}\n{recipe}\ncat /proc/kallsyms >symbols")
        (folder / "symbols").rename(folder / "kallsyms")
    return ["-i", f"{folder}/perf.data", f"--kallsyms={folder}/kallsyms"]


def same_text(ours: Path, theirs: Path) -> None:
    """Apart from the widths of columns and the names of modules, which perf's versions change."""

    def words(line: bytes) -> list[bytes]:
        return re.sub(rb"\(\S+\)$", b"", line.rstrip()).split()

    require_equal("the sizes", ours.stat().st_size > 0, theirs.stat().st_size > 0)
    with ours.open("rb") as our_lines, theirs.open("rb") as their_lines:
        for our_line, their_line in itertools.zip_longest(our_lines, their_lines, fillvalue=b"-"):
            require_equal("two lines", [words(our_line)], [words(their_line)])


def script() -> list[Result]:
    flags = ["script", *recording("reads", MAKE_READS)]
    work = "`script`, 1M samples of a probe with four fields"
    return [race(work, ["ktrace", *flags], ["perf", *flags], same_text)]


def script_stacks() -> list[Result]:
    source = recording("stacks", MAKE_STACKS)
    flags = ["script", *source]
    work = f"`script`, {count_samples(source[1]) // 1000}k samples with kernel stacks"
    return [race(work, ["ktrace", *flags], ["perf", *flags], same_text)]


def report() -> list[Result]:
    def shares(answer: Path) -> dict[str, tuple[str, str]]:
        pattern = r"^ +([\d.]+)% +([\d.]+)% .*\[[k.]\] ([A-Za-z_]\S*)"
        rows = re.findall(pattern, answer.read_text(), re.MULTILINE)
        return {name: (children, own) for children, own, name in reversed(rows)}

    def check(ours: Path, theirs: Path) -> None:
        require_equal("the functions' shares", shares(ours), shares(theirs))

    flags = ["report", "--stdio", "--sort=comm,dso,sym", *recording("stacks", MAKE_STACKS)]
    return [race("`report --stdio`, the same file", ["ktrace", *flags], ["perf", *flags], check)]


def unwind() -> list[Result]:
    path = "unwind.data"
    if not Path(path).exists():
        sampling = ["-e", "cpu-clock", "-F", "10000", "-m", "64M", "--call-graph", "dwarf"]
        run(["perf", "record", *sampling, "-o", path, "--", "/usr/bin/python3", "-c", BUSY_PYTHON])

    def same_frames(ours: Path, theirs: Path) -> None:
        """We may follow a stack further, so only the frames that both have are compared.

        perf gives addresses, and we give offsets into the file. Their low digits agree.
        """

        def stacks(answer: Path) -> list[list[str]]:
            frame = re.compile(r"^\t +\w*(\w{5}) .*/bin/python3", re.MULTILINE)
            return [frame.findall(sample) for sample in answer.read_text().split("\n\n")]

        require_equal("the numbers of samples", len(stacks(ours)), len(stacks(theirs)))
        for our_stack, their_stack in zip(stacks(ours), stacks(theirs)):
            require_equal("two stacks", [our_stack[:len(their_stack)]], [their_stack])

    def same_share(ours: Path, theirs: Path) -> None:
        row = re.compile(r"^ +[\d.]+% +([\d.]+)% .*\[\.\] (Py\w+)", re.MULTILINE)
        our_rows, their_rows = (sorted(row.findall(each.read_text())) for each in (ours, theirs))
        require_equal("the functions' own shares", our_rows, their_rows)

    source = f"{count_samples(path) // 1000}k samples of `--call-graph dwarf`"
    results = []
    for command, check in ((["script"], same_frames), (["report", "--stdio"], same_share)):
        flags = [*command, "--no-inline", "-i", path]
        work = f"`{command[0]} --no-inline`, {source}"
        results.append(race(work, ["ktrace", *flags], ["perf", *flags], check))
    return results


def to_json() -> list[Result]:
    def check(ours: Path, theirs: Path) -> None:
        with ours.open() as our_lines, theirs.open() as their_lines:
            require_equal(
                "the times",
                [json.loads(line)["time"] for line in our_lines],
                [int(line.split()[1][:-1]) for line in their_lines if '"timestamp":' in line],
            )

    flags = recording("reads", MAKE_READS)
    theirs = ["perf", "data", "convert", "--force", "--to-json=/dev/stdout", *flags[:2]]
    work = "JSON, 1M samples; perf leaves out the fields"
    return [race(work, ["ktrace", "script", "--format=json", *flags], theirs, check)]


def python() -> list[Result]:
    Path("handler.py").write_text(HANDLER)
    flags = ["script", "-s", "./handler.py", *recording("reads", MAKE_READS)]
    home = Path(shutil.which("perf") or "").parents[1] / "usr"  # Of the Python that perf has.
    theirs = ["env", f"PYTHONHOME={home}", "perf", *flags]
    return [race("A Python handler, 1M samples", ["ktrace", *flags], theirs, same_text)]

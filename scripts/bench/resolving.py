"""From a spec to probe definitions, on Debian's newest vmlinux and on a large program."""

import os
import re
import tempfile
from pathlib import Path
from unittest import mock

from bench.measure import PROJECT, WORK, Result, output, race, require_equal, run

SPECS = {
    "a member chain": "vfs_read file->f_path.dentry->d_name.name:string",
    "an inlined function": "new_sync_read len",
    "a line": "vfs_read:12 count",
}


def guests_vmlinux() -> str:
    kernels = str(PROJECT / "scripts/kernels")
    run([kernels, "fetch", "newest"])
    return output([kernels, "path", "newest"]).strip() + "/vmlinux"


def resolve(cached: bool) -> list[Result]:
    vmlinux = os.environ.get("VMLINUX") or guests_vmlinux()
    symbols = (line.split() for line in output(["nm", "--defined-only", vmlinux]).splitlines())
    addresses = {name: int(address, 16) for address, _, name in symbols}

    def sites(answer: Path) -> set[tuple[int, str]]:
        """Addresses and fetches. The types differ: perf shows an unsigned number in hex."""
        found = re.findall(r"^p:\S+ (\w+)\+(\d+) \w+=([^:]+)", answer.read_text(), re.MULTILINE)
        return {(addresses[name] + int(offset), fetch) for name, offset, fetch in found}

    def check(ours: Path, theirs: Path) -> None:
        require_equal("the sites", sites(ours), sites(theirs))

    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        # Nothing can be read from a cache under /dev/null, nor written to it.
        with mock.patch.dict(os.environ, XDG_CACHE_HOME=folder if cached else os.devnull):
            return [
                race(
                    f"Resolve {kind}, {'with' if cached else 'without'} our cache",
                    ["kprobe", "add", "-n", "-k", vmlinux, spec],
                    ["perf", "probe", "-k", vmlinux, "-D", spec],
                    check,
                )
                for kind, spec in SPECS.items()
            ]


def in_program() -> list[Result]:
    """With our cache against without it. The program is kprobe itself, built with debuginfo."""
    program = "with-debuginfo/bin/kprobe"
    if not Path(program).exists():
        settings = ["-DCMAKE_BUILD_TYPE=RelWithDebInfo", "-DBUILD_TESTING=OFF"]
        run(["cmake", "-S", str(PROJECT), "-B", "with-debuginfo", "-G", "Ninja", *settings])
        run(["cmake", "--build", "with-debuginfo", "--target", "kprobe"])

    def check(ours: Path, theirs: Path) -> None:
        require_equal("the definitions", ours.read_text(), theirs.read_text())

    spec = "base::write_all fd"
    work = f"Resolve a function in {Path(program).stat().st_size >> 20} MB of C++, with our cache"
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        cached, uncached = (
            ["env", f"XDG_CACHE_HOME={cache}", "kprobe", "add", "-n", "-x", program, spec]
            for cache in (folder, os.devnull)
        )
        run(cached)
        result = race(work, cached, uncached, check)
    result.peer = "without"
    return [result]

"""From a spec to probe definitions, on Debian's newest vmlinux and on large programs."""

import os
import re
import tempfile
from pathlib import Path
from unittest import mock

from bench.measure import PROJECT, WORK, Result, output, race, require_equal, run

SPECS = {
    "a member chain": "vfs_read file->f_path.dentry->d_name.name:string",
    "an inlined function": "new_sync_read len",
    "a line": "vfs_read:4 count",
}
CPP_LIBRARY = "/usr/lib/x86_64-linux-gnu/debug/libstdc++.so.6"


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


def in_programs() -> list[Result]:
    """With our cache against without it. A Rust program has all of its standard library."""
    run(["rustc", "-g", "-O", str(PROJECT / "tests/fixtures/queue.rs"), "-o", "queue"])
    cases = {
        "the C++ library": (CPP_LIBRARY, "std::ios_base::xalloc"),
        "a Rust program": ("./queue", "std::fs::OpenOptions::_open"),
    }

    def check(ours: Path, theirs: Path) -> None:
        require_equal("the definitions", ours.read_text(), theirs.read_text())

    results = []
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for kind, (path, spec) in cases.items():
            cached, uncached = (
                ["env", f"XDG_CACHE_HOME={cache}", "kprobe", "add", "-n", "-x", path, spec]
                for cache in (folder, os.devnull)
            )
            run(cached)
            result = race(f"Resolve a function of {kind}, with our cache", cached, uncached, check)
            result.peer = "without"
            results.append(result)
    return results

"""From a spec to probe definitions, on Debian's vmlinux."""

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
    run([kernels, "fetch", "6.1"])
    return output([kernels, "path", "6.1"]).strip() + "/vmlinux"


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

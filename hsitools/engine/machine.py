"""The cores and the memory that this process may use, which a container or a SLURM job may limit."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def cores() -> int:
    """Dask knows the affinity and a container's quota. SLURM does not always enforce what it has granted."""
    from dask.system import CPU_COUNT

    quotas = [-(-int(words[0]) // int(words[1])) for words in _limits("", "cpu.max")]
    return min([CPU_COUNT, *quotas, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or CPU_COUNT])


@cache
def memory_limit() -> int:
    """In bytes."""
    import psutil

    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    granted = _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * cores()
    total = psutil.virtual_memory().total
    return min([total, *(int(words[0]) for words in limits), granted * 2**20 or total])


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing a tile's memory back, to fault it in again for the next.

    That adds a fifth to a tile's time, and doubles it with the settings that Dask gives its workers.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, size in {trim_threshold: 128, top_pad: 64, mmap_threshold: 32}.items():
            ctypes.CDLL(None).mallopt(setting, size << 20)


def _slurm(name: str) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0


def _limits(controller: str, name: str) -> Iterator[list[str]]:
    """The words of the file `name` in this process's control group and those above it, where it sets a limit.

    `controller` is empty for version 2 of control groups.
    """
    for line in MEMBERSHIP.read_text("utf-8").splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder in [own, *own.parents] if controller in controllers.split(",") else []:
            with suppress(OSError):
                if (words := (CGROUPS / controller / folder / name).read_text("utf-8").split())[
                    0
                ].isdecimal():
                    yield words

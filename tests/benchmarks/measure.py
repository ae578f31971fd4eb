"""Times whole processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

from hsitools.engine.machine import cores
from hsitools.engine.settings import Settings
from hsitools.engine.tiling import tile_shape
from hsitools.io.scenes.open import open_scene

PROGRAM = Path(sys.executable).with_name("hsitools")

# A child starts with its parent's peak memory, so a small process in between does the measuring.
WATCH = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)
sys.exit(bool(status))
"""


class Timing(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.{2 if self.seconds < 3 else 1}f} s, {self.gigabytes:.2f} GB"


class Bench:
    """A scratch folder in which commands run. Each figure is the median of `repeats` runs."""

    def __init__(self, repeats, device):
        self._temporary = tempfile.TemporaryDirectory(prefix="hsitools-bench-")
        self.folder, self.repeats, self.device = Path(self._temporary.name), repeats, device

    def time(self, *command, cold=True, repeats=None, warm=()):
        """With `cold`, each run has an empty feature cache. Paths and `warm` files are read first."""
        runs = []
        for _ in range(repeats or self.repeats):
            if cold:
                shutil.rmtree(self.folder / "cache", ignore_errors=True)
            for file in [*warm, *(part for part in command if isinstance(part, Path) and part.is_file())]:
                # The system may have dropped it from the page cache, and sooner so if it was read only once.
                subprocess.run(["cat", file, file], stdout=subprocess.DEVNULL, check=True)
            arguments = ["env", f"HSITOOLS_CACHE_DIR={self.folder / 'cache'}", *map(str, command)]
            result = subprocess.run(
                [sys.executable, "-c", WATCH, *arguments], cwd=self.folder, capture_output=True, text=True
            )
            assert not result.returncode, result.stderr
            runs.append(Timing(*map(float, result.stdout.split())))
        return sorted(runs)[len(runs) // 2]

    def command(self, *arguments, device=None, program=PROGRAM, **how):
        maps = arguments[0] in ("run", "apply", "features")
        more = ["--overwrite", "--device", device or self.device] if maps else []
        return self.time(str(program), *arguments, *more, **how)

    def python(self, code, **how):
        return self.time(sys.executable, "-c", f"import hsitools; {code}", **how)

    def peer(self, *arguments, **how):
        return self.time(sys.executable, Path(__file__).with_name("peers.py"), *arguments, **how)

    def inside(self, statement, setup="", **how):
        """Seconds for a Python statement alone, in a new process whose imports are done."""
        code = (
            f"import sys; sys.path.append({str(Path(__file__).parent)!r}); "
            f"import time, zarr, hsitools.jobs.run, hsitools.models.lazy; {setup or 'pass'}; "
            f"t = time.perf_counter(); {statement}; "
            "print(time.perf_counter() - t, file=open('seconds', 'a'))"
        )
        (log := self.folder / "seconds").write_text("")
        self.python(code, **how)
        seconds = sorted(map(float, log.read_text().split()))
        return seconds[len(seconds) // 2]


def reading_time(*paths):
    """Seconds to read every pixel with all cores. This also brings the files into the page cache."""
    start = time.perf_counter()
    with ThreadPoolExecutor(cores()) as pool:
        for scene in map(open_scene, paths):
            tiles = scene.grid.tiles(tile_shape(scene, [], Settings(), torch.device("cpu")))
            list(pool.map(lambda window, scene=scene: scene.read(window).size, tiles))
    return time.perf_counter() - start


def evict(path):
    """Drop a file from the page cache, so that it is next read from the disk."""
    with Path(path).open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

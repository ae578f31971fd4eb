"""The hidden folder in which an unfinished job keeps what it has done."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from hsitools.errors import HsiError

WORTH_KEEPING = 60
"""Seconds."""


@dataclass(frozen=True)
class Workspace:
    """`resumed` tells whether an earlier run of the same job left this folder."""

    folder: Path
    resumed: bool


@contextmanager
def workspace(output: Path, key: str) -> Iterator[Workspace]:
    """A folder beside `output`, for the job `key`.

    It outlives an interruption or a crash, and an error too once it holds a minute's work. An error
    that comes sooner leaves nothing behind.
    """
    root = output.absolute().with_name(f".{output.name}.partial")
    made = [folder for folder in root.parents if not folder.exists()]
    folder, lock, began = root / key, FileLock(root / "lock", timeout=0), time.monotonic()
    keep, resumed = True, folder.is_dir()
    try:
        root.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        for other in root.iterdir():
            if other.is_dir() and other != folder:
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        yield Workspace(folder, resumed)
        keep = False
    except Timeout:
        raise HsiError(f"Another run is writing {output}. Wait for it, or choose another output.") from None
    except (HsiError, OSError) as error:
        keep = resumed or time.monotonic() - began > WORTH_KEEPING
        if isinstance(error, HsiError):
            raise
        raise HsiError(
            f"Cannot make {output}: {error}. Check the free space and the permissions there and in the cache."
        ) from error
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        if not keep:
            shutil.rmtree(root, ignore_errors=True)
            with suppress(OSError):
                for parent in made:
                    parent.rmdir()

"""Temporary plain copies of data that has no cheap random access, made once in each process."""

import errno
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hsitools.errors import HsiError
from hsitools.io.source import File, reading

PREFIX = "hsitools-unpacked-"
KEPT_BYTES = 4 << 30
"""Beyond this much, all copies but the two last used are deleted."""


class _Copy:
    def __init__(self) -> None:
        from filelock import FileLock

        from hsitools.io.atomic import clear_abandoned

        # A folder with no data yet may be about to be locked.
        clear_abandoned(data.parent for data in Path(tempfile.gettempdir()).glob(f"{PREFIX}*/data"))
        # The folder is deleted with its last reference, so a read in progress outlives eviction.
        self.folder = tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
        self.owner = FileLock(Path(self.folder.name, "lock"), thread_local=False)
        self.owner.acquire()
        self.lock = threading.Lock()
        self.size: int | None = None


_copies: OrderedDict[Hashable, _Copy] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class Plain:
    """The bytes that a reader works on: a local file itself, or what `unpack(path)` writes from a file.

    It pickles as this recipe, so a worker on another machine makes its own copy.
    """

    file: File
    unpack: Callable[[Path], None] | None = None
    part: Hashable = None

    @contextmanager
    def path(self) -> Iterator[Path]:
        self.file.check()
        if self.file.local and not self.unpack:
            yield Path(self.file.path)
            return
        key = (self.file.state or self.file.opening, self.part)
        with _lock:
            copy = _copies[key] = _copies.pop(key) if key in _copies else _Copy()
            while len(_copies) > 2 and sum(kept.size or 0 for kept in _copies.values()) > KEPT_BYTES:
                _copies.popitem(last=False)
        path = Path(copy.folder.name, "data")
        with copy.lock:
            if copy.size is None or not path.exists():
                self._write(path)
                copy.size = path.stat().st_size
        yield path

    def _write(self, path: Path) -> None:
        with reading(self.file.path):
            try:
                (self.unpack or self._download)(path)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                path.unlink(missing_ok=True)
                raise HsiError(
                    f"{tempfile.gettempdir()} has no room for a plain copy of {self.file.name}. "
                    "Set TMPDIR to a larger disk."
                ) from None

    def _download(self, path: Path) -> None:
        with self.file.open() as source, path.open("wb") as target:
            shutil.copyfileobj(source, target, 8 << 20)

"""Where a scene comes from: its printable name, its bytes, and whether they have changed."""

import logging
import os
import shutil
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO

from hsitools.errors import HsiError
from hsitools.identity import file_state, fingerprint, sidecar_names
from hsitools.io.files import archives, remote, servers
from hsitools.io.files.copies import Copy
from hsitools.io.files.messages import USER, reading, redact
from hsitools.io.files.servers import OnlyGdalReads

__all__ = [
    "File",
    "first_file",
    "is_local",
    "origin",
    "reading",
    "redact",
    "remote_sidecars",
    "truncated",
    "with_remote_files",
]


def is_local(path: str) -> bool:
    """Whether Python can open `path` by itself: it is no URL, and none of GDAL's virtual paths."""
    return "://" not in path and not path.startswith("/vsi")


class File:
    """A file on disk, on a server or in an archive, as it was when its scene was opened.

    Attributes:
        path: An absolute path, or one of GDAL's virtual paths. It may hold credentials.
        name: What to call the file in messages.
        size: Its length in bytes.
        on_disk: The local file that holds it (itself, or an archive), if any.
        state: Changes whenever its bytes may have; None if the server gives no ETag.
        tag: Likewise for a file on a server, but the same at any address.
    """

    def __init__(self, path: str | Path) -> None:
        self.name = redact(path)
        self.local = is_local(str(path))
        self.path = str(Path(path).absolute()) if self.local else remote.gdal_path(str(path))
        self.settings = remote.settings()
        self.opening = uuid.uuid4().hex
        self.on_disk: str | None = self.path if self.local else None
        self.archive: File | None = None
        self.version: servers.Version = 0, None, None
        with reading(str(path), *archives.DAMAGE), suppress(OnlyGdalReads):
            if parts := archives.split(self.path):
                self.kind, self.archive = parts[0], File(parts[1])
                self.on_disk = self.archive.on_disk
                if not (member := _member(self.kind, self.archive, parts[2])):
                    raise FileNotFoundError("the archive holds no such file")
                self.version, self.entry = (member[0], *self.archive.version[1:]), member[1]
            else:
                self.version = self._version()
        self.size, tag, _ = self.version
        known = file_state(self.on_disk) if self.on_disk else tag
        self.state = known and fingerprint(USER.sub("", self.path), self.size, known)
        self.tag = tag and fingerprint(self.version)

    def __repr__(self) -> str:
        return f"File({self.name!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and (self.state or self.opening) == (other.state or other.opening)

    def __hash__(self) -> int:
        return hash(self.state or self.opening)

    def _version(self) -> servers.Version:
        if not self.local:
            return servers.version(self.path, self.settings)
        status = Path(self.path).stat()
        return status.st_size, None, status.st_mtime_ns

    def check(self) -> None:
        """Refuse to go on if the file has changed, so that no result mixes two versions of it."""
        if self.archive:
            return self.archive.check()
        with reading(self.path), suppress(OnlyGdalReads):
            if self._version() != self.version:
                raise HsiError(f"{self.name} has changed since it was opened. Open it again.")
        return None

    def require(self, size: int) -> None:
        """Refuse a file that is shorter than its own description says."""
        if self.size < size:
            raise truncated(self.name, self.size, size)

    def open(self) -> BinaryIO:
        """A stream that can seek. A member of an archive is unpacked for that."""
        if self.archive:
            return self.copy().path.open("rb")
        return (
            Path(self.path).open("rb")
            if self.local
            else servers.open_stream(self.path, self.settings, self.size)
        )

    def head(self, size: int) -> bytes:
        with self._from_start() as stream:
            return stream.read(min(size, self.size))

    def copy(self, unpack: Callable[[Path], None] | None = None, part: Hashable = None) -> Copy:
        """A temporary file of its bytes, or of the `part` that `unpack` writes. A process makes it once."""
        with reading(self.path):
            copy = Copy.of((self, part))
            with copy.lock:
                if not copy.size or not copy.path.exists():
                    try:
                        (unpack or self._download)(copy.path)
                    except BaseException:
                        copy.path.unlink(missing_ok=True)
                        self.check()
                        raise
                    self.check()
                    copy.size = copy.path.stat().st_size
        return copy

    def _download(self, path: Path) -> None:
        with self._from_start() as source, path.open("wb") as target:
            shutil.copyfileobj(source, target, 8 << 20)

    @contextmanager
    def _from_start(self) -> Iterator[BinaryIO]:
        with reading(self.path, *archives.DAMAGE), (self.archive or self).open() as stream:
            yield archives.open_member(self.kind, stream, self.entry) if self.archive else stream


def _member(kind: str, archive: File, name: str) -> tuple[int, Any] | None:
    if archive.version == (0, None, None):
        raise OnlyGdalReads
    return _members(kind, archive).get(archives.plain(name))


@lru_cache(maxsize=16)
def _members(kind: str, archive: File) -> dict[str, tuple[int, Any]]:
    with archive.open() as stream:
        return archives.members(kind, stream)


def first_file(paths: Iterable[str]) -> File | None:
    """The first of `paths` that exists. A server that fails to say is an error."""
    for path in paths:
        if _exists(path):
            return File(_as_spelt_on_disk(path) if os.name == "nt" and is_local(path) else path)
    return None


def _as_spelt_on_disk(path: str) -> str:
    """Windows finds `a.img` as `a.IMG` too, which would then pass for a second scene."""
    name = Path(path).resolve().name
    return path[: -len(name)] + name if Path(path).name.lower() == name.lower() else path


def _exists(path: str) -> bool:
    if is_local(path):
        return Path(path).is_file()
    path, settings = remote.gdal_path(path), remote.settings()
    with reading(path, *archives.DAMAGE):
        try:
            if parts := archives.split(path):
                return _exists(parts[1]) and bool(_member(parts[0], File(parts[1]), parts[2]))
            return bool(servers.version(path, settings))
        except FileNotFoundError:
            return False
        except OnlyGdalReads as lacking:
            if lacking.args:
                _warn_once(
                    f"{lacking}. Until then GDAL alone reads the scene, without its product's metadata."
                )
            return False
        except PermissionError:
            # Buckets and signed URLs also refuse what is not there. A server that does not has the file.
            name, mark, query = path.partition("?")
            try:
                servers.version(f"{name}.absent{mark}{query}", settings)
            except PermissionError:
                return False
            except FileNotFoundError:
                pass
            raise


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("hsitools").warning(message)


def remote_sidecars(file: File) -> list[File]:
    """Those of a file on a server. Each is asked for with the file's own query."""
    path, mark, query = file.path.partition("?")
    names = [name + mark + query for name in sidecar_names(path)]
    with ThreadPoolExecutor(4) as threads:
        find = partial(_find, file.settings)
        return [found for found in threads.map(find, names) if found]


def _find(settings: dict[str, Any], path: str) -> File | None:
    with remote.environment(settings):
        return first_file([path])


def with_remote_files(path: str | Path) -> str | Path | list[File]:
    """A path as `identify` takes it: a local one as it is, a URL as its `File` and its sidecars'."""
    with suppress(OnlyGdalReads):
        while parts := archives.split(remote.gdal_path(str(path))):
            path = parts[1]
    if is_local(str(path)) or not (file := first_file([str(path)])):
        return path
    return [file, *remote_sidecars(file)]


def origin(files: Iterable[File], *details: object) -> dict:
    """A Scene's `files` and `identity`, from its files and anything else that decides how they are read."""
    files = list(files)
    states = [file.state for file in files]
    return {
        "files": tuple(dict.fromkeys(file.on_disk for file in files if file.on_disk)),
        "identity": fingerprint(states, details) if states and all(states) else None,
    }


def truncated(name: str, size: int, needed: int) -> HsiError:
    return HsiError(
        f"{name} holds {size:,} bytes, but its header needs {needed:,}. "
        "It is truncated or the header is wrong: copy it again."
    )

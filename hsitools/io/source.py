"""Where a scene comes from: its printable name, and whether it has changed since it was opened."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hsitools.errors import HsiError
from hsitools.fingerprint import file_state, fingerprint

_USER = re.compile(r"(?<=://)[^/?\s]*@")
_QUERY = re.compile(r"((?:://|/vsi)[^?\n]*)\?(?:[^\s'\"}]|'(?=[\w&%]))*")


def redact(text: object) -> str:
    """A path, URL or message, without the user names, passwords and query strings of its URLs."""
    return _QUERY.sub(r"\1", _USER.sub("", str(text)))


def is_local(path: str) -> bool:
    """Whether Python can open `path` by itself: it is no URL, and none of GDAL's virtual paths."""
    return "://" not in path and not path.startswith("/vsi")


def identify(files: Iterable[str | Path], *details: object) -> str:
    """A key for the present state of local files, and for anything else that decides how they are read."""
    return fingerprint([file_state(file) for file in files], details)


class Pinned:
    """A local file as it was when its scene was opened, so that no run mixes two versions of it."""

    def __init__(self, path: str | Path) -> None:
        self.path = str(Path(path).absolute())
        self.size, self.modified = self._state()

    def _state(self) -> tuple[int, int]:
        status = Path(self.path).stat()
        return status.st_size, status.st_mtime_ns

    def check(self) -> None:
        with reading(self.path):
            if self._state() != (self.size, self.modified):
                raise HsiError(f"{self.path} has changed since it was opened. Open it again.")

    def require(self, size: int) -> None:
        """Refuse a file that is shorter than its own description says."""
        if self.size < size:
            raise truncated(self.path, self.size, size)


def truncated(name: str, size: int, needed: int) -> HsiError:
    return HsiError(
        f"{name} holds {size:,} bytes, but its header needs {needed:,}. "
        "It is truncated or the header is wrong: copy it again."
    )


@contextmanager
def reading(name: str, *kinds: type[BaseException]) -> Iterator[None]:
    """Turn an OSError, or one of the `kinds` by which a library reports a damaged file, into HsiError."""
    try:
        yield
    except HsiError:
        raise
    except (OSError, *kinds) as error:
        # rasterio keeps GDAL's own words in the cause. The chain is dropped, since it may quote a signed URL.
        cause = error.__cause__ or error
        reason = redact(getattr(cause, "strerror", None) or cause).strip().partition("\n")[0].rstrip(".")
        raise HsiError(
            f"Cannot read {redact(name)}: {reason}. Check that it is there, whole and readable."
        ) from None

"""Paths as users type them."""

import os
from pathlib import Path
from typing import Any


def expanded(source: Any) -> Any:
    """`source` with the home folder for a leading `~/`. A URL, an array or `~a.tif` stays as it is."""
    if isinstance(source, list | tuple):
        return [expanded(one) for one in source]
    if isinstance(source, str | os.PathLike) and os.fspath(source).startswith(("~/", f"~{os.sep}")):
        return str(Path(source).expanduser())
    return source


def local_path(path: str | os.PathLike[str]) -> Path:
    return Path(expanded(path))

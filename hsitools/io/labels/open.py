"""Which reader a source of labels is for."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import PurePath
from typing import Any

from hsitools.errors import HsiError
from hsitools.io.files.vector_files import is_vector, vector_files
from hsitools.io.labels.pixels import KnownLabels, LabelSource


def sources_in(source: Any) -> list[Any]:
    """The members of a list or tuple, or else the one source."""
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise HsiError("The list of labels is empty. Give at least one file, array or GeoDataFrame.")
    return sources


def open_labels(source: Any, field: str | None = None, min_cover: float | None = None) -> LabelSource:
    """Labels from a path, a GeoDataFrame, a DataArray or a NumPy array, or from a list of these.

    `field` names the class field of features. `min_cover` is the `CoverRule`'s.
    """
    from hsitools.io.labels.combined import CombinedLabels

    opened = [open_one(member, field, min_cover) for member in sources_in(source)]
    return opened[0] if len(opened) == 1 else CombinedLabels(opened)


def open_one(source: Any, field: str | None, min_cover: float | None = None) -> LabelSource:
    if isinstance(source, KnownLabels):
        return source
    if is_vector(source):
        from hsitools.io.labels.vector import VectorLabels

        return VectorLabels(source, field, min_cover)
    from hsitools.io.labels.raster import RasterLabels

    return RasterLabels(source, field, any_codes=False, min_cover=min_cover)


def without_folders(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """The texts with each of these paths cut to its last part, for a model file, which is passed on."""
    for name in sorted(names, key=len, reverse=True):
        texts = [text.replace(name, PurePath(name).name) for text in texts]
    return list(texts)


def label_files(source: Any, field: str | None = None) -> tuple[str, ...]:
    """The local files that `open_labels` would read, found without parsing any feature."""
    paths = [member for member in sources_in(source) if isinstance(member, str | PathLike)]
    files = (vector_files(path) if is_vector(path) else open_one(path, field).files for path in paths)
    return tuple(dict.fromkeys(file for own in files for file in own))

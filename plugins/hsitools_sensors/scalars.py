"""Single values in HDF5, which writers store as scalars or as arrays of one, as text or as bytes."""

from typing import Any

import numpy as np


def text(value: Any) -> str:
    item = np.ravel(value)[0]
    return item.decode(errors="replace") if isinstance(item, bytes) else str(item)


def number(value: Any) -> float:
    item = np.ravel(value)[0]
    return float(text(item) if isinstance(item, bytes) else item)


def is_named(variable: str | None, dataset: Any) -> bool:
    """Whether `--variable` is absent, or is the name or the path of `dataset`."""
    return not variable or variable.strip("/") in (dataset.name.strip("/"), dataset.name.rpartition("/")[2])

"""A supervised method in plain NumPy, and a reader of `.npz` cubes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hsitools import Method, hookimpl, option

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True)
class Options:
    shrinkage: float = option(1e-3, "How far to pull the covariance towards a sphere.", above=0, at_most=1)


@hookimpl
def hsitools_methods() -> list[Method]:
    return [Method("lda", "Linear discriminant analysis.", "classify", "hsitools_example.lda:fit", Options)]


@hookimpl
def hsitools_open(path: str) -> DataArray | None:
    if not path.endswith(".cube.npz"):
        return None
    from hsitools_example.reader import read_cube

    return read_cube(path)

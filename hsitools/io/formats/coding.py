"""What the NetCDF attributes of an array say about its stored values: their sign, and which are missing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsitools.grid import Window
from hsitools.io.formats.raw import native
from hsitools.io.metadata import calibration, per_band, stored_nodata
from hsitools.io.scene import Scene


@dataclass(frozen=True)
class Coding:
    """The type of the values, and each one that means "missing"."""

    dtype: np.dtype
    fills: tuple[float, ...]

    @classmethod
    def of(cls, array: Any) -> Coding:
        """From an array with `attrs`, which nothing has masked yet."""
        dtype = native(array.dtype)
        if dtype.kind not in "iuf":
            return cls(dtype, ())
        keys = ("_FillValue", "missing_value", "nodata")
        stated = [value for key in keys for value in np.ravel(array.attrs.get(key)) if value is not None]
        fills = [float(value) for value in stated]
        # NetCDF-3 has signed integers only.
        if dtype.kind == "i" and str(array.attrs.get("_Unsigned")).lower() == "true":
            dtype = np.dtype(f"u{dtype.itemsize}")
            fills = [fill % 256**dtype.itemsize for fill in fills]
        possible = [stored for fill in fills if (stored := stored_nodata(fill, dtype)) is not None]
        # xarray gives every array of floats the fill value NaN, which is missing in any case.
        numbers = [fill for fill in possible if not np.isnan(fill)]
        return cls(dtype, tuple(dict.fromkeys(numbers or possible[:1])))

    @property
    def nodata(self) -> float | None:
        return self.fills[0] if self.fills else None


@dataclass(frozen=True)
class Decoded:
    """Gives values in their true type, with one nodata value for all the fills."""

    read: Callable[[Window], np.ndarray]
    coding: Coding

    def __call__(self, window: Window) -> np.ndarray:
        values, fills = self.read(window).view(self.coding.dtype), self.coding.fills
        if len(fills) < 2:
            return values
        return np.where(np.isin(values, fills[1:]), values.dtype.type(fills[0]), values)


def with_attributes(scene: Scene, array: Any) -> Scene:
    """The scene of an HDF5 or Zarr array with unnamed dimensions, with its fill value and its scale."""

    def stated(key: str, default: float) -> np.ndarray | None:
        values = np.ravel(array.attrs.get(key, default))
        return per_band(values.repeat(scene.bands if values.size == 1 else 1), scene.bands, key, scene.name)

    coding = Coding.of(array)
    scaling = calibration(stated("scale_factor", 1), stated("add_offset", 0), scene.bands)
    return replace(
        scene, read=Decoded(scene.read, coding), dtype=coding.dtype, nodata=coding.nodata, **scaling
    )

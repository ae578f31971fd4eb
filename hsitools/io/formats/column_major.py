"""Plain arrays whose bands are stored column by column, as MATLAB and Fortran store (y, x, band)."""

from dataclasses import dataclass, replace

import numpy as np

from hsitools.grid import Window
from hsitools.io.formats.raw import RawArray, native

CACHED_BYTES = 2 << 20


@dataclass(frozen=True)
class ColumnMajor:
    """Reads an array of order "bxy" a few bands at a time, to transpose them while they are in the cache."""

    array: RawArray

    def __call__(self, window: Window) -> np.ndarray:
        array, size = self.array, self.array.dtype.itemsize
        bands, width, height = array.shape
        values = np.empty((bands, *window.shape), native(array.dtype))
        mirrored = Window(window.left, window.top, window.right, window.bottom)
        step = max(1, CACHED_BYTES // (window.size * size))
        for first in range(0, bands, step):
            group = values[first : first + step]
            offset = array.offset + first * (width * height * size + array.gap)
            group[:] = replace(array, offset=offset, shape=(len(group), width, height), order="byx")(
                mirrored
            ).T
        return values.transpose(1, 2, 0)

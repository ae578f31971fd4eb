"""Inflates the chunks of gzip-compressed HDF5, as most sensor products are, outside the HDF5 library.

h5py holds one lock for the whole process while HDF5 inflates, so it uses one core however many threads
read. imagecodecs also inflates with libdeflate, which is 1.6 to 4.5 times as fast as zlib.
"""

from math import prod

import h5py
import imagecodecs
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_SHUFFLE

from hsitools.io.formats.chunked import Chunks

SMALLEST_CHUNK = 8 << 10
"""Bytes below which a chunk costs more in Python than it saves."""


def can_inflate(dataset: h5py.Dataset) -> bool:
    """Whether the chunks are NumPy's own values, shuffled or not, and then compressed with gzip."""
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(index)[0] for index in range(properties.get_nfilters())]
    return (
        filters in ([FILTER_DEFLATE], [FILTER_SHUFFLE, FILTER_DEFLATE])
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
        and prod(dataset.chunks) * dataset.dtype.itemsize >= SMALLEST_CHUNK
    )


class Inflated(Chunks):
    """A dataset that passes `can_inflate`."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        super().__init__(dataset)
        self.dataset, self.shuffled = dataset, dataset.shuffle

    def chunk(self, corner: tuple[int, ...]) -> np.ndarray:
        """HDF5 knows what a chunk that is absent or skips a filter stands for, and reports a damaged one."""
        if (plain := self._inflate(corner)) is None:
            return self.dataset[tuple(map(slice, corner, np.add(corner, self.chunks)))]
        if self.shuffled:
            plain = np.stack(list(plain.reshape(self.dtype.itemsize, -1)), axis=1)
        return plain.view(self.dtype).reshape(self.chunks)

    def _inflate(self, corner: tuple[int, ...]) -> np.ndarray | None:
        plain = np.empty(prod(self.chunks) * self.dtype.itemsize, np.uint8)
        try:
            skipped, packed = self.dataset.id.read_direct_chunk(corner)
            whole = not skipped and len(imagecodecs.deflate_decode(packed, out=plain.data)) == plain.size
        except (OSError, RuntimeError):
            return None
        return plain if whole else None

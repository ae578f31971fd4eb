"""Reads the chunk files of a local Zarr array, without zarr-python's copies and its one event loop."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr

from hsitools.io.formats.chunked import Chunks

COMPRESSORS = ("zstd", "blosc", "gzip", "zlib", "lz4")


class ChunkFiles(Chunks):
    """An array in C order, with no filter or shard, and with one `codec` or none."""

    def __init__(self, array: Any, store: str, dtype: np.dtype, codec: str | None) -> None:
        super().__init__(array)
        self.dtype, self.codec, self.store, self.key = dtype, codec, store, array.path
        self.metadata = array.metadata

    @classmethod
    def of(cls, array: Any, store: str) -> ChunkFiles | None:
        """None for an array that is left to zarr-python."""
        stated, dtype = array.metadata.to_dict(), array.dtype
        if stated["zarr_format"] == 2:
            plain = stated["order"] == "C" and not stated["filters"]
            names = [codec.codec_id for codec in array.compressors]
        else:
            first, *names = (codec["name"] for codec in stated["codecs"])
            plain = first == "bytes"
            big = stated["codecs"][0].get("configuration", {}).get("endian") == "big"
            dtype = dtype.newbyteorder(">" if big else "<")
        if not plain or len(names) > 1 or not set(names) <= set(COMPRESSORS):
            return None
        return cls(array, store, dtype, next(iter(names), None))

    def chunk(self, corner: tuple[int, ...]) -> np.ndarray:
        """Zarr knows what a chunk that is absent stands for."""
        place = tuple(start // side for start, side in zip(corner, self.chunks, strict=True))
        file = Path(self.store, self.key, self.metadata.encode_chunk_key(place))
        try:
            stream = file.open("rb")
        except FileNotFoundError:
            array = zarr.open_array(self.store, path=self.key, mode="r")
            return np.asarray(array[tuple(map(slice, corner, np.add(corner, self.chunks).tolist()))])
        with stream:
            packed = np.asarray(np.memmap(stream, np.uint8, "c"))
        plain = numcodecs.get_codec({"id": self.codec}).decode(packed) if self.codec else packed
        return np.frombuffer(plain, self.dtype).reshape(self.chunks)

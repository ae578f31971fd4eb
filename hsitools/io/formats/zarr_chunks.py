"""The chunks of a Zarr array. Plain local ones are read without zarr-python's copies and one event loop."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from zarr.storage import StorePath, WrapperStore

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
        if self.codec == "blosc":
            _require_whole(packed, str(file))
        plain = numcodecs.get_codec({"id": self.codec}).decode(packed) if self.codec else packed
        return np.frombuffer(plain, self.dtype).reshape(self.chunks)


def open_array(store: str, key: str) -> Any:
    """zarr-python's array, which here refuses a Blosc chunk that was cut short."""
    array: Any = zarr.open_array(store, path=key, mode="r")
    # A shard ends in its index, which shows a cut by itself.
    if array.shards or not any("blosc" in type(codec).__name__.lower() for codec in array.compressors[-1:]):
        return array
    return zarr.Array(zarr.AsyncArray(array.metadata, StorePath(_BloscChunks(array.store), array.path)))


class _BloscChunks(WrapperStore):
    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        if (packed := await super().get(key, prototype, byte_range)) is not None:
            _require_whole(packed.as_numpy_array(), key)
        return packed


def _require_whole(packed: np.ndarray, name: str) -> None:
    """Blosc trusts the length in its header, and would take whatever lies beyond the end for pixels."""
    if len(packed) < max(16, int.from_bytes(packed[12:16].tobytes(), "little")):
        raise OSError(f"the chunk {name} is cut short")

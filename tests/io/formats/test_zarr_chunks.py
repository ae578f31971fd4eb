import pickle
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from zarr.codecs import BloscCodec, BytesCodec, GzipCodec, TransposeCodec

from hsitools.errors import HsiError
from hsitools.grid import Window
from hsitools.io.formats.zarr_chunks import ChunkFiles
from hsitools.io.scenes.open import open_scene

VALUES = np.random.default_rng(0).integers(1, 9000, (5, 22, 22), np.int16)
DIRECT = [
    {},
    {"compressors": None},
    {"compressors": BloscCodec()},
    {"compressors": GzipCodec(), "chunk_key_encoding": {"name": "v2", "separator": "."}},
    {"serializer": BytesCodec(endian="big")},
    {"zarr_format": 2},
    {"zarr_format": 2, "compressors": None, "dtype": ">i2"},
    {
        "zarr_format": 2,
        "compressors": numcodecs.Zlib(),
        "chunk_key_encoding": {"name": "v2", "separator": "/"},
    },
    {"zarr_format": 2, "compressors": numcodecs.LZ4()},
]
OTHERS = [
    {"shards": (5, 16, 16)},
    {"filters": [TransposeCodec(order=(2, 1, 0))]},
    {"filters": [TransposeCodec(order=(2, 1, 0))], "compressors": BloscCodec()},
    {"shards": (5, 16, 16), "compressors": BloscCodec()},
    {"zarr_format": 2, "order": "F"},
    {"zarr_format": 2, "order": "F", "compressors": numcodecs.Blosc()},
    {"zarr_format": 2, "filters": [numcodecs.Delta("i2")]},
]


def write(**options):
    array = zarr.create_array(
        "a.zarr", shape=VALUES.shape, **{"chunks": (5, 8, 8), "dtype": "i2", "fill_value": 7} | options
    )
    array[:, :16] = VALUES[:, :16]
    return array


@pytest.mark.parametrize("options", DIRECT + OTHERS)
def test_windows_are_zarr_s_with_chunks_absent_too(options):
    array = write(**options)
    assert (ChunkFiles.of(array, "a.zarr") is not None) == (options in DIRECT)
    read = pickle.loads(pickle.dumps(open_scene("a.zarr").read))
    for window in (Window(0, 0, 22, 22), Window(8, 8, 16, 16), Window(3, 5, 11, 13), Window(16, 0, 22, 8)):
        assert np.array_equal(read(window), array[...].transpose(1, 2, 0)[window.slices])


@pytest.mark.parametrize("size", [0, 100, -20])
@pytest.mark.parametrize("options", DIRECT + OTHERS)
def test_a_chunk_that_was_cut_short_is_an_error(options, size):
    write(**options)
    chunk = min(file for file in Path("a.zarr").rglob("*0") if file.is_file())
    chunk.write_bytes(chunk.read_bytes()[:size])
    with pytest.raises(HsiError, match=r"a\.zarr"):
        open_scene("a.zarr").read(Window(0, 0, 4, 4))

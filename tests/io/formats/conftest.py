import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine

from hsitools.grid import Window

TRANSFORM = Affine(30, 0, 500000, 0, -30, 4100000)


@pytest.fixture
def values():
    """(y, x, band), with three different sizes and no two pixels alike."""
    return np.random.default_rng(0).integers(1, 9000, (37, 45, 12)).astype("int16")


@pytest.fixture(scope="session")
def write_tiff():
    def write(path, values, **profile):
        height, width, count = values.shape
        profile = {"driver": "GTiff", "crs": "EPSG:32633", "transform": TRANSFORM} | profile
        with rasterio.open(
            path, "w", height=height, width=width, count=count, dtype=values.dtype, **profile
        ) as out:
            out.write(values.transpose(2, 0, 1))
        return path

    return write


@pytest.fixture(scope="session")
def write_envi():
    def write(path, values, interleave="bil", endian="<", offset=0, zipped=False, extra="", header=None):
        axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
        data = bytes(offset) + values.transpose(axes).astype(values.dtype.newbyteorder(endian)).tobytes()
        Path(path).write_bytes(gzip.compress(data) if zipped else data)
        code = {"uint8": 1, "int16": 2, "float32": 4, "float64": 5, "uint16": 12}[values.dtype.name]
        Path(header or Path(path).with_suffix(".hdr")).write_bytes(
            f"ENVI\nlines = {values.shape[0]}\nsamples = {values.shape[1]}\nbands = {values.shape[2]}\n"
            f"data type = {code}\ninterleave = {interleave}\nbyte order = {int(endian == '>')}\n"
            f"header offset = {offset}\nfile compression = {int(zipped)}\n{extra}\n".encode("latin-1")
        )
        return path

    return write


@pytest.fixture(scope="session")
def assert_reads():
    """After pickling, the scene and seeded windows of it read as `values`, pixel- or band-major."""

    def check(scene, values):
        scene, random = pickle.loads(pickle.dumps(scene)), np.random.default_rng(1)
        assert (*scene.grid.shape, scene.bands) == values.shape
        windows = [scene.grid.whole]
        for _ in range(8):
            (top, bottom), (left, right) = (
                sorted(random.choice(n + 1, 2, replace=False).tolist()) for n in values.shape[:2]
            )
            windows.append(Window(top, left, bottom, right))
        for window in windows:
            read = scene.read(window)
            assert read.dtype == scene.dtype and read.dtype.isnative
            assert read.flags.c_contiguous or read.transpose(2, 0, 1).flags.c_contiguous
            np.testing.assert_array_equal(read, values[window.slices])

    return check

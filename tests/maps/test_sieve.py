from pathlib import Path

import numpy as np
import pytest
import rasterio.features
from scipy import ndimage

from hsitools.grid import Grid
from hsitools.maps import sieve as sieve_module
from hsitools.maps.sieve import sieve_tiles


def sieve(values, size, rows):
    grid = Grid(*values.shape)
    strips = ((window, values[window.slices]) for window in grid.tiles((rows, grid.width)))
    return np.vstack([strip for _, strip in sieve_tiles(strips, grid, size, Path())])


def patch_sizes(values):
    sizes = np.zeros(values.shape, int)
    for value in np.unique(values[values > 0]):
        patches, _ = ndimage.label(values == value)
        sizes += np.bincount(patches.ravel())[patches] * (patches > 0)
    return sizes


@pytest.mark.parametrize("seed", range(40))
def test_the_sieve_extends_gdals_and_ignores_strips(patchy, seed, monkeypatch):
    random = np.random.default_rng(seed)
    shape, size = tuple(random.integers(8, 50, 2)), int(random.integers(2, 40))
    values = patchy(shape, random.integers(2, 9), seed, specks=random.random())
    result = sieve(values, size, rows=shape[0])

    monkeypatch.setattr(sieve_module, "CONTACT_BYTES", 800)
    for rows in (1, 7):
        assert (sieve(values, size, rows) == result).all()
    gdal = rasterio.features.sieve(values, size, mask=values > 0)
    settled = (gdal != values) | (patch_sizes(values) >= size) | (values == 0)
    assert (result == gdal)[settled].all()
    # A patch stays small only if it is a whole island in the nodata.
    sizes = patch_sizes(result)
    assert ((sizes >= size) | (sizes == patch_sizes((values > 0) * 1))).all()
    assert ((result == 0) == (values == 0)).all()


def test_a_thin_object_across_many_strips_survives():
    values = np.ones((12, 5), np.uint16)
    values[1:11, 2] = 300
    assert (sieve(values, 10, rows=2) == values).all()
    assert (sieve(values, 11, rows=2) == 1).all()


@pytest.mark.parametrize("values", [[[0, 0]], [[3]], [[1, 0, 2]]])
def test_with_nothing_to_join_nothing_changes(values):
    assert sieve(np.array(values, np.uint8), 10**12, rows=1).tolist() == values

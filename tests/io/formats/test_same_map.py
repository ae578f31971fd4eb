from pathlib import Path

import h5py
import numpy as np
import rasterio

import hsitools


def test_every_layout_gives_the_same_map(write_tiff, write_envi):
    random = np.random.default_rng(0)
    classes = random.integers(0, 4, (70, 50))
    values = (random.integers(500, 5000, (4, 12))[classes] + random.normal(0, 400, (70, 50, 12))).astype(
        "int16"
    )
    paths = [
        write_tiff("tiles.tif", values, tiled=True, blockxsize=16, blockysize=16),
        write_tiff("strips.tif", values, interleave="band"),
        write_tiff("deflate.tif", values, compress="deflate"),
        *(write_envi(f"{order}.img", values, order) for order in ("bsq", "bil", "bip")),
        write_envi("big.img", values, endian=">", zipped=True),
    ]
    hsitools.open_cube("tiles.tif").to_netcdf("x.nc", engine="h5netcdf")
    hsitools.open_cube("tiles.tif").to_zarr("x.zarr", consolidated=False)
    with h5py.File("x.mat", "w", userblock_size=512) as root:
        root["cube"] = values.T
    with Path("x.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3")
    maps = []
    for path in [*paths, "x.nc", "x.zarr", "x.mat"]:
        hsitools.run("kmeans", path, output=f"map-{path}.tif", clusters=4)
        with rasterio.open(f"map-{path}.tif") as dataset:
            maps.append(dataset.read(1))
    assert np.unique(maps[0]).tolist() == [1, 2, 3, 4]
    assert all(np.array_equal(other, maps[0]) for other in maps)

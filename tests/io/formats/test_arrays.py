import gc
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio.shutil
import xarray as xr
import zarr
from scipy.io import savemat

import hsitools
from hsitools import HsiError
from hsitools.io.formats import chunked, raw
from hsitools.io.formats.open import open_band
from hsitools.io.scenes.open import open_scene

NANOMETRES = np.linspace(400, 950, 12)
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def save_mat73(path, arrays, **options):
    with h5py.File(path, "w", userblock_size=512) as root:
        for name, array in arrays.items():
            root.create_dataset(name, data=np.atleast_2d(array).T, **options)
    with Path(path).open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


SAVERS = [
    savemat,
    lambda path, arrays: savemat(path, arrays, do_compression=True),
    save_mat73,
    lambda path, arrays: save_mat73(path, arrays, compression="gzip"),
]


@pytest.mark.parametrize("save", SAVERS)
def test_matlab(values, assert_reads, save):
    save(
        "x.mat", {"scene": values, "truth": values[..., 0], "wavelengths": NANOMETRES, "rgb": values[..., :3]}
    )
    assert_reads(open_scene("x.mat"), values)
    assert_reads(open_band("x.mat"), values[..., :1])
    np.testing.assert_allclose(open_scene("x.mat").wavelengths, NANOMETRES)


@pytest.mark.parametrize("cached", [1, 17_000])
def test_columns_are_read_in_groups_of_bands(values, assert_reads, monkeypatch, cached):
    monkeypatch.setattr(raw, "LARGE", cached)
    save_mat73("x.mat", {"scene": values})
    assert_reads(open_scene("x.mat"), values)
    array = xr.Dataset({"a": (("band", "x", "y"), values.T)}, {"wavelength": ("band", NANOMETRES)})
    array.to_netcdf("x.nc", engine="scipy", unlimited_dims=["band"])
    assert_reads(open_scene("x.nc"), values)


@pytest.mark.parametrize("save", SAVERS[::2])
def test_matlab_with_several_cubes(values, assert_reads, save):
    save("x.mat", {"a": values, "b": values.transpose(2, 0, 1) + 1, "wl": NANOMETRES})
    with pytest.raises(HsiError, match=r"a \(37 × 45 × 12\), b \(12 × 37 × 45\).*--variable"):
        open_scene("x.mat")
    with pytest.raises(HsiError, match="no one array called 'c'"):
        open_scene("x.mat", variable="c")
    assert_reads(open_scene("x.mat", variable="b"), values + 1)
    assert_reads(open_scene("x.mat", variable="a:x,y,band"), values.transpose(1, 0, 2))
    assert open_scene("x.mat", variable="a").identity != open_scene("x.mat", variable="b").identity


@pytest.mark.parametrize("save", SAVERS)
def test_truncated_matlab(values, save):
    save("x.mat", {"a": values})
    os.truncate("x.mat", 20_000)
    with pytest.raises(HsiError, match="Cannot read"):
        open_scene("x.mat")


@pytest.mark.parametrize("memory", ["C", "F"])
@pytest.mark.parametrize("axes", ["y,x,band", "band,y,x", "y,band,x", "x,y,band", "band,x,y", "x,band,y"])
def test_npy_axes_are_asked_for(values, assert_reads, axes, memory):
    stored = values.transpose([["y", "x", "band"].index(axis) for axis in axes.split(",")])
    np.save("x.npy", stored.astype(">f4").copy(order=memory))
    with pytest.raises(HsiError, match="which axis"):
        open_scene("x.npy")
    assert_reads(open_scene("x.npy", variable=axes), values)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_square_image_settles_the_axes(values, assert_reads, axes):
    np.save("x.npy", values[:, :37].transpose(axes))
    assert_reads(open_scene("x.npy"), values[:, :37])


def test_npy_that_is_no_cube(values, assert_reads):
    np.save("x.npy", np.asfortranarray(values[..., 0] > 4000))
    assert_reads(open_band("x.npy"), values[..., :1] > 4000)
    with pytest.raises(HsiError, match="no cube"):
        open_scene("x.npy")
    np.save("x.npy", np.array([{}]))
    with pytest.raises(HsiError, match="not real numbers"):
        open_scene("x.npy")
    np.save("x.npy", values[:, :37])
    os.truncate("x.npy", 9000)
    with pytest.raises(HsiError, match="truncated"):
        open_scene("x.npy")


def test_bare_hdf5_and_zarr(values, assert_reads):
    with h5py.File("x.h5", "w") as root:
        root["group/cube"], root["group/wavelength"] = values.transpose(0, 2, 1), NANOMETRES
    assert_reads(open_scene("x.h5"), values)
    zarr.save_array("x.zarr", values)
    with pytest.raises(HsiError, match="which axis"):
        open_scene("x.zarr")
    assert_reads(open_scene("x.zarr", variable="y,x,band"), values)


@pytest.fixture
def cube(values, write_tiff):
    with rasterio.open(write_tiff("source.tif", values, nodata=-1), "r+") as dataset:
        dataset.scales = [1e-4] * 12
        for band, value in enumerate(NANOMETRES, 1):
            dataset.update_tags(band, wavelength=value)
    return hsitools.open_cube("source.tif", raw=True).rename("reflectance")


def zipped(*chunks):
    return {"engine": "h5netcdf", "encoding": {"reflectance": {"zlib": True, "chunksizes": chunks}}}


WRITERS = {
    "plain.nc": lambda cube, path: cube.to_netcdf(path, engine="h5netcdf"),
    "zipped.nc": lambda cube, path: cube.to_netcdf(path, **zipped(5, 16, 16)),
    "whole-bands.nc": lambda cube, path: cube.to_netcdf(path, **zipped(1, 37, 45)),
    "classic.nc": lambda cube, path: cube.to_netcdf(path, engine="scipy"),
    "records.nc": lambda cube, path: cube.to_netcdf(path, engine="scipy", unlimited_dims=["band"]),
    "group.nc": lambda cube, path: cube.transpose("y", "x", "band").to_netcdf(
        path, engine="h5netcdf", group="a/b"
    ),
    "south-first.nc": lambda cube, path: cube[:, ::-1].to_netcdf(path, engine="h5netcdf"),
    "time.nc": lambda cube, path: cube.expand_dims("time").to_netcdf(path, engine="h5netcdf"),
    "gdal3.nc": lambda cube, path: rasterio.shutil.copy("source.tif", path, driver="netCDF"),
    "gdal4.nc": lambda cube, path: rasterio.shutil.copy("source.tif", path, driver="netCDF", format="NC4"),
    "gdal-zipped.nc": lambda cube, path: rasterio.shutil.copy(
        "source.tif", path, driver="netCDF", format="NC4", compress="deflate"
    ),
    "two.zarr": lambda cube, path: cube.chunk(y=10).to_zarr(path, zarr_format=2),
    "three.zarr": lambda cube, path: cube.transpose("y", "band", "x").to_zarr(path, zarr_format=3),
}


@pytest.mark.parametrize("path", WRITERS)
def test_netcdf_and_zarr_give_the_scene_that_was_saved(values, cube, assert_reads, path, monkeypatch):
    monkeypatch.setattr(chunked, "LARGEST_BLOCK", 20_000)
    WRITERS[path](cube, path)
    scene = open_scene(path)
    assert_reads(scene, values)
    assert scene.grid == open_scene(cube).grid
    assert (scene.nodata, scene.scale[0], scene.name) == (-1, 1e-4, path)
    np.testing.assert_allclose(scene.wavelengths, NANOMETRES)
    assert scene.identity == open_scene(path).identity is not None


@pytest.mark.parametrize("down", [1, -1])
def test_a_saved_mask_and_band_choice_are_kept(values, cube, write_tiff, down):
    write_tiff("mask.tif", (values[..., :1] > 4000).astype("uint8"))
    hsitools.open_cube("source.tif", mask="mask.tif", bands="2-4", raw=True)[:, ::down].to_netcdf(
        "x.nc", engine="h5netcdf"
    )
    scene = open_scene("x.nc")
    np.testing.assert_array_equal(scene.read_mask(scene.grid.whole), values[..., 0] > 4000)
    assert np.flatnonzero(scene.selected).tolist() == [1, 2, 3]


def test_dimensions_with_no_telling_names(values, assert_reads):
    xr.DataArray(values, name="a").to_netcdf("x.nc", engine="h5netcdf")
    with pytest.raises(HsiError, match="which axis"):
        open_scene("x.nc")
    assert_reads(open_scene("x.nc", variable="y,x,band"), values)


def test_a_changed_or_damaged_zarr_chunk(cube):
    cube.to_zarr("x.zarr", zarr_format=2)
    before = open_scene("x.zarr")
    Path("x.zarr/reflectance/0.0.0").write_bytes(b"damaged")
    scene = open_scene("x.zarr")
    assert scene.identity != before.identity
    with pytest.raises(HsiError, match="Cannot read"):
        scene.read(scene.grid.whole)


@pytest.mark.parametrize("path", ["plain.nc", "classic.nc"])
def test_truncated_netcdf(cube, path, recwarn):
    WRITERS[path](cube, path)
    os.truncate(path, 30_000)
    with pytest.raises(HsiError, match=path):
        open_scene(path)
    gc.collect()
    assert not [warning for warning in recwarn if "Cannot close" in str(warning.message)]


def test_a_matlab_cube_whose_height_is_a_power_of_two():
    values = np.random.default_rng(0).integers(1, 9999, (256, 9, 5), np.int16)
    save_mat73("x.mat", {"scene": values})
    assert np.array_equal(hsitools.open_cube("x.mat", raw=True).transpose("y", "x", ...), values)

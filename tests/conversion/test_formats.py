"""What is written comes back, through hsitools and through the programs that others use."""

import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import spectral
import tifffile
import xarray as xr
from affine import Affine
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rio_cogeo.cogeo import cog_validate

import hsitools
from hsitools import HsiError
from hsitools.grid import ControlPoint
from hsitools.io.rasters import cog

OUTPUTS = ["out.tif", "out.hdr", "out.zarr"]
FOR_GDAL = {"out.tif": "out.tif", "out.hdr": "out.img", "out.zarr": "out.zarr"}
UTM = CRS.from_epsg(32633)
CORNER = Affine.translation(500_000.123456789, 5_800_000.5)
BANDS = {
    "wavelengths": np.array([418.240001, 905.5, 899.25, 2445.53]),
    "fwhm": np.array([6.99561, 8.0, 9.5, 7.1581]),
    "flagged": np.array([False, True, False, False]),
}


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(
    ("scale", "offset"),
    [([1e-4] * 4, [0] * 4), ([2.75e-5] * 4, [-0.2] * 4), ([1 / 3, 2, 0.5, 1], [0, 1, 2, 3])],
)
def test_bands_scale_and_nodata_come_back(scene_of, counts, converted, output, scale, offset):
    values = counts(9, 7, 4)
    values[2, 3] = -9999
    fields = BANDS | {"scale": np.array(scale, float), "offset": np.array(offset, float), "nodata": -9999}
    source = scene_of(values, **fields)
    scene, stored = converted(source, output)
    np.testing.assert_array_equal(stored, values, strict=True)
    for name, stated in fields.items():
        np.testing.assert_array_equal(getattr(scene, name), stated, name)
    assert scene.grid == source.grid
    with rasterio.open(FOR_GDAL[output]) as raster:
        np.testing.assert_array_equal(raster.read(), values.transpose(2, 0, 1))
        assert (raster.nodata, raster.transform, raster.crs) == (-9999, source.grid.transform, UTM)
        if output != "out.zarr" or len(set(scale)) == 1:
            np.testing.assert_allclose([raster.scales, raster.offsets], [scale, offset])
        if output != "out.zarr":
            assert float(raster.tags(4)["wavelength"]) == 2445.53


@pytest.mark.parametrize("output", OUTPUTS)
def test_every_type_comes_back_with_its_nodata(scene_of, counts, converted, output):
    lowest = float(np.finfo(np.float32).min)
    kinds = {"u1": None, "i1": -128, "u2": 0, "i4": None, "u4": 2**32 - 1, "i8": -9999, "u8": None}
    for kind, nodata in (kinds | {"f2": None, "f4": lowest, "f8": np.nan}).items():
        values = counts(5, 6, 4, dtype=kind)
        scene, stored = converted(scene_of(values, nodata=nodata), output)
        np.testing.assert_array_equal(stored, values)
        np.testing.assert_equal(scene.nodata, nodata)
        assert scene.dtype == {"f2": "f4", "i1": "i2" if output == "out.hdr" else "i1"}.get(kind, kind)
        assert (scene.wavelengths, scene.scale, scene.read_mask) == (None, None, None)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        *(("out.tif", {"compress": codec}) for codec in ("none", "deflate", "zstd")),
        *(("out.zarr", {"compress": codec}) for codec in ("none", "deflate", "zstd")),
        pytest.param(
            "out.zarr",
            {"compress": "lz4"},
            marks=pytest.mark.skipif(os.name == "nt", reason="rasterio's GDAL has no Blosc there"),
        ),
        *(("out.hdr", {"interleave": order}) for order in ("bip", "bil", "bsq")),
    ],
)
def test_any_size_layout_and_blocks_give_the_same_values(scene_of, output, options, monkeypatch):
    monkeypatch.setattr("hsitools.io.rasters.pixels.LARGEST_TILE", 20_000)
    monkeypatch.setattr("hsitools.io.rasters.envi.LARGEST_TILE", 20_000)
    monkeypatch.setattr("hsitools.io.rasters.envi.STRIP", 9_000)
    monkeypatch.setattr("hsitools.io.rasters.write_behind.SMALL", 30_000)
    monkeypatch.setattr("hsitools.io.rasters.write_behind.STEP", 20_000)
    random = np.random.default_rng(1)
    cases = [((1, 1), "i2", (1, 1)), ((131, 97), "f4", (48, 16)), ((65, 200), "u2", (3, 200))]
    for at, (shape, kind, blocks) in enumerate(
        [*cases, ((90, 70), "f8", (90, 1)), ((1, 150), "u1", (1, 150))]
    ):
        planes = random.uniform(0, 250 if kind == "u1" else 30_000, (5, *shape)).astype(kind)
        values = planes.transpose(1, 2, 0).copy("K" if at % 2 else "C")
        hsitools.convert(
            scene_of(values, blocks=blocks, compressed=at < 3), output, overwrite=True, **options
        )
        with rasterio.open(FOR_GDAL[output]) as raster:
            np.testing.assert_array_equal(raster.read(), planes, strict=True)


@pytest.mark.parametrize("big", [False, True])
def test_a_tif_is_a_valid_cog_whose_overviews_hold_real_spectra(scene_of, counts, monkeypatch, big, caplog):
    if big:
        monkeypatch.setattr(cog, "LARGEST_CLASSIC", 0)
    values = counts(601, 531, 3, dtype="uint8")
    hsitools.convert(scene_of(values, nodata=255), "out.tif")
    assert cog_validate("out.tif", strict=True, quiet=True) == (True, [], [])
    with rasterio.open("out.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (raster.compression.name, raster.overviews(1)) == ("deflate", [2, 4])
    for level, step in enumerate([2, 4]):
        with rasterio.open("out.tif", overview_level=level) as raster:
            np.testing.assert_array_equal(raster.read(), values[::step, ::step].transpose(2, 0, 1))
            assert raster.nodata == 255
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.is_bigtiff == big
        np.testing.assert_array_equal(tiff.pages[0].asarray(), values)
    assert [file.name for file in Path().iterdir()] == ["out.tif"]
    assert not caplog.messages


@pytest.mark.parametrize("interleave", ["bip", "bil", "bsq"])
def test_spectral_python_reads_envi(scene_of, counts, interleave):
    values = counts(9, 7, 4)
    scaling = {"scale": np.full(4, 1e-4), "offset": np.zeros(4)}
    hsitools.convert(scene_of(values, **BANDS, **scaling), "out.hdr", interleave=interleave)
    image = spectral.open_image("out.hdr")
    np.testing.assert_allclose(np.asarray(image.load()), values / 1e4, rtol=1e-6)
    assert (image.bands.centers, image.bands.bandwidths) == (list(BANDS["wavelengths"]), list(BANDS["fwhm"]))
    assert (image.metadata["bbl"], image.metadata["interleave"]) == ([1, 0, 1, 1], interleave)


@pytest.mark.parametrize("output", ["out.tif", "out.hdr"])
def test_gdal_finds_the_last_of_many_bands(scene_of, counts, output):
    centres = np.linspace(350.123456, 2500, 1500).round(6)
    hsitools.convert(scene_of(counts(2, 3, 1500), wavelengths=centres, nodata=-1), output)
    with rasterio.open(FOR_GDAL[output]) as raster:
        assert (raster.tags(1500)["wavelength"], raster.nodata) == ("2500.0", -1)
    assert not list(Path().glob("*.aux.xml"))


def test_xarray_decodes_zarr(scene_of, counts):
    values = counts(9, 7, 4)
    values[0, 0] = -9999
    scaling = {"scale": np.full(4, 1e-4), "offset": np.zeros(4)}
    hsitools.convert(scene_of(values, nodata=-9999, **BANDS, **scaling), "out.zarr")
    store = xr.open_zarr("out.zarr", decode_coords="all", consolidated=True)
    assert list(store) == ["cube"]
    np.testing.assert_allclose(store.cube, np.where(values > 0, values / 1e4, np.nan).transpose(2, 0, 1))
    assert store.cube.wavelength.values.tolist() == BANDS["wavelengths"].tolist()
    assert (store.x[0], store.y[0]) == (500_015, 5_799_985)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (CORNER @ Affine.rotation(-23.4) @ Affine.scale(2.7, -2.7), UTM),
        (CORNER @ Affine.rotation(90) @ Affine.scale(3, -3), CRS.from_epsg(32719)),
        (CORNER @ Affine.scale(30, 20), UTM),
        (CORNER @ Affine.scale(-30, 30), UTM),
        (CORNER @ Affine.scale(30, -30), None),
        (Affine(1 / 3600, 0, 13.4, 0, -1 / 7200, 52.5), CRS.from_epsg(4326)),
        (CORNER @ Affine.scale(3, -3), CRS.from_epsg(2227)),
        (CORNER @ Affine.scale(3, -3), CRS.from_epsg(3035)),
        (CORNER @ Affine.scale(3, -3), CRS.from_proj4("+proj=eqearth +lon_0=12 +R=3396190")),
        (None, None),
    ],
)
def test_a_grid_comes_back(scene_of, counts, converted, output, transform, crs):
    grid = converted(scene_of(counts(5, 6, 2), {"transform": transform, "crs": crs}), output)[0].grid
    assert grid.crs == crs
    assert grid.transform is None if transform is None else grid.transform.almost_equals(transform, 1e-9)
    if transform:
        with rasterio.open(FOR_GDAL[output]) as raster:
            if output == "out.zarr" and transform.b:
                assert not raster.crs
            else:
                assert raster.transform.almost_equals(transform, 1e-8)


def test_what_envi_cannot_place_is_said(scene_of, counts, converted, caplog):
    oblong = CORNER @ Affine.rotation(30) @ Affine.scale(2, -3)
    scene, _ = converted(scene_of(counts(5, 6, 2), {"transform": oblong, "crs": UTM}), "out.hdr")
    assert scene.grid.transform.almost_equals(oblong, 1e-9)
    assert "GDAL and QGIS will misplace out.hdr" in caplog.text
    sheared = scene_of(counts(5, 6, 2), {"transform": oblong @ Affine.shear(5), "crs": UTM})
    with pytest.raises(HsiError, match=r"not rectangles.*--north-up"):
        hsitools.convert(sheared, "sheared.hdr")
    assert not list(Path().glob("*sheared*"))
    assert converted(sheared, "sheared.hdr", north_up=True)[0].grid.transform.is_rectilinear


@pytest.mark.parametrize("output", OUTPUTS)
def test_control_points_and_rpcs_come_back(scene_of, counts, converted, output):
    points = tuple(ControlPoint(y, x, 5e5 + 30.5 * x + y, 58e5 - 30 * y) for y in (0, 4.5) for x in (0.5, 6))
    source = scene_of(counts(5, 6, 2), {"control_points": points, "control_crs": UTM})
    assert converted(source, output)[0].grid == source.grid
    if output != "out.zarr":
        with rasterio.open(FOR_GDAL[output]) as raster:
            assert [(one.row, one.col, one.x, one.y, one.z) for one in raster.gcps[0]] == list(points)
            assert raster.gcps[1] == UTM

    terms = np.random.default_rng(0).normal(size=(4, 20)).round(9).tolist()
    rpcs = RPC(40.0, 500.0, 52.5, 0.1, *terms[:2], 2.5, 3.0, 13.4, 0.2, *terms[2:], 3.5, 4.0).to_gdal()
    grid = converted(scene_of(counts(5, 6, 2), {"rpcs": tuple(sorted(rpcs.items()))}), output)[0].grid
    back = RPC.from_gdal(dict(grid.rpcs)).to_gdal()
    assert {key: back[key] for key in rpcs} == rpcs
    assert not grid.control_points


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(
    "pattern",
    ["aviris-ng-rotated/*550.hdr", "aviris-one-pixel/*.hdr", "lab-camera/corn*.hdr", "neon-h5/*.h5"],
)
def test_real_files_come_back(real_data, opened, converted, output, pattern):
    path = min((real_data / "files").glob(pattern))
    (source, values), (scene, stored) = opened(path), converted(path, output)
    np.testing.assert_array_equal(stored, values, strict=True)
    for name in (*BANDS, "scale", "offset", "nodata"):
        np.testing.assert_array_equal(getattr(scene, name), getattr(source, name), name)
    assert scene.grid.crs == source.grid.crs
    assert source.grid.transform is None or scene.grid.transform.almost_equals(source.grid.transform, 1e-9)

"""Bands, masks, clips, north-up grids, other sensors, references and stacks."""

from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.warp import reproject

import hsitools
from hsitools import HsiError
from hsitools.grid import ControlPoint

UTM = CRS.from_epsg(32633)
TURNED = Affine.translation(500_000, 5_800_000) @ Affine.rotation(-31) @ Affine.scale(30, -30)


def polygon(*corners, transform):
    """Polygons with these corners as (column, row), in degrees."""
    shape = shapely.Polygon([transform @ corner for corner in corners])
    return geopandas.GeoDataFrame(geometry=[shape], crs=UTM).to_crs(4326)


def warped(values, grid, nodata=-32768, **source):
    """GDAL's nearest neighbour on the same grid."""
    planes = np.full((values.shape[2], *grid.shape), nodata, values.dtype)
    place = {"dst_transform": grid.transform, "dst_crs": grid.crs, "dst_nodata": nodata}
    reproject(values.transpose(2, 0, 1).copy(), planes, src_crs=grid.crs, **place, **source)
    return planes.transpose(1, 2, 0)


@pytest.mark.parametrize("output", ["out.tif", "out.hdr", "out.zarr"])
def test_bands_that_are_left_out_go_with_their_metadata(scene_of, counts, converted, output):
    values, centres = counts(4, 5, 6), np.arange(6) * 100.0 + 450
    lists = {"wavelengths": centres, "fwhm": centres / 50, "scale": centres / 1e3, "offset": centres / 10}
    source = scene_of(values, flagged=centres == 850, **lists)
    scene, stored = converted(source, output, bands="1,3-", wavelengths="400-900")
    np.testing.assert_array_equal(stored, values[..., [0, 2, 3, 4]])
    for name, stated in lists.items():
        np.testing.assert_array_equal(getattr(scene, name), stated[[0, 2, 3, 4]])
    assert scene.flagged.tolist() == [False, False, False, True]
    hsitools.convert(source, output, bands="2", overwrite=True)
    with rasterio.open(output.replace(".hdr", ".img")) as raster:
        np.testing.assert_array_equal(raster.read(), [values[..., 1]])


@pytest.mark.parametrize(
    ("kind", "declared", "present", "written", "nodata"),
    [
        ("i2", -9999, [], "i2", -9999),
        ("u2", 0, [], "u2", 0),
        ("i2", None, [], "i2", -32768),
        ("f4", None, [], "f4", np.nan),
        ("u2", None, [0], "u2", 65535),
        ("u2", None, [65535], "u2", 0),
        ("u1", None, [0, 255], "u1", 254),
        ("u1", None, [0, 254, 255], "i2", -32768),
    ],
)
def test_masked_pixels_get_a_value_that_no_other_has(
    scene_of, counts, converted, kind, declared, present, written, nodata
):
    values, mask = counts(6, 7, 3, dtype=kind), counts(6, 7) > 40
    mask[5, 6] = True
    values[5, 6, : len(present)] = present
    before = values.copy()
    scene, stored = converted(scene_of(values, nodata=declared), mask=mask)
    np.testing.assert_equal((scene.dtype, scene.nodata), (np.dtype(written), nodata))
    np.testing.assert_array_equal(stored, np.where(mask[..., None], values.astype(float), nodata))
    np.testing.assert_array_equal(values, before)


def test_a_file_s_own_mask_becomes_nodata(scene_of, counts, converted):
    values, mask = counts(6, 7, 3), counts(6, 7) > 40
    _, stored = converted(scene_of(values, read_mask=lambda window: mask[window.slices]), "out.hdr")
    np.testing.assert_array_equal(stored, np.where(mask[..., None], values, -32768))


def test_polygons_in_another_crs_crop_and_mask(scene_of, counts, converted):
    values = counts(40, 50, 3)
    source = scene_of(values)
    corners = [(10, 5), (30, 5), (30, 12), (20, 12), (20, 60), (10, 60)]
    polygon(*corners, transform=source.grid.transform).to_file("field.gpkg")
    scene, stored = converted(source, clip="field.gpkg")
    expected = values[5:, 10:30].copy()
    expected[7:, 10:] = -32768
    np.testing.assert_array_equal(stored, expected)
    assert scene.grid.transform == source.grid.transform @ Affine.translation(10, 5)
    with pytest.raises(HsiError, match="does not overlap"):
        converted(source, clip=polygon((90, 90), (95, 90), (95, 95), transform=source.grid.transform))


@pytest.mark.parametrize("bands", ["1", "1-3"])
def test_a_raster_or_another_scene_crops_and_masks(scene_of, counts, converted, bands):
    values, area = counts(40, 50, 3), counts(4, 5, 3)
    area[0], area[2, 2] = -1, -1
    source = scene_of(values)
    coarser = source.grid.transform @ Affine.translation(6, 8) @ Affine.scale(2)
    hsitools.convert(scene_of(area, {"transform": coarser, "crs": UTM}, nodata=-1), "area.tif", bands=bands)
    expected = values[10:16, 6:16].copy()
    expected[2:4, 4:6] = -32768
    np.testing.assert_array_equal(converted(source, clip="area.tif")[1], expected)
    with pytest.raises(HsiError, match="is an input"):
        converted(source, "area.tif", clip="area.tif")


def test_a_crop_moves_control_points_and_may_be_empty(scene_of, counts, converted):
    points = tuple(ControlPoint(y, x, *TURNED @ (x, y)) for y in (0, 9) for x in (0, 8))
    source, area = scene_of(counts(9, 8, 2), {"control_points": points, "control_crs": UTM}), np.zeros((9, 8))
    with pytest.raises(HsiError, match="covers no pixel"):
        converted(source, clip=area)
    area[2:5, 3:] = 1
    moved = converted(source, clip=area)[0].grid.control_points
    assert [point[:2] for point in moved] == [(-2, -3), (-2, 5), (7, -3), (7, 5)]


def test_a_border_that_leaves_the_corners_is_still_no_ground(scene_of, counts, converted, caplog):
    values = counts(64, 64, 12)
    values[:8], values[-8:] = np.arange(12), np.arange(12)
    source, area = scene_of(values), np.zeros((64, 64))
    np.testing.assert_array_equal(converted(source)[1], values)
    assert not caplog.messages
    area[4:30, 10:20] = 1
    stored = converted(source, clip=area)[1]
    assert (stored[:4] == -32768).all()
    np.testing.assert_array_equal(stored[4:], values[8:30, 10:20])
    assert "Fill that scene does not declare is nodata" in caplog.text
    np.testing.assert_array_equal(converted(source, clip=area, keep_fill=True)[1], values[4:30, 10:20])


@pytest.mark.parametrize("output", ["out.tif", "out.hdr"])
def test_a_rotated_grid_is_turned_as_gdal_turns_it(scene_of, counts, converted, output):
    values = counts(300, 90, 3)
    scene, stored = converted(scene_of(values, {"transform": TURNED, "crs": UTM}), output, north_up=True)
    assert scene.grid.transform[:5] == (30, 0, pytest.approx((TURNED @ (0, 300))[0]), 0, -30)
    np.testing.assert_array_equal(stored, warped(values, scene.grid, src_transform=TURNED))
    assert (stored[..., 0] > 0).sum() == pytest.approx(300 * 90, rel=0.002)


def test_flips_and_quarter_turns_lose_no_pixel(scene_of, counts, converted):
    values = counts(7, 5, 2)
    for transform, expected in [
        (Affine(2, 0, 100, 0, -3, 50), values),
        (Affine(2, 0, 100, 0, 3, 50), values[::-1]),
        (Affine(-2, 0, 100, 0, -3, 50), values[:, ::-1]),
        (Affine(0, 2, 100, 3, 0, 50), np.rot90(values)),
    ]:
        scene, stored = converted(scene_of(values, {"transform": transform, "crs": UTM}), north_up=True)
        np.testing.assert_array_equal(stored, expected)
        assert (scene.grid.transform.a, scene.grid.transform.e) == (2, -3)


def test_a_bent_swath_lands_where_its_control_points_say(scene_of, converted):
    def ground(column, row):
        return TURNED @ (column + 6 * np.sin(row / 40), row)

    lattice = [(y, x) for y in range(0, 121, 8) for x in range(0, 51, 10)]
    place = {
        "control_points": tuple(ControlPoint(y, x, *ground(x, y)) for y, x in lattice),
        "control_crs": UTM,
    }
    source = scene_of(np.mgrid[:120, :50].transpose(1, 2, 0).astype("f4") + 0.5, place, keep_fill=True)
    scene, stored = converted(source, north_up=True)
    rows, columns = np.nonzero(np.isfinite(stored[..., 0]))
    true = ground(stored[rows, columns, 1].astype(float), stored[rows, columns, 0].astype(float))
    assert np.hypot(*np.subtract(true, scene.grid.transform @ (columns + 0.5, rows + 0.5))).max() < 0.8 * 30
    assert len(rows) * abs(scene.grid.transform.determinant) == pytest.approx(120 * 50 * 900, rel=0.01)
    field = polygon((10, 10), (30, 10), (30, 30), (10, 30), transform=TURNED)
    assert np.isfinite(converted(source, north_up=True, clip=field)[1][..., 0]).sum() == pytest.approx(
        400, 0.1
    )
    with pytest.raises(HsiError, match="--north-up"):
        converted(source, clip=field)


def test_rpcs_place_a_scene_at_their_own_height(scene_of, counts, converted, caplog):
    one, longitude, latitude, height = np.eye(20)[:4]
    lines, samples = (-latitude + longitude / 5).tolist(), (longitude + height / 2).tolist()
    rpcs = RPC(80, 500, 52.5, 0.01, one.tolist(), lines, 20, 20, 13.4, 0.02, one.tolist(), samples, 15, 15)
    values = counts(40, 30, 2)
    scene, stored = converted(scene_of(values, {"rpcs": tuple(rpcs.to_gdal().items())}), north_up=True)
    assert (scene.grid.crs, scene.grid.rpcs) == (CRS.from_epsg(4326), ())
    assert (stored == warped(values, scene.grid, rpcs=rpcs, RPC_HEIGHT=80)).mean() > 0.99
    assert "80 m high" in caplog.text


def test_a_scene_that_nothing_places_has_no_north(scene_of, counts, converted):
    with pytest.raises(HsiError, match="has no position"):
        converted(scene_of(counts(4, 4, 2), {}), north_up=True)
    points = tuple(ControlPoint(at, at, at, at) for at in range(4))
    with pytest.raises(HsiError, match="lie on one line"):
        converted(scene_of(counts(4, 4, 2), {"control_points": points}), north_up=True)


def test_like_takes_the_bands_of_a_scene_a_header_or_a_list(scene_of, counts, converted, caplog):
    centres, slopes = np.arange(400.0, 1000, 5), counts(6, 5, 1) % 9 + 1
    source = scene_of((slopes * centres).astype("i2"), wavelengths=centres)
    target = {"wavelengths": np.array([482.0, 655, 1609]), "fwhm": np.array([60.0, 37, 85])}
    for name in ("other.tif", "alone.hdr"):
        hsitools.convert(scene_of(counts(2, 2, 3), **target), name)
    Path("alone.img").unlink()
    Path("bands.txt").write_text("482 60\n655 37\n1609 85\n")
    for like in ("other.tif", "alone.hdr", "bands.txt"):
        scene, stored = converted(source, like=like)
        np.testing.assert_allclose(stored, slopes * [482, 655, np.nan], rtol=1e-3)
        assert (scene.fwhm.tolist(), scene.flagged.tolist()) == ([60, 37, 85], [False, False, True])
    assert "does not cover band 3" in caplog.text
    with pytest.raises(HsiError, match="--like finds no wavelengths"):
        converted(source, like=scene_of(counts(2, 2, 3)))


@pytest.fixture
def camera(scene_of):
    """A scene, white and dark references with a gain and a dark level for each element, and the truth."""
    random = np.random.default_rng(0)
    gain, level = 100 * random.integers(10, 40, (8, 12)), random.integers(50, 90, (8, 12))
    truth, noise = random.integers(1, 100, (20, 8, 12)) / 100, np.array([-5, 0, 5])[:, None, None]
    frames = (truth * gain + level, gain + level + noise, level + noise[::2])
    return *(scene_of(frame.round().astype("u2"), {}) for frame in frames), truth


def test_references_give_reflectance_column_by_column(camera, converted):
    source, white, dark, truth = camera
    scene, stored = converted(source, white=white, dark=dark)
    np.testing.assert_allclose(stored, truth, rtol=1e-5)
    assert (scene.dtype, scene.scale) == (np.float32, None)
    area = np.zeros((20, 8))
    area[3:, 2:6] = 1
    stored = converted(source, white=white, dark=dark, clip=area, bands="4-")[1]
    np.testing.assert_allclose(stored, truth[3:, 2:6, 3:], rtol=1e-5)
    counts, bright, black = (one.read(one.grid.whole) for one in (source, white, dark))
    np.testing.assert_allclose(converted(source, white=white)[1], counts / bright.mean(0), rtol=1e-5)
    np.testing.assert_allclose(converted(source, dark=dark)[1], counts - black.mean(0), rtol=1e-5)


def test_flat_references_dropped_lines_and_a_lone_scale_do_no_harm(camera, scene_of, converted):
    source = replace(camera[0], scale=np.full(12, 1 / 4095), offset=np.zeros(12))
    bright = np.full((5, 8, 12), 4000, "u2")
    bright[2] = 0
    stored = converted(source, white=scene_of(bright), dark=scene_of(np.zeros((1, 8, 12), "u2")))[1]
    np.testing.assert_allclose(stored, source.read(source.grid.whole) / 4000, rtol=1e-5)
    with pytest.raises(HsiError, match="may differ in units"):
        converted(source, white=scene_of(bright.astype("f4")))


def test_a_white_reference_far_darker_than_the_scene_is_doubted(camera, scene_of, converted, caplog):
    source, white, _, _ = camera
    bright = white.read(white.grid.whole)
    converted(source, white=white)
    assert not caplog.text
    converted(source, white=scene_of(bright / 5))
    assert "Unless that panel is grey" in caplog.text
    with pytest.raises(HsiError, match="times as bright as its white"):
        converted(source, white=scene_of(bright / 50))


def test_references_that_do_not_fit_are_refused(camera, scene_of, converted):
    source, white, dark, truth = camera
    bright, centres = white.read(white.grid.whole), np.arange(12) * 10.0 + 500
    for part, size in ((bright[:, :7], "7 columns and 12 bands"), (bright[..., :5], "8 columns and 5 bands")):
        with pytest.raises(HsiError, match=f"has {size}, but scene has 8 and 12"):
            converted(source, white=scene_of(part))
    with pytest.raises(HsiError, match="Band 1 is at 900 nm"):
        converted(replace(source, wavelengths=centres), white=replace(white, wavelengths=centres + 400))
    with pytest.raises(
        HsiError, match=r"no brighter than the dark one.* column 1-8, band 1-12\. Give another"
    ):
        converted(source, white=dark, dark=white)
    bright[:, 2, 11] = 0
    with pytest.raises(HsiError, match=r"is zero.* in column 3, band 12\..*--bands"):
        converted(source, white=white)
    assert not list(Path().iterdir())
    stored = converted(source, white=white, dark=dark, bands="1-11")[1]
    np.testing.assert_allclose(stored, truth[..., :11], rtol=1e-5)


def test_a_stack_joins_band_files_and_scenes_in_the_order_given(scene_of, counts, converted, caplog):
    values, centres = counts(6, 5, 5), np.arange(5) * 100.0 + 450
    source = scene_of(values, wavelengths=centres)
    for name, bands in {"a.tif": "5", "b.zarr": "1-3", "c.hdr": "4"}.items():
        hsitools.convert(source, name, bands=bands)
    scene, stored = converted(["b.zarr", "c.hdr", "a.tif"], stack=True, bands="2-")
    np.testing.assert_array_equal(stored, values[..., 1:])
    assert scene.wavelengths.tolist() == [550, 650, 750, 850]
    with pytest.raises(HsiError, match="is an input"):
        converted(["b.zarr", "c.hdr"], "c.img", stack=True)

    for name in ("B10.tif", "B2.tif"):
        hsitools.convert(scene_of(values), name, bands="1")
    converted(["B10.tif", "B2.tif"], stack=True)
    assert "not the order of their numbers" in caplog.text
    converted(["a.tif", "B2.tif"], stack=True)
    assert "for want of those of B2.tif" in caplog.text
    with pytest.raises(HsiError, match="different grids"):
        converted(["a.tif", scene_of(values[1:])], stack=True)


def test_a_stack_of_a_product_s_files_leaves_out_its_quality_layers(scene_of, counts, converted, caplog):
    values = counts(6, 5, 5)
    layers = ["QA_PIXEL", "SR_B2", "SR_B3", "SR_B4", "SZA"]
    names = [f"LC08_L2SP_193023_20200601_20200824_02_T1_{layer}.TIF" for layer in layers]
    for band, name in enumerate(names, 1):
        hsitools.convert(scene_of(values), name, bands=[band])
    scene, stored = converted(names, stack=True)
    np.testing.assert_array_equal(stored, values[..., 1:4])
    np.testing.assert_allclose(scene.wavelengths, [482, 561, 655], atol=2)
    assert f"left out: {names[0]}, {names[4]}." in caplog.text
    # Beside a whole scene, such a layer was named on purpose.
    Path("out.tif").rename("cube.tif")
    np.testing.assert_array_equal(converted(["cube.tif", names[4]], stack=True)[1], values[..., 1:])

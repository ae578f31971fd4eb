"""Dark ground is ground, and fill is nodata whether or not the file says so."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hsitools
from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.nodata import count_fill, met_fill, offered_bands, screen, valid_pixels
from hsitools.io.scenes.open import open_scene
from hsitools.io.scenes.survey import survey
from hsitools.testing import synthetic_scene

ROWS, COLUMNS = np.mgrid[:48, :56]
SHAPES = {
    "side": COLUMNS < 6,
    "line": ROWS == 47,
    "frame": (np.minimum(ROWS, 47 - ROWS) < 3) | (np.minimum(COLUMNS, 55 - COLUMNS) < 3),
    "turned": np.abs(ROWS - 24) + np.abs(COLUMNS - 28) > 32,
}
CORNER = ROWS + COLUMNS < 14
HOLE = (np.abs(ROWS - 20) < 4) & (np.abs(COLUMNS - 30) < 5)


def made(bands=6, dtype="int16", nodata=None, noise=60):
    scene = synthetic_scene(bands=bands, noise=noise)
    return replace(
        scene, values=(scene.values // (24 if dtype == "uint8" else 1)).astype(dtype), nodata=nodata
    )


def nodata_of(scene, **options):
    opened = open_scene(scene.cube(), **options)
    return ~valid_pixels(opened, opened.grid.whole)


def mapped(model, source, **options):
    return model.predict(source, **options).values


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    st.integers(0, 999),
    st.sampled_from([3, 12]),
    st.sampled_from(["int16", "float32", "float64"]),
    st.booleans(),
)
def test_screening_follows_the_plain_rule(seed, bands, dtype, band_major):
    random = np.random.default_rng(seed)
    stored = random.integers(0, 3, (200, bands)).astype(dtype, order="F" if band_major else "C")
    stored[random.random(200) < 0.1] = 1
    missing = random.random(stored.shape) < random.random((200, 1)) * (seed % 2)
    stored[missing] = random.choice(
        [-9] if dtype == "int16" else [-9, np.nan, np.inf, -3.4e38], missing.sum()
    )
    usable = random.random(200) < 0.9
    fill = (stored == stored[:, :1]).all(axis=1) & ((bands >= 10) | (stored[:, 0] == 0))
    expected = usable & ~fill & (missing.mean(axis=1) <= 0.5)

    found = screen(open_scene(made(bands, dtype, -9).cube()), np.arange(bands), stored, usable)
    assert np.array_equal(found.valid, expected)
    assert np.array_equal(found.values, stored[expected], equal_nan=True)
    assert np.array_equal(found.missing, missing[expected]) or not np.any(
        [missing[expected].any(), np.any(found.missing)]
    )


@pytest.mark.parametrize("bands", [4, 24])
@pytest.mark.parametrize("nodata", [0, None])
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_water_clipped_to_zero_is_ground_and_costs_no_band(bands, nodata, dtype):
    scene = made(bands, dtype, nodata)
    scene.values[:30, :, bands // 4 :] = scene.values[40:] = 0
    opened = open_scene(scene.cube())
    found = screen(opened, offered_bands(opened), scene.values.reshape(-1, bands))
    assert np.array_equal(found.valid, ROWS.ravel() < 40)
    assert found.missing is None and bad_bands(opened) == {}


def test_water_is_ground_in_a_choice_of_bands_where_it_is_all_zero():
    scene = made(24, "uint16", 0)
    scene.values[:20, :, 6:] = scene.values[40:] = 0
    scene.values[..., 0] = 1
    assert np.array_equal(nodata_of(scene, bands="10-"), ROWS >= 40)
    assert np.array_equal(nodata_of(scene, bands="2-", keep_fill=True), ROWS >= 40)


@pytest.mark.parametrize("bands", [2, 6, 24])
@pytest.mark.parametrize(
    ("dtype", "value", "nodata"),
    [
        ("uint16", 0, None),
        ("int16", 0, -9999),
        ("int16", -9999, None),
        ("int16", -9999, 0),
        ("int16", -32768, -9999),
        ("float32", -9999, np.nan),
        ("float64", -999.9, None),
    ],
)
def test_customary_fill_is_nodata_anywhere(bands, dtype, value, nodata):
    scene = made(bands, dtype, nodata)
    scene.values[HOLE] = value
    assert np.array_equal(nodata_of(scene), HOLE)
    assert not nodata_of(scene, keep_fill=True).any()


def test_a_code_in_some_bands_is_missing_there():
    scene = made(12)
    scene.values[0, 0, :8] = scene.values[0, 1, :3] = scene.values[0, 2, 5] = -9999
    found = screen(open_scene(scene.cube()), np.arange(12), scene.values[0, :3])
    assert (found.valid.tolist(), found.missing.sum(axis=1).tolist()) == ([False, True, True], [3, 0])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("int16", [900, 1200, 800]),
        ("float32", -0.9999 * np.linspace(1, 1.1, 24)),
        ("float32", [-1] * 4),
        ("uint16", [65535] * 4),
        ("uint16", [65535] * 24),
        ("uint8", [0] * 3),
    ],
)
def test_one_spectrum_over_a_border_is_nodata(shape, dtype, fill):
    scene = made(len(fill), dtype)
    scene.values[SHAPES[shape]] = fill
    assert np.array_equal(nodata_of(scene), SHAPES[shape])
    assert np.array_equal(nodata_of(scene, bands="1-2"), SHAPES[shape])
    assert not nodata_of(scene, keep_fill=True).any()


def test_a_border_of_an_enlarged_scene_and_a_single_corner_below_zero():
    scene = made()
    scene.values[:] = scene.values[ROWS // 2, COLUMNS // 2]
    scene.values[SHAPES["side"]] = np.arange(500, 506)
    scene.values[CORNER[:, ::-1]] = -np.arange(6)
    assert np.array_equal(nodata_of(scene), SHAPES["side"] | CORNER[:, ::-1])


@pytest.mark.parametrize(
    ("scene", "where", "spectrum"),
    [
        ({"bands": 24, "dtype": "uint16"}, HOLE, 65535),
        ({"bands": 3, "dtype": "uint8"}, HOLE, 0),
        ({"bands": 3, "dtype": "uint8"}, CORNER, 0),
        ({"bands": 3, "dtype": "uint8"}, SHAPES["side"], 255),
        ({"bands": 3, "dtype": "uint8"}, SHAPES["frame"], [12, 30, 45]),
        ({"bands": 24, "noise": 0}, SHAPES["frame"], np.arange(100, 124)),
        ({"bands": 24}, CORNER, np.arange(100, 124)),
        ({"bands": 24}, SHAPES["side"], [40, 25, 9, *[0] * 21]),
    ],
)
def test_ground_that_looks_like_fill_is_kept(scene, where, spectrum):
    scene = made(**scene)
    scene.values[where] = spectrum
    assert not nodata_of(scene).any()


def test_a_dark_sea_and_a_noiseless_gradient_are_kept():
    sea, gradient = made(3, "uint8"), made()
    sea.values[:, :20] = 0
    sea.values[:, 4:20] = np.random.default_rng(0).normal(0, 1, (48, 16, 3)).clip(0).round()
    gradient.values[:] = 1000 + COLUMNS[..., None] * np.arange(1, 7)
    assert not nodata_of(sea).any() and not nodata_of(gradient).any()


def test_a_border_is_the_scene_s_own_whatever_the_tiles_layout_and_mask():
    model = hsitools.fit("kmeans", made().write("clean.tif"), clusters=4)
    scene = made()
    scene.values[SHAPES["turned"]] = np.arange(700, 706)
    expected = np.where(SHAPES["turned"], 0, mapped(model, "clean.tif"))
    assert np.array_equal(mapped(model, scene.write("strips.tif"), tile_size=16), expected)
    scene.write("tiles.tif", tiled=True, blockxsize=16, blockysize=16, compress="deflate")
    assert np.array_equal(mapped(model, "tiles.tif"), expected)
    mask = replace(scene, truth=(~SHAPES["frame"]).astype("uint8")).write_truth("mask.tif")
    assert np.array_equal(mapped(model, "tiles.tif", mask=mask), expected * ~SHAPES["frame"])
    assert mapped(model, "tiles.tif", keep_fill=True).all()


def test_only_undeclared_fill_is_counted():
    scene = made(nodata=-9999)
    scene.values[SHAPES["line"]] = -9999
    opened = open_scene(scene.cube())
    assert count_fill(opened, np.arange(6), opened.grid.whole) == 0 and not met_fill(opened)
    scene.values[HOLE] = 0
    scene.values[0] = np.arange(700, 706)
    opened = open_scene(scene.cube())
    counts = [count_fill(opened, np.arange(6), tile) for tile in opened.grid.tiles((20, 20))]
    assert sum(counts) == HOLE.sum() + 56 and met_fill(opened)


@pytest.mark.parametrize("blocks", [(48, 56), (1, 56)])
def test_a_small_compressed_scene_is_decoded_once_for_a_survey(blocks):
    scene, windows = open_scene(made().cube()), []
    counted = replace(scene, read=lambda window: windows.append(window) or scene.read(window))
    survey(replace(counted, blocks=blocks, compressed=True), 1024)
    assert windows == [scene.grid.whole]


@pytest.mark.parametrize("ruled_out", [{"valid_range": [1, 10000]}, {"missing_value": 20000}])
def test_values_that_a_file_rules_out_do_not_become_dark_ground(ruled_out):
    scene = made(6, "uint16", 0)
    scene.values[0, 0, 1:] = scene.values[0, 3] = 0
    scene.values[0, 1, 1:] = scene.values[0, 2, 2] = 20000
    scene.cube().assign_attrs(ruled_out).rename("values").to_netcdf("x.nc", engine="h5netcdf")
    opened = open_scene("x.nc")
    found = screen(opened, np.arange(6), opened.read(opened.grid.whole)[0, :4])
    assert (found.valid.tolist(), found.missing.sum(axis=1).tolist()) == ([True, False, True, False], [0, 1])

"""What is read for a picture, and how it is coloured."""

import queue
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.enums import Resampling

import hsitools
from hsitools.errors import HsiError
from hsitools.grid import Grid, Window
from hsitools.io.scenes.open import open_scene
from hsitools.reports.composite import Composite
from hsitools.testing import synthetic_scene
from hsitools.view import looks
from hsitools.view.coloring import in_colors, limits_of
from hsitools.view.mosaic import Mosaic, Tiles
from hsitools.view.painter import BACKGROUND, Painter, Wish
from hsitools.view.viewport import Viewport, north, scale_bar

SCENE = replace(synthetic_scene(290, 530, 12), wavelengths=np.linspace(420, 970, 12))
SCENE.values[5:40, 7:60] = -9999
TRUE = np.where(SCENE.values == -9999, np.nan, SCENE.values)
TILED = {"tiled": True, "blockxsize": 48, "blockysize": 32}


def envi(interleave, order, dtype="<i2"):
    SCENE.values.transpose(order).astype(dtype).tofile("a.img")
    with open("a.hdr", "w") as header:  # noqa: PTH123
        header.write(
            f"ENVI\nsamples = 530\nlines = 290\nbands = 12\ndata type = 2\ninterleave = {interleave}\n"
            f"byte order = {int(dtype[0] == '>')}\ndata ignore value = -9999\n"
        )
    return "a.hdr"


def columns_first():
    np.save("a.npy", np.asfortranarray(SCENE.values))
    return "a.npy"


LAYOUTS = {
    "tiles": lambda: SCENE.write("a.tif", **TILED),
    "planes": lambda: SCENE.write("a.tif", interleave="band", **TILED),
    "strips": lambda: SCENE.write("a.tif", endianness="big"),
    "packed tiles": lambda: SCENE.write("a.tif", compress="packbits", **TILED),
    "packed strips": lambda: SCENE.write("a.tif", compress="packbits", blockysize=2),
    "bsq": lambda: envi("bsq", (2, 0, 1)),
    "bil": lambda: envi("bil", (0, 2, 1), ">i2"),
    "bip": lambda: envi("bip", (0, 1, 2)),
    "columns first": columns_first,
    "array": SCENE.cube,
}


def mosaic(look, window=None, step=1, tiles=None):
    return Mosaic(tiles or Tiles(), look.pixels, window or look.pixels.grid.whole, step).complete()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_window_at_any_step_has_the_scene_s_own_values(layout):
    scene, random = (
        open_scene(LAYOUTS[layout](), variable="y,x,band" if "first" in layout else None),
        np.random.default_rng(0),
    )
    look, tiles = looks.of_bands(scene, "Three bands", [9, 0, 4]), Tiles(500_000)
    for step in (8, 1, 2, 3, 4, 12, 64, 2):
        top, left = (step * random.integers(0, 130 // step, 2)).tolist()
        window = Window(top, left, int(random.integers(131, 291)), int(random.integers(400, 531)))
        wanted = TRUE[window.slices][::step, ::step, [9, 0, 4]]
        np.testing.assert_array_equal(mosaic(look, window, step, tiles), wanted)


@pytest.mark.parametrize(
    ("blocks", "compressed", "share"), [((1, 1), False, 1 / 15), ((2, 530), True, 1 / 10)]
)
def test_a_coarse_picture_reads_only_its_rows(blocks, compressed, share):
    windows = []

    def read(window):
        windows.append(window)
        return SCENE.values[window.slices]

    scene = replace(open_scene(SCENE.cube()), read=read, blocks=blocks, compressed=compressed)
    mosaic(looks.of_bands(scene, "One band", [3]), step=16)
    assert sum(window.size for window in windows) < share * SCENE.truth.size


def test_compressed_blocks_are_decoded_once_for_all_zooms():
    windows, tiles = [], Tiles()

    def read(window):
        windows.append(window)
        return SCENE.values[window.slices]

    scene = replace(open_scene(SCENE.cube(), keep_fill=True), read=read, blocks=(256, 256), compressed=True)
    look = looks.of_bands(scene, "One band", [3])
    for step in (8, 2, 1):
        mosaic(look, step=step, tiles=tiles)
    assert sum(window.size for window in windows) == SCENE.truth.size


def test_a_file_s_overviews_serve_a_coarse_picture():
    with rasterio.open(SCENE.write("a.tif", compress="packbits", **TILED), "r+") as raster:
        raster.build_overviews([2], Resampling.average)
        averaged = raster.read(4, out_shape=(145, 265), masked=True).astype(float).filled(np.nan)
    found = mosaic(looks.of_bands(open_scene("a.tif"), "One band", [3]), step=2)[..., 0]
    np.testing.assert_array_equal(found, averaged)
    assert not np.array_equal(found, TRUE[::2, ::2, 3], equal_nan=True)


def test_scale_mask_and_undeclared_fill_are_as_in_the_cube():
    values = SCENE.values.copy()
    values[:, :9] = values[:, -9:] = 0
    path = replace(SCENE, values=values).write("a.tif")
    options = {"scale": 1e-4, "mask": SCENE.truth != 2}
    found = mosaic(looks.of_bands(open_scene(path, **options), "One band", [6]), step=2)[..., 0]
    np.testing.assert_array_equal(found, hsitools.open_cube(path, **options)[6, ::2, ::2])
    assert np.isnan(found[:, :4]).all() and np.isfinite(found).mean() > 0.5


def test_an_index_is_that_of_the_command(cli, read):
    cli(f"run index {SCENE.write('a.tif')} --formula NDVI -o ndvi.tif")
    scene = open_scene("a.tif")
    np.testing.assert_allclose(mosaic(looks.of_formula(scene, "NDVI"))[..., 0], read("ndvi.tif"), atol=1e-6)
    with pytest.raises(HsiError, match="R2200"):
        looks.of_formula(scene, "R2200 / R800")


def test_true_and_false_colour_follow_the_wavelengths():
    assert looks.presets(open_scene(SCENE.cube())) == {"True colour": (4, 3, 1), "False colour": (9, 5, 3)}
    assert list(looks.presets(open_scene(SCENE.cube(), wavelengths="700-"))) == ["False colour"]


@pytest.mark.parametrize("natural", [True, False])
def test_colours_are_those_of_the_report(natural):
    image, composite = TRUE[..., [4, 3, 1]].astype(np.float32), Composite([4, 3, 1], "", natural)
    found = in_colors(image, limits_of(image, composite), composite)
    assert np.abs(found.astype(int) - composite.picture(image)).max() <= 2


def test_the_painter_shows_a_coarse_picture_and_then_the_window():
    shown, look = queue.Queue(), looks.of_bands(open_scene(SCENE.cube()), "One band", [3])
    painter = Painter(Tiles(), shown.put, shown.put)
    painter.want(Wish(look, Window(0, 0, 64, 96), 1))
    pictures = list(shown.get(timeout=60).items())
    while not (pictures[-1][0] == "scene" and pictures[-1][1].complete):
        pictures += shown.get(timeout=60).items()
    painter.close()
    (name, coarse), (_, fine) = pictures[0], pictures[-1]
    assert (name, coarse.step, coarse.window) == ("backdrop", 2, SCENE.grid.whole)
    assert fine.rgba.shape == (64, 96, 4) and tuple(fine.rgba[10, 10]) == (*BACKGROUND, 255)
    np.testing.assert_array_equal(fine.rgba[40::2, ::2], coarse.rgba[20:32, :48])


def test_the_stretch_to_view_goes_by_what_is_seen_even_of_a_scene_that_is_sent_whole():
    shown, look = queue.Queue(), looks.of_bands(open_scene(SCENE.cube()), "One band", [3])
    view = Viewport(SCENE.grid, 200, 100, 0.01, 800, 600)
    painter = Painter(Tiles(), shown.put, shown.put)
    painter.want(Wish(look, view.window, view.step, local=view.seen))
    while not ((picture := shown.get(timeout=60).get("scene")) and picture.complete):
        pass
    painter.close()
    assert picture.window == SCENE.grid.whole
    np.testing.assert_allclose(
        np.ravel(picture.limits), np.percentile(TRUE[97:103, 196:204, 3], (2, 98)), 1e-6
    )


def test_a_viewport_s_window_covers_it_with_few_samples():
    grid, random = Grid(40_000, 30_000), np.random.default_rng(0)
    for _ in range(200):
        size = random.integers(200, 4000, 2).tolist()
        view = Viewport(grid, *random.uniform(0, 30_000, 2), 2 ** random.uniform(-6, 9), *size)
        seen = Window(view.rows[1], view.columns[0], view.rows[0], view.columns[1]).clip(grid.whole)
        assert seen.clip(view.window) == seen
        assert view.window.size / view.step**2 < 3.5e6 and view.step <= max(1, 5 * view.scale)
    assert Viewport(grid, -9000, 0, 1, 800, 600).window is None


@pytest.mark.parametrize(
    ("transform", "angle", "first_row_on_top"),
    [
        (Affine.scale(30, -30), 0, True),
        (Affine.scale(30, 30), 0, False),
        (Affine.rotation(25) @ Affine.scale(30, -30), 25, True),
        (Affine.rotation(25) @ Affine.scale(30, 60), 25, False),
    ],
)
def test_the_ground_is_never_mirrored_and_north_is_shown(transform, angle, first_row_on_top):
    view = Viewport.fitting(replace(SCENE.grid, transform=transform), 800, 600)
    assert north(view.grid) == pytest.approx(angle) and (view.rows[1] < view.rows[0]) == first_row_on_top
    assert scale_bar(replace(view, scale=0.5)) == (pytest.approx(1000 / 15), "1 km")


@pytest.mark.parametrize(
    ("epsg", "transform", "aspect"),
    [(4326, Affine(1e-3, 0, 10, 0, -1e-3, 60.005), 2), (3857, Affine(111.3, 0, 0, 0, -111.3, 8.4e6), 1)],
)
def test_shapes_and_distances_are_those_on_the_ground(epsg, transform, aspect):
    """At 60° north, these pixels are 55.7 m wide."""
    view = Viewport(Grid(10, 10, transform, rasterio.CRS.from_epsg(epsg)), 5, 5, 1, 600, 600)
    assert np.ptp(view.columns) / np.ptp(view.rows) == pytest.approx(aspect, rel=0.01)
    assert scale_bar(view) == (pytest.approx(5000 / 55.7, rel=0.01), "5 km")

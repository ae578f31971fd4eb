import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from rasterio import Affine
from xarray import DataArray

from hsitools import Grid, HsiError, Legend, open_library, plot
from hsitools.io.rasters.values import write_bands
from hsitools.testing import synthetic_scene


def test_a_rotated_map_is_drawn_in_place_with_its_names(save_map):
    legend = Legend.build([1, 300], ["_hidden", r"$\not{math$"])
    save_map([[1, 300]], legend=legend, transform=Affine(16, 12, 500_000, 12, -16, 4_500_000))
    canvas = FigureCanvasAgg(Figure())
    ax = plot("map.tif", canvas.figure.subplots())
    canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == legend.names
    for entry, centre in zip(legend.entries, [(500_014, 4_499_998), (500_030, 4_500_010)], strict=True):
        x, y = ax.transData.transform(centre).astype(int)
        assert tuple(np.asarray(canvas.buffer_rgba())[-y, x, :3]) == entry.rgb


def axes():
    return Figure().subplots()


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_lazy_map_lists_only_the_optional_classes_that_occur():
    legend = replace(Legend.build([1, 2, 3, 4], "abcd"), optional=frozenset({3, 4}))
    labels = DataArray([[1, 4]], dims=("y", "x"), attrs={"legend": json.dumps(legend.to_json())}).chunk()
    assert key(plot(labels, axes())) == ["a", "b", "d"]


@pytest.mark.parametrize("side", [2000, 20])
def test_a_scene_is_in_true_colour_and_clear_at_nodata(side, monkeypatch):
    monkeypatch.setattr("hsitools.reports.plot.LARGEST_SIDE", side)
    scene, step = synthetic_scene(40, 300, bands=41), -(-300 // side)
    scene.values[:10] = -9999
    for source in (scene.write("scene.tif", tiled=True, blockxsize=16, blockysize=16), scene.cube()):
        ax = plot(source, axes())
        picture, values = ax.images[0].get_array(), scene.values[::step, ::step]
        assert ax.get_title() == "True colour (650, 550, 450 nm)"
        np.testing.assert_array_equal(picture[..., 3] > 0, valid := values[..., 0] > 0)
        assert np.corrcoef(picture[valid][:, 0], values[valid][:, 5])[0, 1] > 0.97
        np.testing.assert_array_equal(
            plot(source, axes(), band=7).images[0].get_array()[valid], values[valid, 6]
        )


def test_values_are_drawn_by_name_with_their_unit():
    values = np.random.default_rng(0).random((5, 6, 2)).astype(np.float32)
    grid = Grid(5, 6, Affine(1, 0, 10, 0, -1, 10))
    write_bands("v.tif", grid, [(grid.whole, values)], ["a", "b"], {"HSITOOLS_METHOD": "index"}, ["", "m"])
    image = plot("v.tif", axes(), band="b").images[0]
    assert image.colorbar.ax.get_ylabel() == "b (m)"
    array = DataArray(values, {"band": ["a", "b"]}, ("y", "x", "band"))
    for source in (array[..., 1:], array.sel(band="b"), values[..., 1]):
        np.testing.assert_array_equal(plot(source, axes()).images[0].get_array(), image.get_array())
    np.testing.assert_array_equal(image.get_array(), values[..., 1])
    with pytest.raises(HsiError, match="one of: a, b"):
        plot(array, axes(), band="c")


def test_a_library_is_a_named_line_for_each_spectrum():
    Path("library.csv").write_text("name,500,600,700\n_a,0.1,,0.3\n$b,0.4,0.5,0.6\n")
    for source in ("library.csv", open_library("library.csv")):
        ax = plot(source, axes())
        assert key(ax) == ["_a", "$b"]
        np.testing.assert_array_equal(ax.lines[0].get_data(), [[500, 600, 700], [0.1, np.nan, 0.3]])


@pytest.mark.parametrize("shape", [(50, 50), (200, 30), (400, 6)])
@pytest.mark.parametrize(
    "place", [{}, {"transform": Affine(1e-5, 0, -122.41, 0, -1e-5, 37.7), "crs": "EPSG:4326"}]
)
def test_the_labels_of_coordinates_do_not_touch(save_map, shape, place):
    canvas = FigureCanvasAgg(Figure((5, 4)))
    ax = plot(save_map(np.ones(shape, int), **place), canvas.figure.subplots())
    canvas.draw()
    left, right = ax.get_xlim()
    boxes = [
        text.get_window_extent() for text in ax.get_xticklabels() if left <= text.get_position()[0] <= right
    ]
    assert boxes
    assert all(after.x0 - before.x1 > 4 for before, after in pairwise(boxes))


@pytest.mark.filterwarnings("error:Glyph")
def test_a_letter_that_the_usual_font_lacks_comes_from_another(save_map):
    # Of matplotlib's own fonts, only STIX has this one.
    canvas = FigureCanvasAgg(Figure())
    plot(save_map([[1]], legend=Legend.build([1], ["\u306e"])), canvas.figure.subplots())
    canvas.draw()

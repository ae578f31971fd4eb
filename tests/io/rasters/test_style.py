from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from affine import Affine

from hsitools.grid import Grid
from hsitools.io.rasters.values import write_bands
from hsitools.io.rasters.write import write_labels
from hsitools.legend import Legend
from hsitools.maps.mosaic import write_mosaic

EVEN = np.linspace(0, 100, 10_000).reshape(100, 100, 1)


def styled(values, names=("a",), units=(), side=64):
    grid = Grid(*values.shape[:2], Affine(30, 0, 0, 0, -30, 0))
    tiles = ((window, values[window.within(grid.whole)]) for window in grid.tiles((side, side)))
    write_bands("map.tif", grid, tiles, names, {"HSITOOLS_METHOD": "test"}, units)
    return ElementTree.parse("map.qml").find("pipe/rasterrenderer")


def span(renderer):
    stops = [float(item.get("value")) for item in renderer.iter("item")]
    assert renderer.get("type") == "singlebandpseudocolor" and stops == sorted(set(stops))
    return stops[0], stops[-1]


def write_classes():
    grid = Grid(2, 2)
    write_labels("map.tif", grid, [(grid.whole, np.ones((2, 2), np.uint8))], Legend.build([1]), {})


@pytest.mark.parametrize(("unit", "wanted"), [("", (2, 98)), ("score", (50, 99.9)), ("fraction", (0, 1))])
def test_the_ramp_suits_the_unit_and_ignores_a_wild_pixel(unit, wanted):
    values = EVEN.copy()
    values[-1, -1] = 1e30
    assert span(styled(values, units=[unit])) == pytest.approx(wanted, abs=0.01)


def test_a_band_with_little_or_nothing_in_it_still_has_a_ramp():
    assert span(styled(EVEN * np.nan)) == (0, 1)
    assert span(styled(EVEN * 0 + 3)) == (3, 6)
    rare = np.zeros((400, 400, 1))
    rare[1, 1] = 7
    assert span(styled(rare)) == (0, 7)


def test_the_style_does_not_depend_on_the_tiles():
    values = np.random.default_rng(0).normal(size=(700, 500, 1))
    assert span(styled(values, side=101)) == span(styled(values, side=512))


def test_components_are_a_colour_picture_and_memberships_are_not():
    values = EVEN * [1, 2, 3, 4]
    renderer = styled(values - 50, [f"PC {n}" for n in range(1, 5)])
    assert [renderer.get(f"{color}Band") for color in ("red", "green", "blue")] == ["1", "2", "3"]
    assert float(renderer.findtext("greenContrastEnhancement/maxValue")) == pytest.approx(146)
    assert span(styled(values, [f"Cluster {n}" for n in range(1, 5)])) == pytest.approx((2, 98))


def test_a_mosaic_has_the_style_of_its_first_map():
    wanted = span(styled(EVEN))
    assert write_mosaic(["map.tif"], "mosaic.vrt")
    assert span(ElementTree.parse("mosaic.qml").find("pipe/rasterrenderer")) == wanted


def test_the_style_goes_when_classes_take_the_place_of_the_values():
    styled(EVEN)
    write_classes()
    assert not Path("map.qml").exists()


def test_a_style_that_the_user_saved_is_never_touched():
    mine = '<qgis version="3.34"><pipe><rasterrenderer type="mine"/></pipe></qgis>'
    Path("map.qml").write_text(mine)
    styled(EVEN)
    write_classes()
    assert Path("map.qml").read_text() == mine

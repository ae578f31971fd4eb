import json

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.features
import shapely
from map_fixtures import UTM

from hsitools import HsiError, Legend, relabel
from hsitools.io.rasters.legends import read_stored

NAMED = Legend.build([1, 2, 3], ["Water", "Crop", "Wood"])


def box(left, top, right, bottom):
    return shapely.box(*(UTM @ (left, bottom)), *(UTM @ (right, top)))


def shapes(*rows, **fields):
    classes, geometries = zip(*rows, strict=True)
    return geopandas.GeoDataFrame({"class": classes, **fields}, geometry=list(geometries), crs=32616)


def test_polygons_correct_add_and_erase(save_map, cli, read):
    save_map([[1, 1, 1, 1, 1], [2, 0, 2, 3, 3]], legend=NAMED)
    rows = [("crop ", box(0, 0, 1, 1)), ("Quarry", box(1, 0, 2, 2)), ("nodata", box(2, 0, 3, 1))]
    rows += [("3", box(3, 0, 4, 1)), ("Elsewhere", box(50, 0, 51, 1))]
    shapes(*rows, color=["#000001", "#102030", None, None, None]).to_crs(4326).to_file("fixes.gpkg")
    result = cli("relabel map.tif --paint fixes.gpkg -o fixed.tif")
    assert read("fixed.tif").tolist() == [[2, 4, 0, 3, 1], [2, 0, 2, 3, 3]]
    stored = read_stored("fixed.tif")
    assert stored.legend == NAMED.adding(4, "Quarry", "#102030")
    assert json.loads(stored.tags["HSITOOLS_RELABEL"])[0]["paint"] == "fixes.gpkg"
    for said in ("Quarry (value 4)", "under a feature: 1 pixel", "1 feature fell outside"):
        assert said in result.stderr


def test_paint_follows_the_legend_and_outlasts_the_sieve(save_map, read):
    save_map([[1, 1, 1, 2, 2, 2, 3, 3, 3, 4]])
    fixes = shapes(("Cluster 2", box(7, 0, 8, 1)), ("Wood", box(0, 0, 1, 1)), ("Road", box(9, 0, 10, 1)))
    names = {1: "Water", 2: "Water", 3: "Wood", 4: None}
    relabel("map.tif", names, output="fixed.tif", sieve=3, paint=fixes)
    assert read("fixed.tif").tolist() == [[3, 1, 1, 1, 1, 1, 3, 1, 3, 5]]


def test_codes_are_values_of_the_map(save_map, read):
    save_map([[1, 1, 1, 2]], legend=NAMED)
    fixes = shapes((3, box(0, 0, 1, 1)), (300, box(1, 0, 2, 1)), (0, box(2, 0, 3, 1)))
    relabel("map.tif", output="fixed.tif", paint=fixes)
    assert read("fixed.tif").tolist() == [[3, 300, 0, 2]]


@pytest.mark.parametrize("seed", range(3))
def test_any_strips_are_painted_as_gdal_would(save_map, patchy, read, monkeypatch, seed):
    monkeypatch.setattr("hsitools.maps.open.STRIP_PIXELS", 1)
    monkeypatch.setattr("hsitools.maps.patches.STRIP_RUNS", 20_000)
    random, values = np.random.default_rng(seed), patchy((700, 600), 3, seed)
    save_map(values, legend=NAMED)
    corners = random.uniform(-100, 800, (12, 3, 2))
    rows = [(int(random.integers(1, 4)), shapely.Polygon([UTM @ tuple(p) for p in own])) for own in corners]
    relabel("map.tif", output="fixed.tif", paint=shapes(*rows), sieve=1 if seed else None)
    burnt = rasterio.features.rasterize([row[::-1] for row in rows], out=values.copy(), transform=UTM)
    assert (read("fixed.tif") == np.where(values > 0, burnt, 0)).all()


@pytest.mark.parametrize(
    ("paint", "message"),
    [
        (shapes(("Crop", box(9, 9, 10, 10))), "overlap"),
        (shapes(("Crop", box(1, 0, 2, 1))), "only on nodata"),
        (shapes((-4, box(0, 0, 1, 1))), "class -4"),
        ("map.tif", "takes polygons"),
        ("absent.gpkg", "does not exist"),
    ],
)
def test_paint_that_cannot_be_applied_writes_nothing(save_map, tmp_path, paint, message):
    save_map([[1, 0]], legend=NAMED)
    with pytest.raises(HsiError, match=message):
        relabel("map.tif", output="fixed.tif", paint=paint)
    assert not list(tmp_path.glob("*fixed*"))

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray as xr
from rasterio import CRS, Affine
from rio_cogeo import cog_validate

from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.rasters.legends import read_stored
from hsitools.io.rasters.pyramid import mode_of_four
from hsitools.io.rasters.values import write_bands
from hsitools.io.rasters.write import write_labels
from hsitools.io.scenes.cube import georeference
from hsitools.legend import Legend
from hsitools.maps.write import write_map

FILES = ["map.tif", "map.tif.aux.xml", "map.tif.vat.cpg", "map.tif.vat.dbf"]


def listing():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("tile", [(256, 256), (16, 1000), (37, 91)])
def test_a_map_is_a_valid_cog_whatever_its_tiles(patchy, tile):
    values, legend = patchy((601, 555), 3), Legend.build([1, 5, 9, 12])
    values = np.array([0, 1, 5, 9], np.uint8)[values]
    grid = Grid(*values.shape)
    tiles = ((window, values[window.slices]) for window in grid.tiles(tile))
    counts = write_labels("map.tif", grid, tiles, legend, {"HSITOOLS_METHOD": 'a "b" <c> é'})
    assert counts.tolist() == [(values == value).sum() for value in legend.values]
    assert cog_validate("map.tif", strict=True, quiet=True)[0]
    with rasterio.open("map.tif") as result:
        assert (result.read(1) == values).all()
        assert (result.crs, result.nodata, result.overviews(1)) == (None, 0, [2, 4])
        assert result.transform.is_identity
        assert result.tags()["HSITOOLS_METHOD"] == 'a "b" <c> é'
        assert result.colormap(1)[5] == (*legend.entries[1].rgb, 255)
    with rasterio.open("map.tif", overview_level=0) as overview:
        assert (overview.read(1) == mode_of_four(values)).all()
    assert listing() == FILES


def test_overviews_take_the_commonest_class(patchy):
    values = patchy((21, 31), specks=0.8)
    for (row, column), mode in np.ndenumerate(mode_of_four(values)):
        block = values[2 * row : 2 * row + 2, 2 * column : 2 * column + 2]
        assert mode == (Counter(block[block > 0]).most_common(1) or [[0]])[0][0]


@pytest.mark.parametrize(
    "crs", [None, "EPSG:4326", "EPSG:2263", "+proj=laea +lat_0=12.3 +lon_0=45 +R=3396190"]
)
def test_a_rotated_grid_and_wide_values_are_exact(save_map, crs):
    transform = Affine(0.1, 1 / 30, 10 / 3, 1 / 70, -0.1, 20 / 7)
    with rasterio.open(save_map([[0, 255, 256]], transform=transform, crs=crs)) as result:
        assert result.transform == transform
        assert result.crs == (crs and rasterio.CRS.from_user_input(crs))
        assert (result.dtypes, result.read(1).tolist()) == (("uint16",), [[0, 255, 256]])


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="needs GDAL's programs")
def test_gdalinfo_shows_names_colours_and_table(save_map, awkward_names):
    legend = Legend.build(range(1, len(awkward_names) + 1), awkward_names)
    save_map([legend.values] * 3, legend=legend)
    info = json.loads(subprocess.check_output(["gdalinfo", "-json", "map.tif"]))
    band = info["bands"][0]
    assert band["categories"] == ["", *awkward_names]
    assert band["colorTable"]["entries"] == legend.palette.tolist()
    rows = [row["f"] for row in (band.get("rat") or info["rat"])["row"]]
    assert rows == [[entry.value, 3, entry.name, *entry.rgb] for entry in legend.entries]


def test_old_sidecars_do_not_outlive_their_map(save_map):
    save_map([[1, 2]])
    Path("map.tif.ovr").touch()
    write_bands("map.tif", Grid(1, 1), [(Grid(1, 1).whole, np.ones((1, 1, 1)))], ["confidence"], {})
    assert listing() == ["map.qml", "map.tif"]


def test_bands_keep_their_values_and_names():
    values = np.random.default_rng(0).normal(size=(520, 300, 3)).astype(np.float32)
    values[:41] = np.nan
    grid = Grid(520, 300)
    tiles = ((window, values[window.slices]) for window in grid.tiles((100, 70)))
    write_bands("bands.tif", grid, tiles, ["a", "水", "<c>"], {})
    assert cog_validate("bands.tif", strict=True, quiet=True)[0]
    with rasterio.open("bands.tif") as result:
        np.testing.assert_array_equal(result.read().transpose(1, 2, 0), values)
        assert result.descriptions == ("a", "水", "<c>")
        assert np.isnan(result.nodata)
    with rasterio.open("bands.tif", overview_level=0) as half:
        fours = np.ma.masked_invalid(values).reshape(260, 2, 150, 2, 3).mean((1, 3)).filled(np.nan)
        np.testing.assert_allclose(half.read().transpose(1, 2, 0), fours, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_bands_of_any_size_come_whole_from_tiles_of_any_shape(seed):
    random = np.random.default_rng(seed)
    grid = Grid(*random.integers(1, 700, 2).tolist(), Affine(30, 0, 5e5, 0, -30, 4e6), CRS.from_epsg(32633))
    values = random.normal(size=(*grid.shape, seed + 1)).astype(np.float32)
    windows = list(grid.tiles(tuple(random.integers(40, 600, 2).tolist())))
    write_bands("bands.tif", grid, ((w, values[w.slices]) for w in windows[::-1]), "abcd"[: seed + 1], {})
    assert cog_validate("bands.tif", strict=True, quiet=True)[0]
    with rasterio.open("bands.tif") as result:
        np.testing.assert_array_equal(result.read().transpose(1, 2, 0), values)
        assert (result.transform, result.crs) == (grid.transform, grid.crs)


@pytest.mark.parametrize("stray", [2, 4, 259])
def test_a_value_outside_the_legend_is_refused(save_map, stray):
    with pytest.raises(HsiError, match=f"no class {stray}"):
        save_map([[1, stray]], legend=Legend.build([1, 3]))
    assert listing() == []


FILLING_DISK = """
import resource, signal
from pathlib import Path
import numpy as np
from hsitools import Grid, HsiError, Legend, relabel, vectorize
from hsitools.io.rasters.write import write_labels

signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
values, grid = np.random.default_rng(0).integers(1, 255, (272, 256), np.uint8), Grid(272, 256)
write = lambda: write_labels("map.tif", grid, [(grid.whole, values)], Legend.build(range(1, 255)), {})
small = Grid(40, 40)
write_labels("small.tif", small, [(small.whole, values[:40, :40] % 9)], Legend.build(range(1, 9)), {})
jobs = {"map.tif": write, "map.gpkg": lambda: vectorize("small.tif", "map.gpkg", overwrite=True)}
contents = lambda: {path: path.read_bytes() for path in Path().iterdir()}
for name, job in jobs.items():
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    job()
    before, size = contents(), Path(name).stat().st_size
    for limit in [*range(0, size, size // 12), size - 10]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
        try:
            job()
        except HsiError as error:
            assert str(error).startswith("Cannot") and name in str(error), error
        else:
            raise SystemExit(f"{name} fitted in {limit} bytes")
        assert contents() == before
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_running_out_of_room_at_any_point_is_noticed_and_keeps_the_old_files():
    result = subprocess.run([sys.executable, "-c", FILLING_DISK], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]


def test_write_map_takes_a_lazy_sliced_array_with_its_legend(patchy):
    values, legend = patchy((60, 50)), Legend.build(range(1, 5), "abcd")
    grid = Grid(60, 50, Affine(2, 1, 100, 1, -2, 200), rasterio.CRS.from_epsg(32616))
    attributes = {"legend": json.dumps(legend.to_json()), "HSITOOLS_METHOD": "test"}
    labels = georeference(xr.DataArray(values, dims=("y", "x"), attrs=attributes), grid).chunk(16)
    write_map(labels.where(labels != 2)[10:, 5:].assign_attrs(attributes), "map.tif")
    with rasterio.open("map.tif") as result:
        assert (result.read(1) == np.where(values == 2, 0, values)[10:, 5:]).all()
        assert result.transform == Affine(2, 1, 120, 1, -2, 185)
        assert result.tags()["HSITOOLS_METHOD"] == "test"
    assert read_stored("map.tif").legend == legend
    with pytest.raises(HsiError, match="exists"):
        write_map(labels, "map.tif")


def test_write_map_names_classes_by_value_and_refuses_what_is_no_map():
    write_map(xr.DataArray([[0, 7, 300]], dims=("y", "x")), "map.tif")
    assert read_stored("map.tif").legend.names == ["7", "300"]
    for value in (0.5, -1, 70_000, np.inf):
        with pytest.raises(HsiError, match="not a map of classes"):
            write_map(xr.DataArray([[1, value]], dims=("y", "x")), "bad.tif")
    assert listing() == FILES

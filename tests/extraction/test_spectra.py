import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import spectral
from scipy import ndimage

import hsitools
from hsitools.io.scenes.open import open_scene
from hsitools.testing import synthetic_scene


def features(scene, geometries, **fields):
    """From (column, row) coordinates."""
    placed = geopandas.GeoSeries(geometries).affine_transform(scene.grid.transform.to_shapely())
    return geopandas.GeoDataFrame(fields, geometry=placed, crs=scene.grid.crs)


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "creation", [{}, {"interleave": "band"}, {"tiled": True, "compress": "deflate"}, {"compress": "lzw"}]
)
def test_classes_are_in_physical_units_without_nodata_or_bad_bands(cli, creation):
    scene = synthetic_scene(530, 540, bands=12)
    scene.values[..., 3] = 0
    scene.values[:40, :40] = scene.values[100:120, :, 7] = -9999
    scene.write_truth("truth.tif")
    with rasterio.open(scene.write("scene.tif", **creation), "r+") as raster:
        raster.scales, raster.offsets = [1e-4] * 12, [0.01] * 12
    result = cli("spectra scene.tif --by truth.tif --bands 2- -o out.csv --json")

    values = np.where(scene.values == -9999, np.nan, scene.values * 1e-4 + 0.01)[..., 1:]
    values[..., 2] = np.nan
    own = [np.ma.masked_invalid(values[scene.truth == value]) for value in (1, 2, 3, 4)]
    library, rows = hsitools.open_library("out.csv"), rows_of("out.csv")
    assert library["name"].values.tolist() == result["names"] == ["1", "2", "3", "4"]
    assert [int(row["pixels"]) for row in rows] == [pixels[:, 0].count() for pixels in own]
    np.testing.assert_allclose(library["wavelength"], scene.wavelengths[1:])
    np.testing.assert_allclose(library, [pixels.mean(0).filled(np.nan) for pixels in own], 1e-7)
    deviations = [[float(cell or "nan") for key, cell in row.items() if key[:3] == "sd_"] for row in rows]
    np.testing.assert_allclose(deviations, [pixels.std(0).filled(np.nan) for pixels in own], 1e-5)
    assert result["notes"] == ["Bad bands have no values: 4."]


@pytest.mark.parametrize("output", ["out.csv", "out.sli"])
@pytest.mark.parametrize("known", [True, False])
def test_what_is_written_maps_the_scene(cli, read, output, known):
    scene = synthetic_scene()
    scene = scene if known else replace(scene, wavelengths=None)
    scene.write("scene.tif"), scene.write_truth("truth.tif", 3)
    cli(f"spectra scene.tif --by truth.tif --bands 3-20 -o {output}")
    cli(f"run sam scene.tif --library {output} -o map.tif")
    np.testing.assert_array_equal(read("map.tif"), scene.truth)
    assert "exists" in cli(f"spectra scene.tif --by truth.tif -o {output}", 1).output
    if output == "out.sli":
        assert spectral.envi.open("out.hdr", "out.sli").spectra.shape == (4, 18)
        assert float(list(rows_of("out_sd.csv")[0].values())[-1]) == pytest.approx(60, rel=0.3)
        with pytest.raises(hsitools.HsiError):
            hsitools.open_library("out_sd.csv")


def test_each_feature_has_all_its_pixels_and_its_fields():
    scene = synthetic_scene()
    scene.values[40:] = -9999
    shapes = [shapely.box(0, 0, 4, 4), shapely.box(2, 2, 6, 5), shapely.Point(9.5, 7.5)]
    shapes += [shapely.LineString([(0, 20.5), (2.9, 20.5)]), shapely.box(0, 42, 3, 45), shapely.Point(-9, 0)]
    names = ["=a", 'b,\n"nan"', "=a", None, "lost", "far"]
    frame = features(scene, shapes, plot=names, nitrogen=[-1.5, 2, 3, 4, 5, 6], pixels=list("uvwxyz"))
    result = hsitools.spectra(scene.cube(), frame, "out.csv", each=True, label_field="plot")
    own = [
        scene.values[at].reshape(-1, 24)
        for at in np.s_[np.s_[:4, :4], np.s_[2:5, 2:6], (7, 9), np.s_[20, :3]]
    ]
    np.testing.assert_allclose(result, [pixels.mean(0) for pixels in own])
    np.testing.assert_allclose(result["sd"], [pixels.std(0) for pixels in own])
    assert result["pixels"].values.tolist() == [16, 12, 1, 3]
    assert "1 feature fell outside" in result.notes[0] and result.notes[1].endswith("nodata (1): lost.")
    back = hsitools.open_library("out.csv")
    assert back["name"].values.tolist() == [*names[:3], "index 3"]
    assert back["pixels_field"].values.tolist() == list("uvwx")
    assert (rows_of("out.csv")[0]["name"], rows_of("out.csv")[0]["nitrogen"]) == ("'=a", "-1.5")

    by_class = hsitools.spectra(scene.cube(), frame[:3], label_field="plot")
    assert by_class["pixels"].values.tolist() == [13, 8]


def test_fields_never_read_back_as_bands():
    scene = synthetic_scene()
    old = {f"b{number}": [0.5] for number in range(1, 31)}
    result = hsitools.spectra(scene.cube(), features(scene, [shapely.Point(1, 1)], **old), "o.csv", each=True)
    np.testing.assert_array_equal(hsitools.open_library("o.csv"), scene.values[None, 1, 1])
    assert "b1, b2" in result.notes[0]


@pytest.mark.parametrize("seed", range(2))
def test_objects_are_joined_across_tiles(seed):
    scene = synthetic_scene(530, 1040, bands=3, seed=seed)
    labels = np.random.default_rng(seed).integers(0, 3, (67, 149)).repeat(8, 0).repeat(7, 1)[:530, :1040]
    objects = ndimage.label(labels == 1)[0] + np.where(labels == 2, 10**4 + ndimage.label(labels == 2)[0], 0)
    numbers, first, pixels = (part[1:] for part in np.unique(objects, return_index=True, return_counts=True))
    numbers, pixels = numbers[order := np.argsort(first)], pixels[order]
    result = hsitools.spectra(scene.cube(), labels, each=True)
    np.testing.assert_array_equal(result["pixels"], pixels)
    np.testing.assert_array_equal(result["name"], np.where(numbers > 10**4, "2", "1"))
    np.testing.assert_allclose(result[:, 1], ndimage.mean(scene.values[..., 1], objects, numbers))
    columns = ndimage.mean(np.indices(labels.shape)[1], objects, numbers)
    np.testing.assert_allclose(result["x"].astype(float), 400_015 + 30 * columns, rtol=1e-12)


def test_only_the_blocks_with_labels_are_read():
    scene = synthetic_scene(1024, 1024, bands=4)
    opened, windows = open_scene(scene.write("scene.tif", tiled=True)), []
    watched = replace(opened, read=lambda window: windows.append(window) or opened.read(window))
    frame = features(scene, [shapely.box(300, 300, 310, 310), shapely.Point(700.5, 600.5)])
    assert hsitools.spectra(watched, frame, each=True)["pixels"].values.tolist() == [100, 1]
    assert sum(window.size for window in windows) < 5000


def test_progress_runs_to_its_end(cli, monkeypatch):
    monkeypatch.setenv("HSITOOLS_PROGRESS", "lines")
    synthetic_scene().write("scene.tif"), synthetic_scene().write_truth("truth.tif")
    assert "Progress: 100% Reading" in cli("spectra scene.tif --by truth.tif -o spectra.csv").stderr


def test_torch_is_not_imported():
    synthetic_scene().write("scene.tif"), synthetic_scene().write_truth("truth.tif")
    code = "import sys, hsitools as h; h.spectra('scene.tif', 'truth.tif'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_bad_input_is_explained_and_nothing_is_lost(cli):
    scene = synthetic_scene()
    scene.values[:10] = -9999
    scene.write("scene.tif")
    Path("p.csv").write_text(points := "x,y,class\n400100,5799900,a\n")
    assert "only on nodata" in cli("spectra scene.tif --by p.csv -o out.csv", 1).output
    assert "is an input" in cli("spectra scene.tif --by p.csv -o p.csv --overwrite", 1).output
    assert ".sli" in cli("spectra scene.tif --by p.csv -o out.txt", 2).output
    assert "one file" in cli("spectra scene.tif --by p.csv --by p.csv --each -o out.csv", 2).output
    assert Path("p.csv").read_text() == points and not Path("out.csv").exists()

import json
from itertools import product
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import xarray
from affine import Affine
from click.testing import CliRunner
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier

import hsitools
from hsitools.cli import main
from hsitools.fitting import data

SIDE, ACROSS = 8, 12
PROFILE = {"driver": "GTiff", "width": 96, "height": 96, "crs": "EPSG:32633"}
PROFILE["transform"] = Affine(1, 0, 400_000, 0, -1, 5_800_000)


def write_raster(path, values):
    with rasterio.open(path, "w", count=len(values), dtype=values.dtype, **PROFILE) as file:
        file.write(values)
    return path


def write_polygons(classes):
    """Wall-to-wall squares, without those of class 0."""
    rows, columns = np.nonzero(classes)
    x, y = 400_000 + columns * SIDE, 5_800_000 - rows * SIDE
    wkb = shapely.to_wkb(shapely.box(x, y - SIDE, x + SIDE, y))
    names = np.array(["", "ash", "elm", "oak", "yew"], object)[classes[rows, columns]]
    pyogrio.raw.write("labels.gpkg", wkb, [names], ["class"], crs=PROFILE["crs"], geometry_type="Polygon")
    return "labels.gpkg"


def in_pixels(classes):
    return classes.repeat(SIDE, 0).repeat(SIDE, 1).astype("u1")


@pytest.fixture
def classes():
    return np.random.default_rng(0).integers(1, 5, (ACROSS, ACROSS))


@pytest.fixture
def smooth():
    """Each place has a spectrum of its own, like its neighbours' and unrelated to any class."""
    noise = np.random.default_rng(1).normal(size=(16, 96, 96))
    return (5 + 10 * ndimage.gaussian_filter(noise, (0, 3, 3))).astype("f4")


@pytest.mark.parametrize("form", ["polygons", "raster"])
def test_classes_given_at_random_score_near_chance(form, classes, smooth):
    truth = in_pixels(classes)
    labels = write_polygons(classes) if form == "polygons" else write_raster("labels.tif", truth[None])
    model = hsitools.fit("svm", write_raster("scene.tif", smooth), labels=labels)
    assert model.account["validation"]["oa"] == pytest.approx(0.25, abs=0.1)
    # The method does learn the places by heart, so a leak would have shown.
    assert hsitools.evaluate(model.predict("scene.tif"), truth, match="codes").oa > 0.75


def validation_of(method, cube, labels, **options):
    return hsitools.fit(method, cube, labels=labels, cache=False, **options).account["validation"]


def test_nearness_counts_where_the_map_is_near_the_labels_and_not_where_it_is_far(classes):
    noise = np.random.default_rng(1).normal(size=(12, 400, 400))
    cube = (5 + 10 * ndimage.gaussian_filter(noise, (0, 3, 3))).astype("f4")
    truth = in_pixels(classes)
    labels = truth * (np.random.default_rng(2).random(truth.shape) < 0.2)
    model = hsitools.fit("svm", write_raster("scene.tif", cube[:, :96, :96]), labels=labels)
    low, high = model.account["validation"]["oa_interval"]
    assert 0.6 < low < (model.predict("scene.tif").values == truth)[labels == 0].mean() < high

    far = validation_of("svm", as_cube(cube), np.pad(labels, (0, 304)))
    assert abs(far["kappa"]) < 0.1 and far["oa_interval"][0] < 0.25 < far["oa_interval"][1]
    assert "the map may be worse" in far["description"]


def as_cube(values):
    return xarray.DataArray(values, dims=("band", "y", "x"))


@pytest.mark.parametrize("options", [{"spatial": True}, {"spatial_radius": 8}])
def test_smoothing_earns_nothing_on_noise_with_labels_in_a_corner(options):
    random = np.random.default_rng(0)
    fields = random.integers(1, 5, (8, 8)).repeat(16, 0).repeat(16, 1).astype("u1")
    squares = np.arange(128) % 8 < 4
    labels = np.pad(fields * np.outer(squares, squares), (0, 322))
    cube = as_cube(random.normal(5, 1, (6, 450, 450)).astype("f4"))
    account = hsitools.fit(KNeighborsClassifier(1), cube, labels=labels, **options).account
    assert abs(account["validation"]["kappa"]) < 0.1
    assert any(note.startswith("Spatial context: none") for note in account["notes"]) == (
        "spatial" in options
    )


def stripes(widths, means):
    """Three classes side by side, each with 8 equal squares of labels, and one band that may tell them."""
    truth = np.repeat([1, 2, 3], widths).astype("u1")[None].repeat(96, 0)
    labels = np.zeros_like(truth)
    for left, top in product(np.cumsum(widths) - 7, range(4, 96, 12)):
        labels[top : top + 4, left : left + 4] = truth[0, left]
    values = np.random.default_rng(0).normal(10, 1, (3, *truth.shape))
    values[0] += np.array([0, *means])[truth]
    return as_cube(values.astype("f4")), labels, truth


@pytest.mark.parametrize("widths", [(76, 10, 10), (10, 43, 43)])
def test_classes_count_by_their_area_and_not_by_their_labels(widths):
    cube, labels, truth = stripes(widths, (20, 0, 1))
    model = hsitools.fit(LinearDiscriminantAnalysis(), cube, labels=labels)
    found, real = model.account["validation"], (model.predict(cube).values == truth)[labels == 0].mean()
    assert found["oa"] == pytest.approx(real, abs=0.05)
    assert np.sum(found["confusion"]) == found["pixels"] == sum(row["pixels"] for row in found["classes"])


def test_a_class_that_the_map_loses_still_counts_and_is_named():
    cube, labels, _ = stripes((32, 32, 32), (20, 0, 0))
    found = validation_of(LinearDiscriminantAnalysis(priors=[0.3, 0.6, 0.1]), cube, labels)
    assert found["oa"] == pytest.approx(2 / 3, abs=0.12)
    assert found["failing"] == [{"name": "3", "producers_accuracy": 0, "mapped_as": "2"}]
    assert validation_of(DummyClassifier(), cube, labels)["oa"] < 0.4


def test_the_labelled_pixels_are_read_once(monkeypatch):
    reads, read = [], data.read_points
    monkeypatch.setattr(data, "read_points", lambda *arguments: reads.append(1) or read(*arguments))
    assert validation_of("svm", *stripes((32, 32, 32), (20, 10, 0))[:2])["oa"] == 1
    assert len(reads) == 1


def run(classes, smooth, *options):
    spectra = np.random.default_rng(3).normal(size=(5, 16)).astype("f4")
    write_raster("scene.tif", smooth + 5 * spectra[in_pixels(classes)].transpose(2, 0, 1))
    result = CliRunner().invoke(
        main, ["run", "svm", "scene.tif", "--labels", write_polygons(classes), *options]
    )
    assert result.exit_code == 0, result.output
    return result.stdout


def test_real_classes_score_high_and_one_that_cannot_be_held_out_is_named(classes, smooth):
    classes = np.where(classes == 4, 0, classes) * (np.arange(ACROSS) % 2 == 0)
    classes[5, 5] = 4
    validation = json.loads(run(classes, smooth, "--json"))["validation"]
    assert validation["oa"] > 0.99
    assert validation["not_held_out"] == ["yew"]
    assert "not in the figure: yew" in validation["description"]
    assert hsitools.evaluate("scene_svm.tif", "labels.gpkg").aa == 1


def test_one_polygon_a_class_gives_a_map_and_no_figure(smooth):
    classes = np.zeros((ACROSS, ACROSS), int)
    classes[1, 1], classes[8, 8] = 1, 2
    output = run(classes, smooth)
    assert "too few to hold any out" in output
    assert "OA" not in output
    assert hsitools.evaluate("scene_svm.tif", "labels.gpkg").oa == 1


def test_four_polygons_give_no_figure(smooth):
    classes = np.zeros((ACROSS, ACROSS), int)
    classes[1, [1, 8]], classes[8, [1, 8]] = 1, 2
    validation = json.loads(run(classes, smooth, "--json", "--report", "r.html"))["validation"]
    assert validation["oa"] is validation["oa_interval"] is None
    assert "Held-out accuracy" not in Path("r.html").read_text("utf-8")


def test_the_interval_is_in_the_summary_the_json_and_the_reports_headline(smooth):
    classes = np.zeros((ACROSS, ACROSS), int)
    classes[1, 1::4], classes[8, 1::4] = 1, 2
    output = run(classes, smooth, "--report", "r.html")
    validation = json.loads(run(classes, smooth, "--json", "--overwrite"))["validation"]
    low, high = validation["oa_interval"]
    # Six polygons that are all right do not show that the map is.
    assert validation["groups"] == 6 and 0.5 < low < 0.7 and high == validation["oa"] == 1
    assert f"OA 100.0% (95% interval {low:.1%} to 100.0%)" in output and "fail" not in output
    assert f"95% interval {low:.1%} to 100.0%" in Path("r.html").read_text("utf-8").partition("<h2>")[0]


def test_the_summary_names_the_classes_that_fail(cli, classes, smooth):
    run(classes, smooth)
    # Every fifth polygon of ash is called yew, and the real yews have no label.
    classes[classes == 4] = 0
    classes.flat[np.flatnonzero(classes == 1)[::5]] = 4
    output = cli(f"run svm scene.tif --labels {write_polygons(classes)} -o other.tif").stdout
    (line,) = [line for line in output.splitlines() if line.startswith("Classes that fail: yew (")]
    assert "mistaken for ash" in line and "elm" not in line


def test_labels_from_a_map_of_the_scene_give_no_accuracy(classes, smooth):
    run(classes, smooth)
    hsitools.run("kmeans", "scene.tif", "clusters.tif", clusters=4)
    hsitools.relabel("clusters.tif", {1: "a", 2: "b", 3: "c", 4: "d"}, output="named.tif", sieve=20)
    hsitools.vectorize("named.tif", "named.gpkg")
    predicted = hsitools.load_model("clusters.model").predict("scene.tif")
    Path("renamed.tif").write_bytes(Path("scene.tif").read_bytes())
    method = LinearDiscriminantAnalysis()
    for scene, labels, field in [
        ("scene.tif", "named.gpkg", "name"),
        ("scene.tif", predicted, None),
        ("scene.tif", ["named.tif", "named.gpkg:classes"], "name"),
        ("renamed.tif", "named.tif", None),
    ]:
        found = validation_of(method, scene, labels, label_field=field)
        assert found["oa"] is None and "map that kmeans made of scene.tif" in found["description"]

    part = hsitools.open_cube("renamed.tif")[:, :80]
    found = validation_of(method, part, "named.tif")
    assert found["oa"] > 0.9 and "agreement with that map" in found["description"]
    hsitools.vectorize(write_raster("truth.tif", in_pixels(classes)[None]), "named.gpkg", overwrite=True)
    found = validation_of(method, "scene.tif", "named.gpkg", label_field="class")
    assert found["oa"] > 0.9 and "agreement" not in found["description"]

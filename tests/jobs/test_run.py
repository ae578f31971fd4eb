"""The main job, as a user meets it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
import xarray as xr
from affine import Affine
from rio_cogeo.cogeo import cog_validate

import hsitools
from hsitools.testing import synthetic_scene


@pytest.fixture
def scene():
    scene = synthetic_scene()
    scene.write("scene.tif")
    return scene


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_run_writes_a_map_on_the_scene_s_grid_and_a_model(cli, scene):
    scene.values[..., 5] = 0
    rotated = replace(scene.grid, transform=scene.grid.transform @ Affine.rotation(33))
    replace(scene, grid=rotated).write("scene.tif")
    result = cli("run kmeans scene.tif -k 4")
    assert "Bands dropped: 6 (constant)" in result.stdout
    assert "scene_kmeans.model" in result.stdout
    assert not result.stderr
    assert cog_validate("scene_kmeans.tif", quiet=True)[0]
    with rasterio.open("scene_kmeans.tif") as raster:
        assert (raster.transform, raster.crs, raster.nodata) == (rotated.transform, rotated.crs, 0)
        assert json.loads(raster.tags()["HSITOOLS_OPTIONS"])["clusters"] == 4
        labels = raster.read(1)
    assert len(set(zip(labels.flat, scene.truth.flat, strict=True))) == 4
    assert (np.diff(np.bincount(labels.ravel())[1:]) <= 0).all()
    assert not list(Path().glob(".*"))


def test_the_command_apply_and_python_give_one_map(cli, scene, read):
    cli("run fcm scene.tif -k 5 --seed 3")
    cli("apply scene_fcm.model scene.tif -o applied.tif")
    cube = hsitools.open_cube("scene.tif")
    labels = hsitools.fit("fcm", cube, clusters=5, seed=3, cache=False).predict(cube)
    assert labels.chunks
    hsitools.write_map(labels, "python.tif")
    part = hsitools.load_model("scene_fcm.model").predict(cube[:, 5:30, 7:])
    assert np.array_equal(read("scene_fcm.tif"), read("applied.tif"))
    assert np.array_equal(read("scene_fcm.tif"), read("python.tif"))
    assert np.array_equal(read("scene_fcm.tif")[5:30, 7:], part)


def test_memberships_confidence_and_report_agree_with_the_map(cli, scene, read):
    scene.values[:5] = -9999
    scene.write("scene.tif")
    extras = "--confidence c.tif --memberships m.tif --report r.html"
    cli(f"run fcm scene.tif -k 4 -o map.tif {extras} --tile-size 20")
    with rasterio.open("m.tif") as raster:
        shares = raster.read()
    assert np.isnan(shares[:, :5]).all()
    assert np.allclose(shares[:, 5:].sum(axis=0), 1, atol=1e-5)
    assert np.array_equal(shares[:, 5:].argmax(axis=0) + 1, read("map.tif")[5:])
    assert np.array_equal(read("c.tif"), shares.max(axis=0), equal_nan=True)
    assert "Cluster 4" in Path("r.html").read_text("utf-8")
    assert "up to date" in cli("run fcm scene.tif -k 4 -o map.tif --report r.html").stdout


def test_the_report_s_spectra_are_those_of_the_classes(scene, read, monkeypatch):
    reports = []
    monkeypatch.setattr("hsitools.reports.page.write_report", lambda path, report: reports.append(report))
    monkeypatch.setattr("hsitools.jobs.glance.SIDE", 20)
    hsitools.run("kmeans", "scene.tif", "map.tif", clusters=4, report="r.html", tile_size=17)
    labels, values = read("map.tif")[::3, ::3], scene.values[::3, ::3]
    hsitools.apply("map.model", "scene.tif", "b.tif", confidence="c.tif", report="b.html")
    assert all(np.allclose(report.confidence, read("c.tif")[::3, ::3]) for report in reports)
    assert np.array_equal(reports[0].labels, labels)
    assert np.allclose(reports[0].mean, [values[labels == value].mean(axis=0) for value in (1, 2, 3, 4)])
    assert np.allclose(reports[0].spread[1], values[labels == 2].std(axis=0))


def test_an_edited_legend_merges_labels_and_memberships(cli, scene, read):
    cli("run fcm scene.tif -k 3 -o map.tif --memberships m.tif")
    Path("legend.csv").write_text("value,name\n1,Crop\n2,Water\n3,Crop\n")
    cli("apply map.model scene.tif -o named.tif --legend legend.csv --memberships merged.tif")
    assert np.array_equal(read("named.tif"), np.array([0, 1, 2, 1])[read("map.tif")])
    with rasterio.open("m.tif") as before, rasterio.open("merged.tif") as after:
        assert after.descriptions == ("Crop", "Water")
        assert np.allclose(after.read(1), before.read(1) + before.read(3))


@pytest.mark.parametrize(
    ("dtype", "fill", "nodata"), [("int16", -1, -1), ("int16", 0, None), ("float32", np.nan, None)]
)
def test_nodata_is_label_0_and_has_no_part_in_the_fit(scene, dtype, fill, nodata):
    scene = replace(scene, values=scene.values.astype(dtype), nodata=nodata)
    cropped = scene.cube()[:, 10:]
    expected = hsitools.fit("kmeans", cropped, clusters=7).predict(cropped).values
    scene.values[:10] = fill
    labels = hsitools.fit("kmeans", scene.write("holed.tif"), clusters=7).predict("holed.tif").values
    assert not labels[:10].any()
    assert np.array_equal(labels[10:], expected)


def test_a_pixel_with_a_few_missing_bands_is_labelled(scene):
    model = hsitools.fit("kmeans", "scene.tif", clusters=4)
    expected = model.predict("scene.tif").values
    scene.values[7, :, 3:5] = scene.values[8, :, -1] = scene.values[9, :, 2:20] = -9999
    expected[9] = 0
    assert np.array_equal(model.predict(scene.cube()), expected)


def test_the_same_command_is_up_to_date_and_another_must_overwrite(cli, scene):
    assert cli("run kmeans scene.tif -k 4 --json")["scenes"][0]["status"] == "done"
    before = files()
    assert cli("run kmeans scene.tif -k 4 --json")["scenes"][0]["status"] == "up-to-date"
    assert "--overwrite" in cli("run kmeans scene.tif -k 5", status=1).stderr
    assert files() == before
    with rasterio.open("scene_kmeans.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.write(np.ones((1, 48, 56), "uint8"))
    edited = Path("scene_kmeans.tif").read_bytes()
    assert len(cli("run kmeans scene.tif -k 4 --confidence c.tif --json")["scenes"][0]["classes"]) == 4
    assert Path("c.tif").exists()
    assert Path("scene_kmeans.tif").read_bytes() == edited
    assert len(cli("run kmeans scene.tif -k 5 --overwrite --json")["scenes"][0]["classes"]) == 5
    synthetic_scene(seed=1).write("scene.tif")
    assert "exists" in cli("run kmeans scene.tif -k 5", status=1).stderr


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run kmeans absent.tif", 1, "absent.tif"),
        ("run kmeans empty.tif", 1, "empty"),
        ("run kmeans cut.tif -o new/folder/map.tif", 1, "cut.tif"),
        ("run kmeans notes.txt", 1, "notes.txt"),
        ("run kmeans blank.tif -o new/folder/map.tif", 1, "no valid pixel"),
        ("run kmeans three.tif -k 4", 1, "distinct pixels (3)"),
        ("run kmeans scene.tif -o scene.tif --overwrite", 1, "is an input"),
        ("run kmeans scene.tif --confidence scene.tif --overwrite", 1, "is an input"),
        ("run kmeans scene.tif -o three.tif", 1, "exists"),
        ("run kmeans scene.tif -o notes.txt/map.tif", 1, "not a writable folder"),
        ("run kmeans scene.tif -o map.png", 1, ".tif"),
        ("run kmeans scene.tif -o a.tif --confidence a.tif", 2, "same name"),
        ("run kmeans scene.tif three.tif -o a.tif", 2, "folder"),
        ("run kmeans scene.tif --legend notes.txt", 1, "notes.txt"),
        ("run kmeans scene.tif --device cuda:99", 1, "not available"),
        ("run kmeans scene.tif --device tpu", 2, "--device"),
        ("run kmeans scene.tif --memory lots", 2, "--memory"),
        ("run kmeans scene.tif -k 1", 2, "--clusters"),
        ("run kmeans scene.tif -k many", 2, "--clusters"),
        ("run kmeans scene.tif --labels three.tif", 2, "no labels"),
        ("run fcm scene.tif --fuzzifier nan", 2, "--fuzzifier"),
        ("run svm scene.tif", 2, "--labels"),
        ("run kmaens scene.tif", 2, "Did you mean kmeans?"),
        ("apply notes.txt scene.tif", 1, "not an hsitools model"),
        ("apply absent.model scene.tif", 1, "no model file"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(cli, scene, line, status, words):
    Path("empty.tif").touch()
    Path("notes.txt").write_text("field notes")
    Path("cut.tif").write_bytes(scene.write("cut.tif").read_bytes()[:50_000])
    replace(scene, values=np.full_like(scene.values, -9999)).write("blank.tif")
    replace(scene, values=scene.values[0, scene.truth % 3]).write("three.tif")
    before = files()
    message = cli(line, status).stderr
    assert words in message
    assert len(message.splitlines()) <= 2 + 3 * (status == 2)
    assert files() == before


def test_python_refuses_an_unknown_or_impossible_option(scene):
    for options, words in [
        ({"cluster": 4}, "no option cluster"),
        ({"seed": 1.5}, "--seed"),
        ({"workers": 0}, "workers must be at least 1, not 0"),
    ]:
        with pytest.raises(hsitools.OptionError, match=words):
            hsitools.fit("kmeans", "scene.tif", **options)


def test_write_map_never_replaces_the_scene(scene):
    labels = hsitools.fit("kmeans", "scene.tif", clusters=4).predict("scene.tif")
    with pytest.raises(hsitools.HsiError, match="is an input"):
        hsitools.write_map(labels.compute(), "scene.tif", overwrite=True)


def test_a_model_that_was_changed_is_not_up_to_date(scene):
    model = hsitools.fit("kmeans", "scene.tif", clusters=4)
    hsitools.apply(model, "scene.tif")
    model.output.order.reverse()
    with pytest.raises(hsitools.HsiError, match="exists"):
        hsitools.apply(model, "scene.tif")


def test_what_is_no_scene_is_named(scene):
    for source, words in [(scene.cube().to_dataset(name="r"), "Dataset"), ("\udcff.tif", "not valid UTF-8")]:
        with pytest.raises(hsitools.HsiError, match=words):
            hsitools.run("kmeans", source)


def test_debug_shows_the_error_itself(cli):
    with pytest.raises(hsitools.HsiError):
        cli("run kmeans absent.tif --debug")


@pytest.mark.parametrize("output", ["features.tif", "features.zarr"])
def test_features_open_in_gdal_and_xarray(cli, probe, scene, output):
    scene.values[:3] = -9999
    scene.write("scene.tif")
    cli("run probe scene.tif -k 4")
    cli(f"features scene_probe.model scene.tif -o {output} --tile-size 20")
    expected = hsitools.load_model("scene_probe.model").features("scene.tif", cache=False).values
    assert expected.shape == (3, 48, 56)
    assert np.array_equal(np.isnan(expected[0]), scene.values[..., 0] == -9999)
    with rasterio.open(output if output.endswith(".tif") else f'ZARR:"{output}":/features:1') as raster:
        assert (raster.crs, raster.transform) == (scene.grid.crs, scene.grid.transform)
        assert np.array_equal(raster.read(min(2, raster.count)), expected[1], equal_nan=True)
    if output.endswith(".zarr"):
        assert np.array_equal(xr.open_zarr(output)["features"], expected, equal_nan=True)
    assert "exists" in cli(f"features scene_probe.model scene.tif -o {output}", status=1).stderr


@pytest.mark.parametrize("line", ["--help", "run --help", "run edfcc --help", "plugins"])
def test_help_imports_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", "hsitools", *line.split()]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "xarray", "numpy", "rasterio", "dask"}


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_progress_bars(probe, scene):
    ours, theirs = os.openpty()
    line = "run probe scene.tif -k 4 --tile-size 16 --delay 0.1"
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-m", "hsitools", *line.split()], stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    assert b"Mapping scene.tif" in shown
    assert b"0:00:0" in shown


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is there")
def test_asking_for_cuda_without_one_is_an_error(cli, scene):
    assert "--device cpu" in cli("run kmeans scene.tif --device cuda", status=1).stderr


def test_spatial_adds_nothing_to_a_method_that_smooths_by_itself(scene):
    plain, asked = (
        hsitools.fit("autocluster", "scene.tif", clusters=4, spatial=flag) for flag in (False, True)
    )
    assert asked.digest == plain.digest
    assert "chooses its own" in asked.account["notes"][0]


def test_points_of_a_multipoint_that_miss_the_scene_are_reported(cli, scene):
    def feature(name, *cells):
        points = [scene.grid.transform @ (column + 0.5, row + 0.5) for row, column in cells]
        geometry = {"type": "MultiPoint", "coordinates": points}
        return {"type": "Feature", "properties": {"class": name}, "geometry": geometry}

    features = [feature("a", (1, 1), (20, 1), (900, 1), (901, 1)), feature("b", (1, 50), (40, 50))]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    Path("points.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})
    )
    summary = cli("run svm scene.tif --labels points.geojson").stdout
    assert "2 parts of features" in summary
    assert "too few" in summary

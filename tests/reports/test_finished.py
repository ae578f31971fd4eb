import base64
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import rasterio
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from rasterio import Affine
from xarray import DataArray

import hsitools
from hsitools import Legend
from hsitools.testing import synthetic_scene


@pytest.fixture
def scene():
    made = synthetic_scene(40, 60, bands=24)
    made.values[:4] = -9999
    made.write("scene.tif")
    return made


def page(path):
    return Path(path).read_text(encoding="utf-8")


def means(path):
    Path("got.csv").write_bytes(base64.b64decode(re.search('text/csv;base64,(.*?)"', page(path))[1]))
    table = pandas.read_csv("got.csv", index_col="name", dtype={"name": str})
    return table.filter(regex=r"^\d")


def like_scene(path, values, move=None, **changes):
    with rasterio.open("scene.tif") as raster:
        place = {"crs": raster.crs, "transform": raster.transform @ (move or Affine.identity())}
    with rasterio.open(
        path, "w", "GTiff", *values.shape[::-1], 1, dtype=values.dtype, **place, **changes
    ) as raster:
        raster.write(values, 1)


def test_a_relabelled_map_finds_its_scene(scene, cli, read):
    cli("run kmeans scene.tif -k 3 -o map.tif")
    hsitools.relabel("map.tif", {1: "<b>Water", 2: "Wood", 3: "Wood"}, output="named.tif", sieve=4)
    assert cli("report named.tif --json") == {"output": "named_report.html"}
    labels, text = read("named.tif"), page("named_report.html")
    np.testing.assert_allclose(
        means("named_report.html").loc[["<b>Water", "Wood"]],
        [scene.values[labels == value].mean(axis=0) for value in (1, 2)],
        rtol=1e-4,
    )
    for said in ("Made by kmeans", "3 became 2, sieved at 4 pixels", f"<td>{(labels == 2).sum():,}</td>"):
        assert said in text
    assert "<b>Water" not in text
    Path("scene.tif").write_text("something else")
    assert "does not serve" in cli("report named.tif -o without.html").stderr
    Path("scene.tif").unlink()
    assert "No scene was found" in cli("report named.tif -o alone.html").stderr
    assert "Spectra" not in page("alone.html")


@pytest.mark.parametrize("side", [800, 8])
def test_another_programs_map_may_lie_on_another_grid(scene, monkeypatch, side):
    monkeypatch.setattr("hsitools.reports.finished.SIDE", side)
    labels = np.random.default_rng(0).integers(0, 2, (12, 25)).astype(np.int16)
    like_scene("other.tif", labels, Affine.translation(-6, 0) @ Affine.scale(3), nodata=-1)
    hsitools.report("other.tif", "other.html", scene="scene.tif")
    step = -(-25 // side)
    under = np.pad(scene.values, ((0, 0), (6, 9), (0, 0)), constant_values=-9999)[1:36:3, 1::3][
        ::step, ::step
    ]
    expected = [
        under[(labels[::step, ::step] == value) & (under[..., 0] > 0)].mean(axis=0) for value in (0, 1)
    ]
    np.testing.assert_allclose(means("other.html").loc[["0", "1"]], expected, rtol=1e-4)
    assert "has no spectra for" in page("other.html")
    assert f"<td>{labels.sum()}</td>" in page("other.html")


def test_a_mosaic_reads_the_scenes_of_its_maps(scene, cli, read):
    scene.write("east.tif")
    with rasterio.open("east.tif", "r+") as raster:
        raster.transform @= Affine.translation(60, 0)
    cli("run kmeans scene.tif east.tif -k 2 -o maps/")
    assert not cli("report maps/kmeans_mosaic.vrt -o all.html -q").output
    labels, values = read("maps/kmeans_mosaic.vrt"), np.hstack([scene.values] * 2)
    np.testing.assert_allclose(means("all.html").iloc[0], values[labels == 1].mean(axis=0), rtol=1e-4)
    assert "east.tif" in page("all.html")


def test_scores_have_the_figures_and_detections_of_their_run(scene, cli):
    cli("run rx scene.tif -o rx.tif --report run.html")
    cli("report rx.tif -o later.html")
    during, later = (re.findall("<td>(.*?)</td>", page(path)) for path in ("run.html", "later.html"))
    assert during == later
    assert len(later) > 40


@pytest.mark.parametrize("values", [np.linspace(0, 0.5, 2400), np.arange(2400, dtype=np.int16)])
def test_another_programs_numbers_are_values(scene, values):
    like_scene("other.tif", values.reshape(40, 60))
    hsitools.report("other.tif", "other.html", scene="scene.tif")
    assert f"<td>{values.max():g}</td>" in page("other.html")
    assert "Statistics" in page("other.html")


@pytest.mark.parametrize("values", [[[0, 0]], [[7]], [[np.nan, np.nan]], [[0.5, 0.5]]])
@pytest.mark.parametrize("output", ["bare.html", "bare.png"])
def test_an_array_with_little_in_it_gets_a_report(values, output):
    assert hsitools.report(DataArray(values, dims=("y", "x")), output).stat().st_size > 1000


@pytest.mark.parametrize(
    ("place", "metres", "label"),
    [
        ({}, 20, "500 m"),
        ({"transform": Affine(0.001, 0, 10, 0, -0.001, 60), "crs": "EPSG:4326"}, 55.8, "1 km"),
    ],
)
def test_the_picture_has_a_legend_and_a_true_scale_bar(save_map, cli, monkeypatch, place, metres, label):
    figures, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda *given, **more: figures.append(given[0]) or save(*given, **more)
    )
    save_map(np.ones((30, 100), int), legend=Legend.build([1], ["$Lake$"], ["#ff00ff"]), **place)
    cli("report map.tif -o map.png")
    picture = np.asarray(Image.open("map.png").convert("RGB"))
    lake, black = (picture == (255, 0, 255)).all(axis=2), (picture == 0).all(axis=2)
    # The longest run of black below the axes.
    below = black[np.flatnonzero(lake.any(axis=1))[-1] + 20 :]
    bar = np.diff(np.flatnonzero(np.diff(below.ravel())))[::2].max()
    length = {"500 m": 500, "1 km": 1000}[label]
    assert bar / np.median(lake.sum(axis=1)[lake.any(axis=1)]) == pytest.approx(
        length / 100 / metres, rel=0.02
    )
    texts = [text.get_text() for text in figures[0].findobj(Text)]
    assert "$Lake$" in texts
    assert any(text.startswith(label) for text in texts)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("map.tif -o map.docx", 2, ".html"),
        ("map.tif -o kept.png", 1, "--overwrite"),
        ("map.tif --band 1", 2, "--band"),
        ("map.tif --scene scene.tif", 1, "does not overlap"),
        ("absent.tif", 1, "absent.tif"),
    ],
)
def test_bad_commands_write_nothing(scene, save_map, cli, command, status, message):
    save_map([[1, 2]], transform=Affine(20, 0, 300_000, 0, -20, 1_000_000))
    Path("kept.png").write_text("a photograph")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(f"report {command}", status).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("fitted", "applied"), [({"scale": 0.1}, {}), ({}, {"scale": 0.1})])
def test_an_applied_map_s_scene_is_read_as_it_was_for_the_map(scene, read, fitted, applied, lazy):
    for name, options in (("first.tif", fitted), ("second.tif", applied)):
        valid = scene.values[4:]
        replace(scene, values=valid // 2 * (10 if options else 1), grid=replace(scene.grid, height=36)).write(
            name
        )
    model = hsitools.fit("kmeans", "first.tif", clusters=2, bands="3-", **fitted)
    if lazy:
        hsitools.write_map(model.predict("second.tif", **applied), "map.tif")
    else:
        hsitools.apply(model, "second.tif", "map.tif", **applied)
    hsitools.report("map.tif", "map.html")
    expected = [(valid // 2)[read("map.tif") == value, 2:].mean(axis=0) for value in (1, 2)]
    np.testing.assert_allclose(means("map.html"), expected, rtol=1e-4)
    assert ("read with bands=3-, scale=0.1." in page("map.html")) == bool(applied)


def test_the_report_on_values_does_without_torch(scene):
    hsitools.run("pca", "scene.tif", "values.tif", components=2)
    script = "import hsitools, sys; hsitools.report('values.tif'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"

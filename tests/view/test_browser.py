"""`hsitools view` as an analyst uses it, in Chromium. Every step waits for a condition, never for a time."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
from affine import Affine
from click.testing import CliRunner
from PIL import Image

import hsitools
from hsitools.cli import main
from hsitools.maps.open import open_map
from hsitools.testing import synthetic_scene

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect = playwright.expect

PATIENCE_MS = 180_000
MARKUP, FORMULA, TEX = "<img src=x onerror=window.hacked=1>", "=1+1", "$$x$$"
MODEL = "window.Bokeh?.documents?.[0]?.get_model_by_name"


def quarters():
    """Four materials, one in each quarter of a grid that is south-up and rotated."""
    scene = synthetic_scene(64, 80)
    truth = np.kron([[1, 2], [3, 4]], np.ones((32, 40))).astype(np.uint8)
    means = np.array([scene.values[scene.truth == value].mean(axis=0) for value in (1, 2, 3, 4)])
    values = means[truth - 1] + np.random.default_rng(0).normal(0, 60, scene.values.shape)
    grid = replace(scene.grid, transform=scene.grid.transform @ Affine.rotation(20) @ Affine.scale(1, -1))
    return replace(scene, values=values.astype(np.int16), truth=truth, grid=grid)


SCENE = quarters()


class Analyst:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def until(self, script):
        self.page.wait_for_function(script.replace("model(", f"{MODEL}("), polling=100)

    def data(self, name, column):
        return self.page.evaluate(f"{MODEL}('{name}').data.{column}.map(cell => Array.from(cell))")

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def sees(self, text, where="body"):
        expect(self.page.locator(where).get_by_text(text).first).to_be_visible()

    def type(self, field, text):
        field.fill(text)
        field.press("Enter")

    def spot(self, row, column):
        """Where on the screen a place in the scene is."""
        left, right, bottom, top = self.page.evaluate(
            f"(p => [p.x_range.start, p.x_range.end, p.y_range.start, p.y_range.end])({MODEL}('canvas'))"
        )
        box = self.page.locator("#canvas").bounding_box()
        x, y = (column - left) / (right - left), (row - top) / (bottom - top)
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def click(self, row, column):
        self.page.mouse.click(*self.spot(row, column))

    def sees_color(self, row, column, color):
        """On the screen itself. Each try waits for the browser to draw a frame."""
        for _ in range(200):
            x, y = self.spot(row, column)
            shot = self.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
            if (found := Image.open(io.BytesIO(shot)).getpixel((0, 0))[:3]) == color:
                return
        pytest.fail(f"Row {row}, column {column} is {found}, not {color}.")

    def wait_for_pictures(self):
        self.until("model('scene')?.data.complete[0] && model('layer').data.complete[0]")


@pytest.fixture
def analyst():
    hsitools.spectra(SCENE.write("scene.tif"), by=SCENE.write_truth("map.tif"), output="library.csv")
    command = [sys.executable, "-m", "hsitools", "view", "scene.tif", "--map", "map.tif", "--no-browser"]
    expect.set_options(timeout=PATIENCE_MS)
    with (
        subprocess.Popen([*command, "--library", "library.csv"], stdout=subprocess.PIPE, text=True) as server,
        playwright.sync_playwright() as driver,
    ):
        try:
            browser = driver.chromium.launch(executable_path=CHROMIUM, timeout=PATIENCE_MS)
            page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
            page.set_default_timeout(PATIENCE_MS)
            url = server.stdout.readline().strip()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
            page.goto(url)
            yield Analyst(page, server)
            assert not faults
        finally:
            server.kill()


def test_an_analyst_looks_names_draws_trains_and_saves(analyst, read):
    for step in (look, name, draw, reload, train, save, leave):
        step(analyst, read)
        assert analyst.page.locator("img").count() == 0 and not analyst.page.evaluate("window.hacked")


def look(analyst, read):
    page = analyst.page
    analyst.wait_for_pictures()
    assert analyst.spot(0, 0)[1] > analyst.spot(64, 0)[1], (
        "The first row of a south-up grid is at the bottom."
    )
    page.locator("select[name=look]").select_option("Index")
    analyst.sees("NDVI", "#key")
    analyst.type(page.get_by_placeholder("NDVI, or"), "R9000 / R800")
    analyst.sees("R9000", "footer")
    page.locator("select[name=look]").select_option("One band")
    expect(page.locator("select[name=green]")).to_be_hidden()

    page.mouse.move(*analyst.spot(20, 30))
    page.mouse.wheel(0, -200)
    analyst.until("Math.abs(model('canvas').y_range.end - model('canvas').y_range.start) < 60")
    analyst.click(20.5, 30.5)
    analyst.sees("Row 20, column 30")
    analyst.until("model('curves').data.ys.length == 5")
    *_, best, mean, pixel = analyst.data("curves", "ys")
    assert pixel == SCENE.values[20, 30].tolist()
    np.testing.assert_allclose([mean, best], [SCENE.values[:32, :40].mean(axis=(0, 1))] * 2, rtol=1e-5)
    page.get_by_text("Remove continuum").click()
    analyst.until("Math.max(...model('curves').data.ys.at(-1)) < 1.001")
    analyst.press("Fit")
    analyst.until("Math.abs(model('canvas').y_range.end - model('canvas').y_range.start) > 64")

    analyst.press("Spectra")
    analyst.type(page.get_by_placeholder("Its name"), FORMULA)
    analyst.press("Collect")
    analyst.sees(FORMULA, "#chart-key")
    analyst.click(5.5, 20.5)
    analyst.sees("Row 5, column 20")
    analyst.press("Collect")
    page.locator("select[name=remove]").select_option(label=f"2. {FORMULA}")
    expect(page.locator("aside tr")).to_have_count(2)


def name(analyst, read):
    page = analyst.page
    analyst.press("Classes")
    for row, text in enumerate([MARKUP, TEX, "water"]):
        analyst.type(page.locator(".cell input").nth(row), text)
    analyst.sees(MARKUP, "#chart-key")
    page.locator("input[type=color]").first.fill("#ff00aa")
    slider = page.get_by_role("slider")
    slider.focus()
    slider.press("End")
    analyst.sees_color(10, 10, (255, 0, 170))
    analyst.press("4")
    analyst.sees_color(10, 10, (10, 12, 16))
    analyst.sees("1,280 pixels")
    page.locator("select[name=merge]").select_option(label="water")
    analyst.sees("4 classes → 3")
    analyst.press("Show all")
    analyst.sees_color(10, 10, (255, 0, 170))


def draw(analyst, read):
    page, drawn = analyst.page, 0
    analyst.press("Polygon")
    for text, left in ((MARKUP, 4), (FORMULA, 44)):
        analyst.type(page.get_by_placeholder("Type a new class"), text)
        analyst.sees(text, "#hint")
        for top, shift in ((2, 0), (22, 0), (12, 22)):
            for down, across in ((0, 0), (0, 8), (6, 8), (6, 0), (0, 0)):
                analyst.click(top + down, left + shift + across)
            analyst.until(f"model('polygons').data.xs.length == {(drawn := drawn + 1)}")
    analyst.press("Lasso")
    analyst.sees("Drag around")
    page.mouse.move(*analyst.spot(40, 10))
    page.mouse.down()
    for corner in ((40, 30), (55, 30), (55, 10)):
        page.mouse.move(*analyst.spot(*corner), steps=2)
    page.mouse.up()
    analyst.until("model('polygons').data.xs.length == 7")
    analyst.press("Erase")
    analyst.click(48, 22)
    analyst.until("model('polygons').data.xs.length == 6")


def reload(analyst, read):
    analyst.page.reload()
    analyst.wait_for_pictures()
    expect(analyst.page.locator("select[name=look]")).to_have_value("One band")
    analyst.until("model('polygons').data.xs.length == 6")
    analyst.sees_color(28, 30, (255, 0, 170))
    analyst.sees(f"{FORMULA} · 3")
    analyst.press("Classes")
    expect(analyst.page.locator(".cell input").nth(1)).to_have_value(TEX)


def train(analyst, read):
    page = analyst.page
    analyst.press("Draw and train")
    page.get_by_text("Use neighbours").click()
    page.get_by_text("Map", exact=True).click()
    analyst.press("Train")
    analyst.sees("Running svm")
    analyst.press("Inspect")
    analyst.click(50.5, 60.5)
    analyst.sees("Row 50, column 60")
    analyst.sees("Wrote scene_view")
    analyst.sees("100.0% held-out accuracy")
    analyst.sees(re.compile(r"95% interval [5-7]\d\.\d% to (99\.\d|100\.0)%"))
    analyst.sees(MARKUP, "aside table")
    made = Path("scene_view/svm_1.tif")
    labels, legend = read(made), open_map(made).legend
    assert legend.names[:2] == [MARKUP, FORMULA] and (labels[:32] == SCENE.truth[:32]).mean() > 0.99
    analyst.sees_color(28, 70, legend.entries[1].rgb)
    words = shlex.split(page.locator("code").inner_text(), posix=os.name != "nt")
    assert "--spatial" in words and CliRunner().invoke(main, [*words[1:-1], "again.tif"]).exit_code == 0
    np.testing.assert_array_equal(read("again.tif"), labels)


def save(analyst, read):
    page = analyst.page
    Path("scene_labels.gpkg").write_text("mine")
    analyst.press("Save polygons")
    analyst.sees("scene_labels.gpkg exists already")
    assert Path("scene_labels.gpkg").read_text() == "mine"
    analyst.press("Replace")
    analyst.sees("Saved scene_labels.gpkg")
    polygons = geopandas.read_file("scene_labels.gpkg")
    assert polygons["class"].tolist() == [MARKUP] * 3 + [FORMULA] * 3 and polygons.crs.to_epsg() == 32633
    in_pixels = polygons.affine_transform((~SCENE.grid.transform).to_shapely())
    np.testing.assert_allclose(in_pixels[0].bounds, (4, 2, 12, 8), atol=0.3)

    page.locator("select[name=map]").select_option("map.tif")
    analyst.press("Classes")
    analyst.sees("4 classes → 3")
    analyst.type(page.get_by_title("The name of the finished map").locator("input"), "../out.tif")
    analyst.press("Save map")
    analyst.sees("writes only within")
    analyst.type(page.get_by_title("The name of the finished map").locator("input"), "cover.tif")
    analyst.press("Save map")
    analyst.sees("hsitools relabel map.tif cover.csv -o cover.tif")
    legend = open_map("cover.tif").legend
    assert legend.names == [MARKUP, TEX, "water"] and legend.entries[0].color == "#ff00aa"
    np.testing.assert_array_equal(read("cover.tif"), SCENE.truth.clip(max=3))

    analyst.press("Spectra")
    analyst.press("Save spectra")
    analyst.sees("Saved scene_spectra.csv")
    assert Path("scene_spectra.csv").read_text("utf-8").splitlines()[1].startswith(f"'{FORMULA},20,30,")
    np.testing.assert_array_equal(hsitools.open_library("scene_spectra.csv")[0], SCENE.values[20, 30])


def leave(analyst, read):
    analyst.press("Undo")
    analyst.until("model('polygons').data.xs.length == 7")
    analyst.server.terminate()
    if os.name != "nt":
        assert analyst.server.wait(PATIENCE_MS / 1000) == 0
        assert len(geopandas.read_file("scene_unsaved_labels_1.gpkg")) == 7

"""Naming, drawing and saving, without a page."""

import csv
import queue
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
from affine import Affine
from click.testing import CliRunner

import hsitools
from hsitools.cli import main
from hsitools.errors import HsiError
from hsitools.grid import Grid
from hsitools.io.labels.features import read_features
from hsitools.maps.open import open_map
from hsitools.testing import synthetic_scene
from hsitools.view import saving, training
from hsitools.view.commands import run_command
from hsitools.view.curves import curves_of, describe_pixel
from hsitools.view.layers import ValueLayer
from hsitools.view.mosaic import Mosaic
from hsitools.view.session import Session

SCENE = synthetic_scene()
UTM = SCENE.grid.transform
GRIDS = {
    "north up": SCENE.grid,
    "south up": replace(SCENE.grid, transform=UTM @ Affine.scale(1, -1)),
    "rotated": replace(SCENE.grid, transform=UTM @ Affine.rotation(53)),
    "degrees": replace(
        SCENE.grid, transform=Affine(1e-4, 0, 13, 0, -1e-4, 52), crs=rasterio.CRS.from_epsg(4326)
    ),
    "no CRS": replace(SCENE.grid, crs=None),
    "unplaced": Grid(48, 56),
}


def box(top, left, bottom, right):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def until(session, action, condition):
    changes = queue.Queue()
    session.listeners.add(lambda: changes.put(None))
    session.attempt(action)
    while not condition():
        changes.get(timeout=300)


def outcome(session, action):
    """The message that ends something done in the background, or None if a question comes instead."""
    session.say()
    asked = session.question
    until(
        session,
        action,
        lambda: session.message.kind in ("done", "error") or session.question not in (None, asked),
    )
    return None if session.question else session.message.text


def shown(session):
    return Mosaic(session.tiles, session.layer.pixels, session.scene.grid.whole, 1).complete()[..., 0]


@pytest.fixture
def session():
    session = Session(SCENE.write("scene.tif"), SCENE.write_truth("map.tif"))
    yield session
    session.close()


@pytest.mark.parametrize("grid", GRIDS)
def test_polygons_label_the_pixels_that_they_were_drawn_on(grid):
    rows, columns = np.indices(SCENE.truth.shape)
    values = np.dstack([rows + 1, columns + 100, rows * columns + 200]).astype(np.int16)
    session = Session(replace(SCENE, values=values, wavelengths=None, grid=GRIDS[grid]).write("scene.tif"))
    session.drawing.choose("=1+1")
    session.drawing.add(box(2, 10, 6, 20))
    session.drawing.choose("b")
    session.drawing.add(box(40, -5, 60, 3))
    assert outcome(session, lambda: saving.save_polygons(session, "drawn")) == "Saved drawn.gpkg"
    means = hsitools.spectra("scene.tif", by="drawn.gpkg", label_field="class")
    assert means["name"].values.tolist() == ["=1+1", "b"] and means["pixels"].values.tolist() == [40, 24]
    assert means[:, :2].values.tolist() == [[4.5, 114.5], [44.5, 101]]
    again = Session("scene.tif").drawing
    again.include(read_features("drawn.gpkg"), "class")
    assert again.colors == session.drawing.colors and not again.unsaved
    assert all(
        a.geometry.equals(b.geometry) for a, b in zip(again.shapes, session.drawing.shapes, strict=True)
    )


def test_clicks_make_a_polygon_that_can_be_changed_and_undone(session):
    drawing = session.drawing
    with pytest.raises(HsiError, match="class to draw"):
        drawing.click((1, 1), 0.5)
    drawing.choose("Water")
    for point in [(1, 1), (1, 1.1), (9, 9), (9, 1), (30, 30)]:
        drawing.click(point, 0.5)
    drawing.undo()
    for point in [(1, 9), (1.2, 1)]:
        drawing.click(point, 0.5)
    assert [shape.geometry.area for shape in drawing.shapes] == [32] and not drawing.draft
    drawing.choose(" water")
    assert drawing.name == "Water"
    drawing.choose("sand")
    drawing.assign((2, 5), 0.5)
    drawing.erase((20, 20), 0.5)
    assert [shape.name for shape in drawing.shapes] == ["sand"]
    drawing.erase((2, 5), 0.5)
    assert not drawing.shapes
    drawing.undo()
    drawing.undo()
    assert [shape.name for shape in drawing.shapes] == ["Water"]
    for corners in (box(-9, -9, 0, 0), [(1, 1), (2, 2), (3, 3)], [(1, 1)]):
        with pytest.raises(HsiError, match="encloses nothing"):
            drawing.add(corners)


def test_a_map_on_another_grid_lies_on_the_right_pixels():
    from rasterio.warp import calculate_default_transform, reproject

    grid, crs = SCENE.grid, rasterio.CRS.from_epsg(3035)
    bounds = rasterio.transform.array_bounds(48, 56, UTM)
    transform, width, height = calculate_default_transform(grid.crs, crs, 56, 48, *bounds, resolution=7)
    moved = np.zeros((height, width), np.uint8)
    reproject(SCENE.truth, moved, src_transform=UTM, src_crs=grid.crs, dst_transform=transform, dst_crs=crs)
    replace(SCENE, truth=moved, grid=Grid(height, width, transform, crs)).write_truth("map.tif")
    session = Session(SCENE.write("scene.tif"), "map.tif")
    np.testing.assert_array_equal(shown(session), SCENE.truth)
    replace(SCENE, grid=replace(grid, transform=Affine.translation(9000, 0) @ UTM)).write_truth("far.tif")
    with pytest.raises(HsiError, match="does not overlap"):
        session.show_layer("far.tif")
    assert session.layer.name == "map.tif"


def test_a_raster_of_values_shows_any_band(session):
    numbers = SCENE.values[..., :2] / np.float32(7)
    replace(SCENE, values=numbers, wavelengths=None).write("values.tif")
    session.show_layer("values.tif")
    assert isinstance(session.layer, ValueLayer) and session.classes is None
    session.layer.show(1)
    np.testing.assert_array_equal(shown(session), numbers[..., 1])
    session.probe(3, 4)
    assert describe_pixel(session) == [
        f"band 2: {numbers[3, 4, 1]:.4g}",
        "Row 3, column 4",
        "x 400135, y 5799895",
    ]


def test_another_program_s_class_0_is_shown_and_named(read):
    with rasterio.open(SCENE.write_truth("map.tif"), "r+") as raster:
        raster.write(SCENE.truth - 1, 1)
        raster.nodata = 255
    session = Session(SCENE.write("scene.tif"), "map.tif")
    np.testing.assert_array_equal(shown(session), np.array([0, 4, 1, 2, 3])[SCENE.truth])
    session.classes.rename(4, "zero")
    outcome(session, lambda: saving.save_map(session, "named.tif"))
    np.testing.assert_array_equal(read("named.tif"), shown(session))
    assert open_map("named.tif").legend.names[-1] == "zero"


def test_a_click_gives_the_pixel_its_class_s_mean_and_the_best_matches():
    hsitools.spectra(SCENE.write("scene.tif"), by=SCENE.write_truth("map.tif"), output="library.csv")
    session = Session("scene.tif", "map.tif", "library.csv")
    until(session, session.start, lambda: session.matcher and session.class_spectra)
    assert [curve.name for curve in curves_of(session)] == ["1", "2", "3", "4"]
    session.probe(7, 30)
    pixel, mean, best, *others = curves_of(session)
    value = SCENE.truth[7, 30]
    np.testing.assert_array_equal(pixel.values, SCENE.values[7, 30])
    np.testing.assert_allclose(mean.values, SCENE.values[SCENE.truth == value].mean(axis=0))
    assert best.name == mean.name == str(value) and len(others) == 2
    assert all(curve.values.max() == pytest.approx(1) for curve in curves_of(session, continuum=True))


def test_a_class_too_rare_for_the_survey_has_a_mean():
    scene = synthetic_scene(600, 600, 4)
    scene.truth[301:303, 17], scene.values[301:303, 17] = 9, (5, 6, 7, 8)
    session = Session(scene.write("scene.tif"), scene.write_truth("map.tif"))
    mean = session.spectra.of_classes(session.classes, session.tiles).mean([9])
    assert mean.values.tolist() == [5, 6, 7, 8] and mean.pixels == 2


def test_the_saved_map_is_what_was_shown_and_its_command_makes_it_again(session, read):
    layer = session.classes
    for value, name in {1: "=1+1", 2: "water", 3: "Water ", 4: "nodata"}.items():
        layer.rename(value, name)
    layer.recolor(1, "#ABCDEF")
    session.drawing.choose("road")
    session.drawing.add(box(0, 0, 2, 56))
    assert layer.unsaved
    said = outcome(session, lambda: saving.save_map(session, "-it's $HOME", paint=True))
    assert said.startswith("Saved") and "Classes that are nodata" in said
    saved, labels = open_map("./-it's $HOME.tif").legend, read("./-it's $HOME.tif")
    assert saved.names == ["=1+1", "water", "road"] and saved.entries[0].color == "#abcdef"
    np.testing.assert_array_equal(saved.palette[labels][2:], layer.palette()[SCENE.truth][2:])
    assert not layer.unsaved and "'=1+1" in Path("-it's $HOME.csv").read_text("utf-8")
    Path("-it's $HOME.tif").unlink()
    # On Windows it is for PowerShell, which doubles a quote.
    words = shlex.split(session.command.replace("it''s", "it'\"'\"'s"))
    assert CliRunner().invoke(main, words[1:]).exit_code == 0
    np.testing.assert_array_equal(read("./-it's $HOME.tif"), labels)


@pytest.mark.parametrize("name", ["out.tif", "out.csv", "out.tif.aux.xml"])
def test_no_file_is_replaced_before_the_user_agrees(session, name):
    Path(name).write_text("mine")
    assert outcome(session, lambda: saving.save_map(session, "out.tif")) is None
    assert session.question.names == [name] and [path.name for path in Path().glob("out*")] == [name]
    assert Path(name).read_text() == "mine"
    assert outcome(session, session.question.then) == "Saved out.tif, out.csv"
    assert outcome(session, lambda: saving.save_map(session, "out.tif")) is None


def test_a_saved_map_can_be_looked_at_corrected_and_saved_again(session):
    outcome(session, lambda: saving.save_map(session, "out.tif"))
    session.show_layer("out.tif")
    session.show_layer("map.tif")
    session.classes.rename(2, "oak")
    assert outcome(session, lambda: saving.save_map(session, "out.tif")) is None
    assert outcome(session, session.question.then) == "Saved out.tif, out.csv"
    session.show_layer("out.tif")
    assert session.classes.legend.names[1] == "oak"


def test_names_never_go_onto_a_map_that_replaced_the_one_they_were_for(session):
    until(session, session.start, lambda: session.classes.measures and session.class_spectra)
    session.classes.rename(2, "oak")
    replace(SCENE, truth=5 - SCENE.truth).write_truth("other.tif")
    Path("other.tif").replace("map.tif")
    assert "only out.csv was saved" in outcome(session, lambda: saving.save_map(session, "out.tif"))
    assert "oak" in Path("out.csv").read_text("utf-8") and not Path("out.tif").exists()
    session.show_layer("map.tif")
    np.testing.assert_array_equal(shown(session), 5 - SCENE.truth)


def test_a_map_from_elsewhere_hides_none_of_the_folder(tmp_path_factory):
    elsewhere = replace(SCENE, truth=5 - SCENE.truth).write_truth(tmp_path_factory.mktemp("b") / "map.tif")
    SCENE.write_truth("map.tif")
    session = Session(SCENE.write("scene.tif"), elsewhere)
    session.show_layer("map.tif")
    np.testing.assert_array_equal(shown(session), SCENE.truth)


def test_nothing_is_written_outside_the_folder_or_over_an_input(session, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    names = [f"../{outside.name}/a.tif", str(outside / "a.tif")]
    # Windows makes links only for privileged users.
    with suppress(OSError):
        Path("link").symlink_to(outside)
    if Path("link").is_symlink():
        Path("b.csv").symlink_to(outside / "b.csv")
        Path("scene_view").symlink_to(outside)
        names += ["link/a.tif", "b.tif"]
        assert "writes only within" in outcome(session, lambda: training.cluster(session, "kmeans", 4))
    for name in names:
        assert "writes only within" in outcome(session, lambda name=name: saving.save_map(session, name))
    for name, error in {
        "scene.tif": "is an input",
        "map": "is an input",
        "a.py": "End the name",
        "": "Type",
    }.items():
        assert error in outcome(session, lambda name=name: saving.save_map(session, name))
    assert not list(outside.iterdir())


@pytest.mark.parametrize("name", ["mine.csv", "mine.sli"])
def test_collected_spectra_open_as_a_library(session, name):
    for place, title in {(3, 4): "=1+1", (40, 50): ""}.items():
        session.probe(*place)
        session.collect(title)
    outcome(session, lambda: saving.save_spectra(session, name))
    library = hsitools.open_library(name)
    assert library["name"].values.tolist() == ["=1+1", "row 40 column 50"]
    np.testing.assert_array_equal(library, SCENE.values[[3, 40], [4, 50]])
    np.testing.assert_allclose(library.wavelength, SCENE.wavelengths, atol=1e-3)


def test_unsaved_work_is_rescued_under_new_names(session):
    assert not list(saving.rescue(session))
    Path("scene_unsaved_labels_1.gpkg").write_text("mine")
    session.classes.rename(2, "oak")
    session.drawing.choose("pine")
    session.drawing.add(box(1, 1, 5, 5))
    labels, legend = saving.rescue(session)
    assert labels.name == "scene_unsaved_labels_2.gpkg" and geopandas.read_file(labels)["class"][0] == "pine"
    assert [row["name"] for row in csv.DictReader(legend.read_text("utf-8-sig").splitlines())][1] == "oak"


def test_a_cube_in_memory_is_clustered_and_a_run_can_be_stopped():
    session = Session(SCENE.cube() * 2, bands="1-20")
    training.cluster(session, "kmeans", 4)
    with pytest.raises(HsiError, match="still running"):
        training.cluster(session, "kmeans", 4)
    assert outcome(session, session.run.stop) == "kmeans was stopped."
    name, progress = str(Path("cube_view/kmeans_1.tif")), []
    session.listeners.add(lambda: session.run and progress.append(session.run.progress))
    assert outcome(session, lambda: training.cluster(session, "kmeans", 4)) == f"Wrote {name}"
    assert any(line.startswith("100% Mapping") for line in progress)
    assert len(set(zip(shown(session).ravel(), SCENE.truth.ravel(), strict=True))) == 4
    assert session.command == f"hsitools.run('kmeans', cube, bands='1-20', clusters=4, output={name!r})"


def test_a_command_holds_no_secret():
    command = run_command(
        "svm", "https://me:word@host/a.tif?key=1", {"mask": "NDVI > 0.3", "keep_fill": True}
    )
    assert command == "hsitools run svm https://host/a.tif --mask 'NDVI > 0.3' --keep-fill"
    assert run_command("svm", "a.tif", {"keep_fill": False}) == "hsitools run svm a.tif"

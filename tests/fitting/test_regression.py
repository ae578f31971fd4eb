"""What the core does for every method that learns a measured number."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import torch
from labelling import write_raster, write_vector

import hsitools
from hsitools import HsiError, Method
from hsitools.stages import Linear
from hsitools.testing import synthetic_scene

PLACES = [(row, column) for row in range(2, 48, 8) for column in range(2, 56, 8)]


@pytest.fixture
def cover():
    """The truth of scene.tif: a mixture of two materials, with a lake in its lower right corner."""
    scene, random = synthetic_scene(), np.random.default_rng(0)
    one, other = (scene.values[scene.truth == value].mean(0) for value in (1, 2))
    truth = np.kron(random.random((6, 7)), np.ones((8, 8)))
    scene.values[:] = one + truth[..., None] * (other - one) + random.normal(0, 30, scene.values.shape)
    scene.values[46:, 54:] = random.normal(200, 30, (2, 2, 24))
    scene.write("scene.tif")
    return truth


def plots(values, side=3, places=PLACES):
    shapes = [shapely.box(column, row, column + side, row + side) for row, column in places]
    return write_vector("plots.gpkg", shapes, {"cover": values}, grid=synthetic_scene().grid)


def table(cover, **fields):
    with rasterio.open("scene.tif") as raster:
        rows = raster.read()[:, 2::8, 2::8].reshape(24, -1).T
    frame = pd.DataFrame(rows, columns=synthetic_scene().wavelengths)
    frame.assign(**{"cover": cover[2::8, 2::8].ravel()} | fields).to_csv("table.csv", index=False)


def mean_method(seen):
    """Predicts the mean of its targets everywhere."""

    def fit(data, options):
        seen.append(found := data.labelled())
        assert sum(len(batch.targets) for batch in data.batches(5)) == len(found.targets)
        return [Linear(weight=torch.zeros(1, data.channels), bias=found.targets.mean()[None])]

    return Method("mean", "", "regress", fit)


@pytest.mark.parametrize("source", ["plots", "points", "raster", "table"])
@pytest.mark.parametrize("method", ["gpr", "plsr"])
def test_each_source_gives_a_named_map_with_no_value_far_from_the_measurements(cli, cover, source, method):
    grid, values = synthetic_scene().grid, [cover[place] for place in PLACES]
    if source == "table":
        table(cover)
        given = "--library table.csv --label-field cover"
    elif source == "raster":
        sparse = np.where((np.indices(cover.shape) % 8 == 2).all(0), cover, np.nan)
        given = f"--labels {write_raster('truth.tif', sparse, grid.transform)}"
    elif source == "points":
        points = [shapely.Point(column + 0.5, row + 0.5) for row, column in PLACES]
        given = f"--labels {write_vector('points.gpkg', points, {'cover': values}, grid=grid)}"
    else:
        given = f"--labels {plots(values)}"
    validation = cli(f"run {method} scene.tif {given} -o out.tif --json")["validation"]
    assert validation["r2"] > 0.99 and validation["count"] == 42 and abs(validation["bias"]) < 0.01
    with rasterio.open("out.tif") as raster:
        assert raster.descriptions == ("value" if source == "raster" else "cover", "uncertainty")
        value, deviation = raster.read()
    assert np.isnan(value[46:, 54:]).all() and np.isnan(value).sum() == np.isnan(deviation).sum() == 4
    assert np.sqrt(np.nanmean((value - cover) ** 2)) < 0.015


def test_the_summary_and_the_report_tell_the_error_and_what_has_no_value(cli, cover):
    table(cover, cover2=["", "NA", "-9999", *cover[2::8, 2::8].ravel()[3:]])
    text = cli(
        "run plsr scene.tif --library table.csv --label-field cover2 -o out.tif --report r.html"
    ).output
    for said in ("3 of the table's 42 rows", "39 of 39 measurements", "R² ", "no value at 4", "far outside"):
        assert said in text
    assert Path("r.html").read_text("utf-8").count("<circle") == 39


@pytest.mark.parametrize("as_raster", [False, True])
def test_a_plot_is_one_measurement_whatever_its_size(cover, as_raster):
    boxes = [(0, 0, 20), *((30, column, 2) for column in range(0, 56, 8))]
    values, grid, seen = [9.0, *range(7)], synthetic_scene().grid, []
    labels = np.full(cover.shape, np.nan)
    for (row, column, side), value in zip(boxes, values, strict=True):
        labels[row : row + side, column : column + side] = value
    if not as_raster:
        shapes = [shapely.box(column, row, column + side, row + side) for row, column, side in boxes]
        labels = write_vector("plots.gpkg", shapes, {"cover": values}, grid=grid)
    model = hsitools.fit(mean_method(seen), "scene.tif", labels=labels)
    pixels, targets, _ = seen[-1]
    assert targets.tolist() == values and model.account["validation"]["count"] == 8
    assert pixels[0].numpy() == pytest.approx(
        hsitools.open_cube("scene.tif").values[:, :20, :20].mean((1, 2))
    )
    assert model.predict("scene.tif").values[:, 0, 0] == pytest.approx([np.mean(values)])


def test_validation_never_trains_on_what_it_scores(cover):
    noise, seen = np.random.default_rng(1).random(42), []
    validation = hsitools.fit(mean_method(seen), "scene.tif", labels=plots(noise)).account["validation"]
    held = [np.setdiff1d(noise.astype("f4"), fold.targets) for fold in seen[:-1]]
    errors = np.concatenate([float(fold.targets.mean()) - own for fold, own in zip(seen, held, strict=False)])
    stated = np.subtract(validation["predicted"], validation["measured"])
    assert len(errors) == 42 and np.sort(stated) == pytest.approx(np.sort(errors), abs=1e-5)
    assert validation["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.02)
    assert hsitools.fit("gpr", "scene.tif", labels="plots.gpkg").account["validation"]["r2"] < 0.1


def test_the_error_has_an_interval_and_a_map_of_the_scene_gives_none(cli, cover):
    plots(cover[tuple(np.transpose(PLACES))])
    result = cli("run plsr scene.tif --labels plots.gpkg -o out.tif --report r.html --json")["validation"]
    assert result["rmse_interval"][0] < result["rmse"] < result["rmse_interval"][1] < 2 * result["rmse"]
    assert "95% interval" in Path("r.html").read_text("utf-8")
    mapped = hsitools.load_model("out.model").predict("scene.tif")[0]
    again = hsitools.fit("plsr", "scene.tif", labels=mapped).account["validation"]
    assert again["rmse"] is None and "map that plsr made" in again["description"]


def test_scans_of_one_sample_are_held_out_together(cover):
    table(cover, name=[f"leaf {n // 3}" for n in range(42)], cover2=np.arange(42) // 3)
    hsitools.fit(mean_method(seen := []), "scene.tif", library="table.csv", label_field="cover2")
    assert len(seen) == 6 and all(
        set(fold.targets.unique(return_counts=True)[1].tolist()) == {3} for fold in seen
    )


def test_measurements_too_close_to_hold_out_still_give_a_map(cli, cover):
    plots(cover[6:10, 6:10].ravel(), 1, [(row, column) for row in range(6, 10) for column in range(6, 10)])
    result = cli("run gpr scene.tif --labels plots.gpkg -o out.tif --report r.html --json")
    assert result["validation"]["rmse"] is None and "too few" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("values", "problem"),
    [([2.5] * 42, r"is 2\.5, so there is nothing to learn"), ([1.5, 2, 3, 4, 5], "only 5 measurements")],
)
def test_measurements_that_teach_nothing_are_refused(cover, values, problem):
    with pytest.raises(HsiError, match=problem):
        hsitools.fit("gpr", "scene.tif", labels=plots(values, places=PLACES[: len(values)]))
    table(cover, cover2=[*values, *[""] * (42 - len(values))])
    with pytest.raises(HsiError, match=problem):
        hsitools.fit("plsr", "scene.tif", library="table.csv", label_field="cover2")


def test_a_table_needs_its_column_named(cover):
    table(cover)
    with pytest.raises(HsiError, match="other columns are: cover"):
        hsitools.fit("gpr", "scene.tif", library="table.csv")


@pytest.mark.parametrize("method", ["gpr", "plsr"])
def test_a_whole_raster_of_numbers_is_held_out_in_blocks(cover, method):
    numbers = np.full(cover.shape, np.nan)
    numbers[14:19, :48] = cover[14:19, :48]
    validation = hsitools.fit(method, "scene.tif", labels=numbers).account["validation"]
    assert validation["count"] == 240 and validation["r2"] > 0.9 and validation["folds"] > 1


def test_field_spectra_cover_pixels_in_other_light_but_not_other_materials(cover):
    table(cover)
    model, scene = (
        hsitools.fit("plsr", "scene.tif", library="table.csv", label_field="cover"),
        synthetic_scene(),
    )
    scene.values[:] = scene.values * np.linspace(0.75, 1.25, 56)[:, None]
    blank = np.isnan(model.predict(scene.cube()).values[0])
    assert not blank[scene.truth <= 2].any() and blank[scene.truth > 2].mean() > 0.9


def test_extrapolate_gives_every_pixel_a_value(cli, cover, read):
    table(cover)
    cli("run plsr scene.tif --library table.csv --label-field cover -o out.tif --extrapolate")
    assert np.isfinite(read("out.tif")).all()


def scaled_method(gain):
    """Predicts the first band, brought to the measured range and then `gain` times as far from its middle."""

    def fit(data, options):
        first = data.labelled().pixels[:, 0]
        weight = torch.eye(1, data.channels) * gain / (first.max() - first.min())
        return [Linear(weight=weight, bias=0.5 - weight[:, 0] * (first.max() + first.min()) / 2)]

    return Method("scaled", "", "regress", fit)


def test_a_result_far_outside_the_measured_range_is_no_value(cover):
    plots(values := [cover[place] for place in PLACES])
    free, bounded = (
        hsitools.fit(scaled_method(6), "scene.tif", labels="plots.gpkg", validate=False, extrapolate=on)
        .predict("scene.tif")
        .values[0, :46]
        for on in (True, False)
    )
    inside = (free >= min(values) - np.ptp(values)) & (free <= max(values) + np.ptp(values))
    assert 0.2 < inside.mean() < 0.8
    np.testing.assert_allclose(bounded, np.where(inside, free, np.nan), atol=1e-4)


def test_a_table_that_does_not_hold_on_the_scene_is_refused(cover):
    table(cover)
    options = {"library": "table.csv", "label_field": "cover", "validate": False}
    hsitools.fit(scaled_method(1), "scene.tif", **options)
    with pytest.raises(HsiError, match=r"table\.csv teaches does not hold on the scene"):
        hsitools.fit(scaled_method(6), "scene.tif", **options)
    assert (
        hsitools.fit(scaled_method(6), "scene.tif", extrapolate=True, **options).predict("scene.tif").max()
        > 2
    )

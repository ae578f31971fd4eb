from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS

import hsitools
from hsitools import Grid, HsiError, Legend, evaluate, points, relabel
from hsitools.io.rasters.write import write_labels
from hsitools.maps import open as opening
from hsitools.maps.area import AreaUnit

UTM = Affine(10, 0, 400_000, 0, -10, 5_800_000), CRS.from_epsg(32633)
NAMES = ["Oak", "Elm", "<b>Lake"]
RANDOM = np.random.default_rng(0)
TRUTH = np.repeat([1, 2, 3], [70, 25, 5])[None].repeat(120, 0)
MAPPED = np.where(RANDOM.random(TRUTH.shape) < 0.2, RANDOM.integers(1, 4, TRUTH.shape), TRUTH)


def write(path, values, names=NAMES, place=UTM, clusters=False):
    grid = Grid(*values.shape, *place)
    legend = Legend.build(np.setdiff1d(values, 0), names, clusters=clusters)
    write_labels(path, grid, [(grid.whole, values.astype(legend.dtype))], legend, {})
    return path


def under(frame, values, transform=UTM[0]):
    columns, rows = np.floor(~transform @ (frame.geometry.x.values, frame.geometry.y.values)).astype(int)
    return values[rows, columns]


def at_pixels(flat, answers, width=100, transform=UTM[0]):
    rows, columns = np.divmod(flat, width)
    where = gpd.points_from_xy(*transform @ (columns + 0.5, rows + 0.5))
    return gpd.GeoDataFrame({"class": np.broadcast_to(answers, len(flat))}, geometry=where, crs=32633)


def filled(**options):
    points(write("map.tif", MAPPED), "points.gpkg", overwrite=True, **options)
    frame = gpd.read_file("points.gpkg")
    return frame.assign(reference=np.array(NAMES)[under(frame, TRUTH) - 1])


def areas_of(result):
    return {row["name"]: row["area_ha"] for row in result.areas}


def test_the_worked_example_of_olofsson_2014(cli):
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped = np.repeat([1, 2, 3, 4], [2000, 1500, 32_000, 64_500]).reshape(250, 400)
    transform, random = Affine(300, 0, 440_000, 0, -300, 5e6), np.random.default_rng(0)
    flat = [random.choice(np.flatnonzero(mapped == h + 1), n, False) for h, n in enumerate(counts.sum(1))]
    answers = np.tile([1, 2, 3, 4], 4).repeat(counts.ravel())
    at_pixels(np.concatenate(flat), answers, 400, transform).to_file("points.gpkg")
    write("map.tif", mapped, None, (transform, UTM[1]))
    result = cli("evaluate map.tif points.gpkg --areas --json")
    published = [(21_158, 6158), (11_686, 3756), (285_770, 15_510), (581_386, 16_282)]
    for value, (row, (area, margin)) in enumerate(zip(result["areas"], published, strict=True), 1):
        assert (row["value"], row["area_ha"]) == (value, pytest.approx(area, abs=0.5))
        assert row["interval_ha"] == pytest.approx([area - margin, area + margin], abs=1)
    assert [result["oa"], *result["oa_interval"]] == pytest.approx([0.947, 0.928, 0.965], abs=1e-3)
    for kind, values, margins in [
        ("users", [0.880, 0.733, 0.927, 0.963], [0.074, 0.101, 0.040, 0.021]),
        ("producers", [0.749, 0.847, 0.935, 0.962], [0.213, 0.254, 0.034, 0.018]),
    ]:
        rows = result["classes"]
        assert [row[f"{kind}_accuracy"] for row in rows] == pytest.approx(values, abs=1e-3)
        assert [1.96 * row[f"{kind}_standard_error"] for row in rows] == pytest.approx(margins, abs=1e-3)
    assert "does not say how it was drawn" in result["notes"][-1]


def test_points_are_seeded_stratified_and_blind(cli, monkeypatch):
    frame = filled(per_class=40)
    given = under(frame, MAPPED)
    assert np.bincount(given).tolist() == [0, 40, 40, 40]
    assert not frame.geometry.duplicated().any()
    assert np.count_nonzero(np.diff(given)) > 60
    assert gpd.read_file("points.gpkg").reference.isna().all()
    assert list(frame) == ["point", "reference", "design", "geometry"]
    assert len({code[20:26] for code in frame.design}) == 120
    assert not filled(per_class=40, seed=1).geometry.equals(frame.geometry)
    # The same points, however the map is read.
    monkeypatch.setattr(opening, "STRIP_PIXELS", 1)
    with rasterio.open("map.tif") as ours:
        profile = ours.profile | {"driver": "GTiff", "tiled": False, "blockysize": 7}
    with rasterio.open("strips.tif", "w", **profile) as strips:
        strips.write(MAPPED.astype("u1"), 1)
    cli("points strips.tif --per-class 40 --show-class -o strips.gpkg")
    again = gpd.read_file("strips.gpkg")
    assert again.geometry.equals(frame.geometry)
    assert again.map_class.astype(int).tolist() == given.tolist()
    assert "--overwrite" in cli("points map.tif -o points.gpkg", 1).stderr


@pytest.mark.parametrize(("option", "target"), [("", 0.04), ("--target-error 0.02", 0.02)])
def test_the_size_follows_from_the_target_error(cli, option, target):
    mapped = np.repeat([1, 2, 3, 0], [9000, 297, 3, 700]).reshape(100, 100)
    result = cli(f"points {write('map.tif', mapped)} -o points.gpkg {option} --json")
    large, rare, tiny = (row["points"] for row in result["classes"])
    assert 1.96 * np.sqrt(0.8 * 0.2 / large) == pytest.approx(target, rel=0.03)
    assert (rare, tiny) == (50, 3)


@pytest.mark.parametrize(
    "option", ["--per-class 1", "--target-error 3", "--seed -1", "--per-class 9 --target-error 0.1"]
)
def test_impossible_options(cli, option):
    assert option.split()[0] in cli(f"points {write('map.tif', MAPPED)} -o p.gpkg {option}", 2).stderr


def test_the_points_survive_formats_and_typists():
    frame = filled()
    given, true = under(frame, MAPPED), under(frame, TRUTH)
    expected = [
        sum((h == MAPPED).sum() * np.mean(true[given == h] == k) for h in (1, 2, 3)) for k in (1, 2, 3)
    ]
    typed = [
        [f" {name.upper()}", str(k), f"{k}.0"][i % 3]
        for i, (name, k) in enumerate(zip(frame.reference, true, strict=True))
    ]
    frame.assign(reference=typed).to_crs(3857).to_file("typed.shp")
    frame.assign(reference=true).rename(columns=str.upper).set_geometry("GEOMETRY").to_file("values.geojson")
    frame.assign(reference=None, cover=frame.reference).to_file("own_field.gpkg")
    degrees = frame.to_crs(4326).geometry
    table = frame.drop(columns="geometry").assign(lon=degrees.x.round(6), lat=degrees.y.round(6), remark="ok")
    table.sort_values("reference").to_csv("table.csv", sep=";", decimal=",", index=False)
    for truth in (
        frame,
        "typed.shp",
        "values.geojson",
        "own_field.gpkg",
        "table.csv",
        [frame[:9], frame[9:]],
    ):
        # Without `areas` too, since unweighted they would mislead.
        result = evaluate("map.tif", truth)
        assert areas_of(result) == pytest.approx(dict(zip(NAMES, np.array(expected) / 100, strict=True)))
        assert not any(result.left_out.values())


def test_what_became_of_each_point_is_counted():
    frame = filled(per_class=30)
    sound = evaluate("map.tif", frame[9:], areas=True)
    frame.loc[:3, "reference"] = [None, " ", "?", "n/a"]
    frame.loc[4:5, "geometry"] = frame.geometry[4:6].translate(10, 0)
    by_hand = frame[20:21].assign(point=None, design=None, geometry=[shapely.Point(400_001, 5_799_999)])
    edited = pd.concat([frame[30:31].assign(reference=None), frame.drop([6, 7, 8]), frame[10:12], by_hand])
    result = evaluate("map.tif", edited, areas=True)
    counts = {"unfilled": 4, "moved": 2, "deleted": 3, "repeated": 3, "added": 1}
    assert {fate: count for fate, count in result.left_out.items() if count} == counts
    assert result.areas == sound.areas
    assert "2 points no longer in the pixel that was drawn (point 5, point 6)" in " ".join(result.notes)
    with pytest.raises(HsiError, match="point 11 twice"):
        evaluate("map.tif", pd.concat([frame, frame[10:11].assign(reference="Sand")]))


def test_points_that_cannot_serve():
    frame = filled()
    other = write("other.tif", TRUTH)
    points(other, "other.gpkg")
    for truth, problem in [
        ("points.gpkg", "unfilled"),
        (frame.drop(columns="design").assign(reference=None), "unfilled"),
        (frame[under(frame, MAPPED) != 2], "no usable point in some classes"),
        (
            frame.assign(design=[code[: 80 if i == 5 else None] for i, code in enumerate(frame.design)]),
            "was cut",
        ),
        (frame.assign(design=frame.design.str[:80]), "was cut"),
        (pd.concat([frame, gpd.read_file("other.gpkg")[:2].assign(reference="Oak")]), "different maps"),
        (frame.set_geometry(frame.buffer(20)), "polygons, which are no probability sample"),
        (other, "raster of truth is no probability sample"),
        (
            at_pixels(
                np.add.outer([0, 5080, 11_097], [0, 1, 2, 100, 101, 102, 200, 201, 202]).ravel(), "Oak"
            ),
            "side by side",
        ),
        (at_pixels((np.arange(0, 2000, 300)[:, None] + np.arange(0, 20, 3)).ravel(), "Oak"), "in one spot"),
    ]:
        with pytest.raises(HsiError, match=problem):
            evaluate("map.tif", truth, areas=True)


def test_a_class_that_the_map_lacks_and_one_that_the_ground_does():
    mapped = MAPPED[:12].copy()
    mapped[:2] = 4
    points(write("map.tif", mapped, [*NAMES, "Unclassified"]), "points.gpkg", per_class=mapped.size)
    frame = gpd.read_file("points.gpkg")
    frame["reference"] = np.array(["oak", "Elms", "Sand"])[under(frame, TRUTH) - 1]
    result = evaluate("map.tif", frame)
    # Every pixel was checked.
    assert areas_of(result) == pytest.approx(
        {"Oak": 8.4, "Elm": 0, "<b>Lake": 0, "Unclassified": 0, "Elms": 3, "Sand": 0.6}
    )
    assert [row["value"] for row in result.areas] == [1, 2, 3, 4, None, None]
    assert result.oa == pytest.approx(np.mean((mapped == 1) & (TRUTH[:12] == 1)))
    assert result.oa_interval == pytest.approx([result.oa] * 2, abs=5e-3)
    assert "Elms (a slip for Elm?), Sand" in result.notes[-1]


def test_a_map_that_was_edited_after_the_draw_keeps_the_strata_of_the_draw(read):
    frame = filled(per_class=60)
    before = areas_of(evaluate("map.tif", frame))
    relabel("map.tif", {1: "Tree", 2: "Tree"}, output="merged.tif")
    relabel("merged.tif", sieve=5, output="sieved.tif")
    given, true = under(frame, MAPPED), under(frame, TRUTH)
    weights = np.bincount(MAPPED.ravel())[given]
    for answers in (frame.reference, true):
        result = evaluate("sieved.tif", frame.assign(reference=answers))
        assert areas_of(result) == pytest.approx(
            {"Tree": before["Oak"] + before["Elm"], NAMES[2]: before[NAMES[2]]}
        )
        right = under(frame, read("sieved.tif")) == np.where(true == 2, 1, true)
        assert result.oa == pytest.approx(np.average(right, weights=weights))
    # Another map of the same ground, whose values mean other classes.
    other = evaluate(write("other.tif", 4 - TRUTH, NAMES[::-1]), frame.assign(reference=true))
    assert (other.oa, areas_of(other)) == (pytest.approx(1), pytest.approx(before))


def test_values_are_those_of_the_map_that_was_sampled():
    frame = filled()
    renamed = write("other.tif", MAPPED, ["Sand", *NAMES[1:]])
    assert areas_of(evaluate(renamed, frame.assign(reference=under(frame, TRUTH))))["Sand"] == 0


def test_a_sample_serves_a_part_of_its_map_but_no_larger_one():
    frame = filled(per_class=300)
    result = evaluate(
        write("part.tif", MAPPED[:, 40:], place=(UTM[0] @ Affine.translation(40, 0), UTM[1])), frame
    )
    assert result.left_out["off_map"] == (frame.geometry.x < 400_400).sum()
    for row, true in zip(result.areas, (36, 30, 6), strict=True):
        assert row["interval_ha"][0] < true < row["interval_ha"][1] < true + 10
    with pytest.raises(HsiError, match="covers at most 50%"):
        evaluate(write("larger.tif", np.tile(MAPPED, 2)), frame)


def test_a_speck_of_a_class_with_no_point_widens_the_intervals():
    mapped = np.repeat([1, 2, 3], [5000, 4950, 50]).reshape(100, 100)
    flat = np.random.default_rng(0).choice(9950, 9000, replace=False)
    result = evaluate(
        write("map.tif", mapped), at_pixels(flat, np.array(NAMES)[mapped.flat[flat] - 1]), areas=True
    )
    assert result.areas[2]["interval_ha"][1] > 0.5
    assert "no usable point in <b>Lake, 0.5%" in result.notes[-1]


def test_in_degrees_the_draw_is_even_over_the_ground():
    transform = Affine(0.5, 0, 0, 0, -0.5, 80)
    mapped, true = np.ones((160, 160), int), np.repeat([1, 2], 80)[:, None].repeat(160, 1)
    points(write("map.tif", mapped, ["North"], (transform, CRS.from_epsg(4326))), "p.gpkg", per_class=1000)
    frame = gpd.read_file("p.gpkg")
    result = evaluate(
        "map.tif", frame.assign(reference=np.array(["North", "South"])[under(frame, true, transform) - 1])
    )
    north = 1 - np.sin(np.radians(40)) / np.sin(np.radians(80))
    assert result.areas[0]["share"] == pytest.approx(north, abs=0.04)
    assert result.total == pytest.approx(6371**2 * 100 * np.radians(80) * np.sin(np.radians(80)), rel=0.005)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("transform", [None, UTM[0]])
def test_without_a_crs_areas_are_pixels(cli, transform):
    cli(f"points {write('map.tif', MAPPED, place=(transform, None))} -o points.gpkg")
    frame = gpd.read_file("points.gpkg")
    frame["reference"] = under(frame, MAPPED, transform or Affine.scale(1, -1))
    frame.drop(columns="geometry").assign(x=frame.geometry.x, y=frame.geometry.y).to_csv("points.csv")
    rows = cli("evaluate map.tif points.csv --areas --json")["areas"]
    assert [row["area_pixels"] for row in rows] == pytest.approx(np.bincount(MAPPED.ravel())[1:])
    assert (rows[0]["area_ha"], rows[0]["interval_ha"]) == (None, None)
    assert "True area (pixels)" in cli("evaluate map.tif points.csv --areas --report r.html").stdout


def test_clusters_are_paired_with_what_was_found():
    frame = filled()
    result = evaluate(write("clusters.tif", 4 - MAPPED, None, clusters=True), frame)
    assert (result.match, result.names) == ("clusters", tuple(NAMES[::-1]))
    assert result.oa == pytest.approx(evaluate("map.tif", frame).oa)


def test_the_report(cli):
    Path("private").mkdir()
    filled().to_file("private/filled.gpkg")
    line = "evaluate map.tif private/filled.gpkg --areas --report r.html"
    printed, page = cli(line).stdout, Path("r.html").read_text("utf-8")
    result = hsitools.evaluate("map.tif", "private/filled.gpkg")
    area, low, high = result.written(result.classes[2].area)
    assert f"{area} ({low} to {high})" in printed
    assert f"<b>{area}</b></td><td>{low} to {high}<" in page
    assert page.count("<circle") == len(result.places)
    assert "&lt;b&gt;Lake" in page
    assert not [text for text in ("<b>Lake", "<script", "private") if text in page]
    assert "--overwrite" in cli(line, 1).stderr
    cli(f"evaluate map.tif {write('truth.tif', TRUTH)} --report r.html --overwrite")
    assert f"<dd>{np.mean(MAPPED == TRUTH):.1%}</dd>" in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("total", "area", "margin", "text"),
    [
        (1e-6, 4.321e-8, 0, "0.000432 m²"),
        (2, 0.12345, 0, "1,230 m²"),
        (900, 213.66, 0, "214 ha"),
        (900, 0.9996, 0, "1.00 ha"),
        (900, 0, 0, "0 ha"),
        (9e4, 21_158, 6158, "21,200 ha"),
        (900, 213.66, 1.234, "213.7 ha"),
        (900, 2.93, 23, "2.9 ha"),
        (9e6, 123_456, 0, "1,230 km²"),
    ],
)
def test_areas_get_a_unit_and_digits_that_suit(total, area, margin, text):
    unit = AreaUnit.suiting(total)
    assert f"{unit.figure(area, margin)} {unit.name}" == text


def test_the_legend_of_a_drones_map_is_in_square_metres(cli):
    write("map.tif", TRUTH, place=(UTM[0] @ Affine.scale(0.001), UTM[1]))
    printed = cli("legend map.tif").stdout
    assert "Mapped area (m²)" in printed
    assert "0.0600" in printed.split()

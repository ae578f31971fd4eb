import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from click.testing import CliRunner
from labelling import write_vector
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score
from sklearn.neighbors import NearestCentroid

import hsitools
from hsitools import HsiError, Method, OptionError
from hsitools.benchmarking.results import BASELINE
from hsitools.benchmarking.splits import Split
from hsitools.cli import main
from hsitools.cli.benchmark import method_of
from hsitools.io.labels.training import read_labels
from hsitools.stages import Linear, Memberships, kmeans
from hsitools.testing import synthetic_scene


@pytest.fixture
def scene():
    scene = synthetic_scene(bands=4, noise=1500)
    scene.write("scene.tif")
    scene.write_truth("truth.tif")
    return scene


def command(*words, status=0):
    result = CliRunner().invoke(main, ["benchmark", "scene.tif", "truth.tif", *words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_the_figures_are_scikit_learns_on_the_pixels_that_did_not_train(scene):
    result = hsitools.benchmark("scene.tif", "truth.tif", NearestCentroid(), splits=[5], seeds=[3, 4, 8])
    truth, expected = read_labels("truth.tif", [scene.grid]), []
    x, y = scene.values[truth.rows, truth.columns], truth.classes
    for seed in (3, 4, 8):
        train, test = Split.parse(5).divide(truth, seed, 4)
        found = NearestCentroid().fit(x[train], y[train]).predict(x[test])
        scores = (score(y[test], found) for score in (balanced_accuracy_score, cohen_kappa_score))
        expected.append([(found == y[test]).mean(), *scores])
    row, baseline = result.as_dict()["rows"]
    assert (row["method"], baseline["method"]) == ("NearestCentroid()", BASELINE)
    for name, values in zip(("oa", "aa", "kappa"), np.transpose(expected), strict=True):
        assert [row[name], row[f"{name}_sd"]] == pytest.approx([values.mean(), values.std(ddof=1)], abs=1e-3)
    assert 0.3 < row["oa"] < 0.95
    assert np.mean([one["producers_accuracy"] for one in row["classes"]]) == pytest.approx(row["aa"])
    assert [(run["training_pixels"], run["test_pixels"]) for run in row["runs"]] == [(20, 48 * 56 - 20)] * 3


def test_clustering_sees_no_label_is_fitted_once_a_seed_and_is_scored_as_evaluate_does(scene):
    seen = []

    def fit(data, options):
        seen.append((data.seed, data.clusters, data.training))
        return [Memberships(centres=kmeans(data.sample(2000), data.clusters), fuzzifier=2.0)]

    own = Method("own", "", "cluster", fit)
    result = hsitools.benchmark("scene.tif", "truth.tif", own, splits=["all", "halves"], seeds=2, clusters=6)
    assert seen == [(0, 6, None), (1, 6, None)]
    assert [(row.split, row.method) for row in result.rows] == [
        *(("all", "own"), ("halves", "own"), ("halves", BASELINE))
    ]
    mapped = hsitools.fit(own, "scene.tif", clusters=6, seed=1).predict("scene.tif")
    expected, found = (
        hsitools.evaluate(mapped, "truth.tif", match="clusters"),
        result.rows[0].runs[1].accuracy,
    )
    assert (found.oa, found.aa, found.kappa) == pytest.approx((expected.oa, expected.aa, expected.kappa))


def test_a_method_that_fails_leaves_the_others_their_rows(scene, install):
    source = """
from hsitools import Method, hookimpl
def fit(data, options):
    raise RuntimeError("out of luck")
@hookimpl
def hsitools_methods():
    return [Method("unlucky", "", "classify", "unlucky:fit")]
"""
    install("unlucky", source)
    result = command("-m", "unlucky,kmeans", "--split", "5", "--seeds", "1", "--json", status=1)
    failed, done, _ = json.loads(result.stdout)["rows"]
    assert (failed["oa"], failed["error"]) == (None, "RuntimeError: out of luck")
    assert done["oa"] > 0.3 and done["oa_sd"] is None
    assert "unlucky failed on 5 per class with seed 0" in result.stderr


def test_a_plugin_takes_part_with_its_options_and_every_format_agrees(scene, probe):
    words = ["-m", "probe --delay 0 -k 3", "-m", "forest --trees 3", "--split", "20%", "--seeds", "2"]
    table = command(*words, "-o", "out/a.json").stdout
    rows = json.loads(Path("out/a.json").read_text(encoding="utf-8"))["rows"]
    assert [row["method"] for row in rows] == ["probe --delay 0.0 --clusters 3", "forest --trees 3", BASELINE]
    assert len(probe("fit")) == 2
    records = csv.DictReader(io.StringIO(command(*words, "--format", "csv").stdout))
    markdown = command(*words, "--format", "markdown").stdout.splitlines()
    for row, record, line in zip(rows, records, markdown[2:], strict=True):
        assert float(record["kappa_sd"]) == pytest.approx(row["kappa_sd"], abs=1e-6)
        cell = f"{100 * row['oa']:.2f} ± {100 * row['oa_sd']:.2f}"
        assert cell in table and line.startswith(f"| 20% | {row['method']} | {cell} |")


def test_polygons_named_classes_nodata_and_small_classes(scene):
    scene.values[:, :4] = -9999
    shapes = [shapely.box(x, y, x + 8, y + 6) for x in (0, 20, 40) for y in (0, 30)] + [shapely.Point(54, 44)]
    write_vector("t.gpkg", shapes, {"kind": [*"ababab", "rare"], "other": [*"xyxyxyz"]}, grid=scene.grid)
    methods = {"=a|b <i>": (NearestCentroid(), {"bands": "1-3"})}
    result = hsitools.benchmark(scene.cube(), "t.gpkg", methods, splits=["regions", 3], label_field="kind")
    assert result.classes == ["a", "b", "rare"]
    assert {run.training_pixels + run.accuracy.pixels for run in result.rows[2].runs} == {5 * 48 + 1}
    notes = " ".join(result.notes)
    assert "48 labelled pixels fell on nodata" in notes and "no test pixel: rare" in notes
    assert "train on half: rare" in notes
    assert r"| regions | =a\|b &lt;i> |" in result.markdown()
    result.write("a.csv")
    assert "regions,'=a|b <i>,5," in Path("a.csv").read_text(encoding="utf-8-sig")


def test_a_method_may_score_many_classes_with_any_codes(scene):
    codes = np.append(np.arange(1, 60), 100)
    truth = np.kron(np.random.default_rng(0).permutation(codes).reshape(6, 10), np.ones((8, 6), int))[:, :56]
    scene.values[:] = np.random.default_rng(0).integers(100, 9000, (101, 4))[truth]
    result = hsitools.benchmark(scene.cube(), truth, "forest", splits=5, seeds=1, trees=20)
    assert result.rows[0].measure("oa")[0] > 0.99


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-m", "svn"], "svm"),
        (["-m", "pca"], "hsitools evaluate"),
        (["-m", "svm --cost -1"], "--cost must be above 0"),
        (["-m", "svm --costs 1"], "In --method 'svm --costs 1'"),
        (["-m", "svm --cost '1"], "No closing quotation"),
        (["-m", "svm --seed 1"], "--seeds sets it"),
        (["-m", "kmeans --labels truth.tif"], "Leave out --labels"),
        (["-m", "svm --mask truth.tif"], "for all methods at once"),
        (["-m", "svm --report a.html"], "no option report"),
        (["-m", "svm", "-m", "svm"], "given 2 times"),
        (["-m", "svm", "--split", "all"], "nothing to train on"),
        (["-m", "svm", "--seeds", "0"], "at least 1"),
        (["-m", "svm", "--buffer", "-1"], "at least 0"),
        (["-m", "svm", "-k", "3"], "Leave out --clusters"),
        (["-m", "svm", "-o", "a.xlsx"], ".csv, .md, .json"),
    ],
)
def test_a_mistake_in_the_options_is_found_before_any_file_is_read(words, message):
    assert message in command(*words, status=2).stderr


def test_nothing_is_fitted_for_a_result_that_cannot_be_had(scene):
    never = Method("never", "", "classify", lambda data, options: [Linear()])
    Path("a.csv").write_text("mine", encoding="utf-8")
    with pytest.raises(HsiError, match="--overwrite"):
        hsitools.benchmark("scene.tif", "truth.tif", never, output="a.csv")
    with pytest.raises(HsiError, match="smaller --buffer"):
        hsitools.benchmark("scene.tif", "truth.tif", never, buffer=60)
    with pytest.raises(OptionError, match="No method"):
        hsitools.benchmark("scene.tif", "truth.tif", [])


def test_a_windows_path_keeps_its_backslashes():
    assert method_of(r'svm --cache-dir "C:\my cache\new"')[1] == {"cache_dir": Path(r"C:\my cache\new")}

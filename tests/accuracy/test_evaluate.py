import json
from pathlib import Path

import numpy as np
import pytest
import rioxarray
from affine import Affine
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from labelling import write_raster
from rasterio.crs import CRS
from scipy.optimize import linear_sum_assignment
from sklearn import metrics

from hsitools import Grid, HsiError, Legend, evaluate
from hsitools.accuracy.classes import adjusted_rand_index
from hsitools.cli import main
from hsitools.io.rasters.write import write_labels

TRANSFORM = Affine(10, 0, 400_000, 0, -10, 5_800_000)
STRIPES = np.repeat([[1, 2, 3]], 6, axis=0).repeat(2, axis=1)


def write(path, values, names=None, clusters=False, transform=TRANSFORM):
    grid = Grid(*values.shape, transform, CRS.from_epsg(32633))
    legend = Legend.build(np.setdiff1d(values, 0), names, clusters=clusters)
    write_labels(path, grid, [(grid.whole, values.astype(legend.dtype))], legend, {})
    return path


def write_points(classes):
    rows = [f"{400_005 + 20 * index},5799995,{name}" for index, name in enumerate(classes)]
    Path("truth.csv").write_text("\n".join(["x,y,class", *rows]))
    return "truth.csv"


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 8))
def test_figures_are_scikit_learns(seed, classes, mapped_classes):
    random = np.random.default_rng(seed)
    truth = random.integers(0, classes + 1, (20, 30))
    mapped = np.where(
        random.random(truth.shape) < 0.5, truth, random.integers(0, mapped_classes + 1, truth.shape)
    )
    result = evaluate(mapped, truth, match="codes")
    both = (truth > 0) & (mapped > 0)
    true, given = truth[both], mapped[both]
    table = metrics.cluster.contingency_matrix(true, given)
    assert result.on_nodata == ((truth > 0) & (mapped == 0)).sum()
    assert (result.confusion == metrics.confusion_matrix(true, given)).all()
    assert result.oa == pytest.approx(metrics.accuracy_score(true, given))
    assert result.aa == pytest.approx(metrics.balanced_accuracy_score(true, given))
    assert result.kappa == pytest.approx(metrics.cohen_kappa_score(true, given))
    assert result.nmi == pytest.approx(metrics.normalized_mutual_info_score(true, given))
    assert result.ari == pytest.approx(metrics.adjusted_rand_score(true, given))
    assert result.purity == pytest.approx(table.max(0).sum() / both.sum())
    users, producers, *_ = metrics.precision_recall_fscore_support(
        true, given, average=None, zero_division=np.nan
    )
    np.testing.assert_allclose([result.users, result.producers], [users, producers])
    matched = table[linear_sum_assignment(table, maximize=True)].sum() / both.sum()
    assert evaluate(mapped, truth, match="clusters").oa == pytest.approx(matched)


def test_the_rand_index_does_not_overflow():
    assert adjusted_rand_index(np.array([[3, 1], [1, 3]]) * 10**10) == pytest.approx(0.25)


def test_clusters_are_matched_one_to_one_and_spare_ones_are_wrong():
    clusters = np.array([0, 3, 1, 2])[STRIPES]
    clusters[:2, :2] = 4
    result = evaluate(write("map.tif", clusters, clusters=True), write("truth.tif", STRIPES, "abc"))
    assert (result.match, result.oa, result.purity) == ("clusters", 32 / 36, 1)
    assert [result.names[index] for index in result.pairs.values()] == ["b", "c", "a", "Cluster 4"]


def test_names_count_where_both_sides_have_them():
    write("map.tif", 4 - STRIPES, ["Ash", "Elm", "Oak"])
    for truth in (write("truth.tif", STRIPES, ["oak", "elm ", "ash"]), write_points(["Oak", "Elm", "Ash"])):
        result = evaluate("map.tif", truth)
        assert (result.match, result.oa, result.notes[1:]) == ("names", 1, ())
    assert evaluate("map.tif", "truth.tif", match="codes").oa == 1 / 3


def test_a_classified_map_gets_no_credit_for_swapped_classes():
    assert evaluate(write("map.tif", STRIPES, "abc"), write("truth.tif", STRIPES, "bac")).oa == 1 / 3
    result = evaluate(write("plain.tif", 4 - STRIPES), STRIPES)
    assert (result.match, result.oa) == ("codes", 1 / 3)
    assert "--match clusters" in result.notes[-1]


def test_a_renumbered_class_is_compared_by_its_own_code():
    assert evaluate(write("map.tif", STRIPES, ["1", "2", "0"]), write_points([1, 2, 0, 3])).oa == 1


def test_names_that_differ_are_pointed_out_and_unnamed_classes_go_by_code():
    result = evaluate(
        write("map.tif", STRIPES, ["a", None, "Wood"]),
        write("truth.tif", STRIPES, ["a", "b", "Woods"]),
        match="names",
    )
    assert result.oa == 2 / 3
    assert "Only the map has Wood, and only the truth has Woods" in result.notes[-1]
    with pytest.raises(HsiError, match="has only codes"):
        evaluate("map.tif", "truth.tif")


def test_what_cannot_be_compared_is_an_error():
    write("map.tif", 4 - STRIPES, ["Ash", "Elm", "Oak"])
    with pytest.raises(HsiError, match="share no class name"):
        evaluate("map.tif", write("german.tif", STRIPES, ["Eiche", "Ulme", "Esche"]))
    with pytest.raises(HsiError, match="share no class name"):
        evaluate(write("plain.tif", STRIPES), write_points("abc"))
    with pytest.raises(HsiError, match="has only codes"):
        evaluate("map.tif", "plain.tif")
    with pytest.raises(HsiError, match="is nodata in"):
        evaluate(STRIPES * (STRIPES == 1), STRIPES * (STRIPES > 1))
    with pytest.raises(HsiError, match="too many"):
        evaluate(np.arange(6400).reshape(80, 80), np.ones((80, 80), int))
    with pytest.raises(HsiError, match="--match"):
        evaluate(STRIPES, STRIPES, match="best")


def test_truth_on_a_coarser_grid_over_many_tiles():
    truth = np.random.default_rng(0).integers(0, 4, (60, 70))
    mapped = truth.repeat(10, 0).repeat(10, 1)[30:]
    write("map.tif", mapped, transform=TRANSFORM @ Affine.translation(0, 30))
    result = evaluate("map.tif", write("truth.tif", truth, transform=TRANSFORM @ Affine.scale(10)))
    assert (result.oa, result.pixels) == (1, np.count_nonzero(mapped))


def test_the_command_prints_tables_or_json():
    names = ["[bold]a", "b", "c"]
    mapped = STRIPES.copy()
    mapped[0] = [0, 0, 1, 1, 3, 3]
    arguments = ["evaluate", write("map.tif", mapped, names), write("truth.tif", STRIPES, names)]
    text = " ".join(CliRunner().invoke(main, arguments).stdout.split())
    for part in ("OA 94.12%", "by name", "34 scored, 2 left out", "1 [bold]a 1 10 100.0% 83.3%", "2 2 10 0"):
        assert part in text
    figures = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert figures.keys() >= {"oa", "aa", "kappa", "nmi", "ari", "purity"}
    assert figures["confusion"] == [[10, 0, 0], [2, 10, 0], [0, 0, 12]]


def test_a_result_shows_its_figures_at_a_prompt():
    result = evaluate(np.array([[1, 1], [2, 1]]), np.array([[1, 1], [2, 2]]))
    assert repr(result) == "<Evaluation oa=0.7500 aa=0.7500 kappa=0.5000 on 4 pixels>"


def test_a_map_opened_with_rioxarray_keeps_its_legend():
    write("map.tif", np.array([0, 3, 1, 2])[STRIPES], clusters=True)
    with rioxarray.open_rasterio("map.tif") as labels:
        result = evaluate(labels, write("truth.tif", STRIPES, "abc"))
    assert (result.match, result.oa) == ("clusters", 1)


def test_names_meet_bare_codes_only_when_asked_even_if_they_agree():
    named, bare = write("named.tif", STRIPES, ["Oak", "Elm", "Ash"]), write("bare.tif", STRIPES)
    for sides in ((named, bare), (bare, named), (named, write_points([1, 2, 3]))):
        with pytest.raises(HsiError, match="--match PAIRS"):
            evaluate(*sides)
        assert evaluate(*sides, match="codes").oa == 1


@pytest.mark.parametrize(
    "table",
    [
        "map,truth\nOak,30\nelm,20\nAsh,10\nAsh,77",
        "Crosswalk\n\nnote;Truth code;Map class\nx;30;1\n;20.0;2\n;10;3",
        "Oak,30\nElm,20\nAsh,10",
        "ground_truth,map_id\n30,1\n20,2\n10,3",
        "from,to\nOak,30\nElm,20\nAsh,10",
    ],
)
def test_a_table_pairs_names_or_codes(cli, table):
    write("map.tif", STRIPES, ["Oak", "Elm", "Ash"]), write("truth.tif", 40 - 10 * STRIPES)
    Path("pairs.csv").write_text(table)
    result = cli("evaluate map.tif truth.tif --match pairs.csv --json")
    assert (result["match"], result["oa"], result["notes"]) == ("pairs", 1, [])


def test_a_table_may_merge_classes_and_leave_some_out():
    write("map.tif", STRIPES, ["Tree", "Lake", "Road"])
    (pairs := Path("pairs.csv")).write_text("map,truth\nTree,Oak\nTree,Elm\nLake,")
    result = evaluate("map.tif", write("truth.tif", STRIPES, ["Oak", "Elm", "Road"]), match=pairs)
    assert (result.names, result.oa) == (("Oak + Elm", "Road", "Lake"), 2 / 3)
    assert "no pair for the map's Lake" in result.notes[-1]
    pairs.write_text("map,truth\nTree,Oak\nLkae,Elm")
    with pytest.raises(HsiError, match=r"row 3: map.tif has no class 'Lkae'"):
        evaluate("map.tif", "truth.tif", match=pairs)


def test_a_map_that_is_all_wrong_scores_zero():
    result = evaluate(write("map.tif", STRIPES, ["Oak", "Elm", "Ash"]), write_points(["Elm"]))
    assert (result.oa, result.aa, result.pixels) == (0, 0, 1)


@pytest.mark.parametrize("match", ["auto", "codes", "clusters", "names", "pairs.csv"])
def test_unclassified_is_wrong_whatever_its_value(match):
    Path("pairs.csv").write_text("map,truth\n1,1\n2,2\n3,3")
    write("map.tif", STRIPES, ["1", "2", "Unclassified"])
    result = evaluate("map.tif", STRIPES, match=match)
    assert (result.oa, result.purity, result.names[-1]) == (2 / 3, 2 / 3, "Unclassified")
    assert evaluate("map.tif", STRIPES * (STRIPES == 3), match=match).oa == 0


def test_zero_is_scored_on_both_sides_where_nodata_is_another_value():
    truth = (STRIPES - 1).astype("u1")
    mapped = np.where(np.arange(6)[:, None] == 0, 1, truth).astype("u1")
    mapped[5] = 255
    result = evaluate(write_raster("map.tif", mapped, nodata=255), write_raster("t.tif", truth, nodata=9))
    assert (result.oa, result.on_nodata, sorted(result.pairs)) == (26 / 30, 6, [0, 1, 2])


def test_the_legend_of_an_array_survives_rioxarrays_writer():
    with rioxarray.open_rasterio(write("map.tif", 4 - STRIPES)) as array:
        array.attrs = {"legend": json.dumps(Legend.build([1, 2, 3], "cba").to_json())}
        array.rio.to_raster("saved.tif")
    assert evaluate("saved.tif", write("truth.tif", STRIPES, "abc")).oa == 1

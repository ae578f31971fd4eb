"""A legend belongs to the fit whose clusters it names."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from affine import Affine

import hsitools
from hsitools.io.rasters.legends import read_stored
from hsitools.testing import synthetic_scene

NAMES = ["Water", "Crop", "Soil"]
FIRST, ALL = "run kmeans a.tif b.tif -k 3 -o maps", "run kmeans a.tif b.tif lake.tif -k 3 -o maps"


@pytest.fixture(autouse=True)
def truth():
    """Water is the smallest class of a and b, and the largest once the lake is among the scenes."""
    base = synthetic_scene(30, 30, classes=3)
    spectra = np.array([base.values[base.truth == value].mean(0) for value in (1, 2, 3)])
    for number, (name, rows) in enumerate([("lake", [28, 1, 1]), ("a", [7, 13, 10]), ("b", [7, 13, 10])]):
        classes = np.repeat([0, 1, 2], rows)[:, None].repeat(30, 1)
        values = np.random.default_rng(number).normal(spectra[classes], 30).astype("int16")
        grid = replace(base.grid, transform=base.grid.transform @ Affine.translation(30 * number, 0))
        replace(base, values=values, grid=grid).write(f"{name}.tif")
    return classes


def name_clusters(labels, columns=None):
    """Clusters are numbered by falling size."""
    hsitools.write_legend(labels, "legend.csv")
    with Path("legend.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with Path("legend.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]), extrasaction="ignore")
        writer.writeheader()
        writer.writerows(
            row | {"name": name} for row, name in zip(rows, ["Crop", "Soil", "Water"], strict=True)
        )


@pytest.fixture
def is_right(read, truth):
    return lambda path: (
        np.take(read_stored(path).legend.names, read(path) - 1) == np.take(NAMES, truth)
    ).all()


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("columns", [None, ["value", "name"]])
def test_a_change_of_legend_keeps_the_model(cli, is_right, columns):
    cli(FIRST)
    cli(ALL)
    model = Path("maps/kmeans.model").read_bytes()
    name_clusters("maps/a_kmeans.tif", columns)
    assert "--overwrite" in cli(f"{ALL} --legend legend.csv", status=1).stderr
    for _ in range(2):
        cli(f"{ALL} --legend legend.csv --overwrite")
        assert is_right("maps/b_kmeans.tif")
    cli(f"{ALL} --overwrite")
    assert Path("maps/kmeans.model").read_bytes() == model
    cli(f"{ALL} --overwrite")
    assert Path("maps/kmeans.model").read_bytes() != model


@pytest.mark.parametrize("source", ["maps/a_kmeans.tif", "maps/kmeans_mosaic.vrt", "named.tif"])
def test_a_table_is_refused_for_another_fit(cli, is_right, source):
    cli(FIRST)
    hsitools.relabel("maps/a_kmeans.tif", {1: "Crop"}, output="named.tif")
    name_clusters(source)
    cli(ALL.replace("maps", "other"))
    before = files()
    for command in [
        "relabel other/a_kmeans.tif legend.csv -o new.tif",
        "apply other/kmeans.model a.tif --legend legend.csv -o new.tif",
        "run kmeans lake.tif -k 3 --legend legend.csv -o new.tif",
        f"{ALL.replace('maps', 'other')} --legend legend.csv",
        f"{ALL} --seed 1 --legend legend.csv --overwrite",
    ]:
        message = cli(command, status=1).stderr
        assert "another fit" in message
        assert "--overwrite" not in message
        assert files() == before
    cli("relabel maps/b_kmeans.tif legend.csv -o one.tif")
    cli("apply maps/kmeans.model b.tif --legend legend.csv -o two.tif")
    assert is_right("one.tif")
    assert is_right("two.tif")


def test_the_same_clusters_from_a_copy_of_the_scene_take_the_table(cli, is_right):
    cli("run kmeans a.tif -k 3")
    name_clusters("a_kmeans.tif")
    shutil.copy("a.tif", "copy.tif")
    cli("run kmeans copy.tif -k 3 --legend legend.csv")
    assert is_right("copy_kmeans.tif")


def test_a_table_made_by_hand_does_not_outlive_the_clusters_that_it_was_made_for(cli, is_right):
    cli("run kmeans a.tif -k 3 -o map.tif")
    cli(FIRST)
    name_clusters("map.tif", ["value", "name"])
    before = files()
    for command in ["run kmeans lake.tif -k 3 -o map.tif", f"{ALL} --seed 1"]:
        assert "misname" in cli(f"{command} --legend legend.csv --overwrite", status=1).stderr
    assert "--per-scene" in cli(f"{ALL} --per-scene --legend legend.csv --overwrite", status=2).stderr
    assert files() == before
    cli("run kmeans a.tif -k 3 -o map.tif --legend legend.csv --overwrite")
    assert is_right("map.tif")


def test_a_supervised_map_s_table_serves_any_fit(cli):
    scene = synthetic_scene(30, 30, classes=3)
    scene.write("scene.tif")
    scene.write_truth("labels.tif", every=2)
    command = "run svm scene.tif --labels labels.tif --no-validate"
    cli(command)
    hsitools.write_legend("scene_svm.tif", "legend.csv")
    Path("legend.csv").write_bytes(Path("legend.csv").read_bytes().replace(b"\n1,1,", b"\n1,Oak,"))
    cli(f"{command} --bands 1-20 --legend legend.csv --overwrite")
    assert read_stored("scene_svm.tif").legend.names[0] == "Oak"


def test_a_new_fit_says_that_it_cannot_check_a_table_made_by_hand(cli):
    cli("run kmeans a.tif -k 3 -o first.tif")
    name_clusters("first.tif", ["value", "name"])
    doubt = "does not say which fit"
    assert doubt not in cli("run kmeans a.tif -k 3 -o first.tif --legend legend.csv --overwrite").stderr
    assert doubt not in cli("apply first.model lake.tif -o same.tif --legend legend.csv").stderr
    assert doubt in cli("run kmeans lake.tif -k 3 -o other.tif --legend legend.csv").stderr


@pytest.mark.parametrize("name", ["nodata", "Cluster 1"])
def test_a_table_that_only_drops_or_merges_clusters_belongs_to_its_fit_too(cli, name):
    cli("run kmeans a.tif -k 3 -o map.tif")
    Path("legend.csv").write_text(f"value,name\n1,Cluster 1\n2,Cluster 2\n3,{name}\n")
    before = files()
    refit = "run kmeans lake.tif -k 3 -o map.tif --legend legend.csv --overwrite"
    assert "misname" in cli(refit, status=1).stderr
    assert "--per-scene" in cli(f"{ALL} --per-scene --legend legend.csv", status=2).stderr
    assert files() == before
    cli(refit.replace("lake", "a"))
    assert "misname" in cli(refit, status=1).stderr
    Path("legend.csv").write_text("value,name,color\n1,Cluster 1,red\n2,Cluster 2,\n3,Cluster 3,\n")
    cli(refit)


def test_the_summary_names_the_classes_that_a_table_sends_to_nodata(cli):
    cli("run kmeans a.tif -k 3 -o map.tif")
    Path("legend.csv").write_text("value,name\n1,Crop\n2,Soil\n3,no data\n")
    notes = cli("apply map.model b.tif --legend legend.csv --json")["scenes"][0]["notes"]
    assert notes == ["Classes that legend.csv sends to nodata: Cluster 3."]

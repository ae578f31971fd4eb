"""No shell stands before a keyword argument, or behind `--option=`, to expand `~`."""

import json
from pathlib import Path

import pytest

import hsitools
from hsitools.fitting.recipe import Recipe
from hsitools.testing import synthetic_scene


@pytest.fixture(autouse=True)
def home(monkeypatch):
    (home := Path("home").absolute()).mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    scene = synthetic_scene(30, 30, classes=3)
    scene.write(home / "scene.tif")
    scene.write_truth(home / "labels.tif", every=2)
    yield home
    assert not Path("~").exists()


def test_models_and_legends(home):
    hsitools.fit("kmeans", "~/scene.tif", clusters=3, cache_dir="~/cache").save("~/a.model")
    (home / "legend.csv").write_text("value,name\n1,Oak\n2,Ash\n3,Elm\n")
    summary = hsitools.apply("~/a.model", "~/scene.tif", "~/map.tif", legend="~/legend.csv")
    assert [row["name"] for row in summary["scenes"][0]["classes"]] == ["Oak", "Ash", "Elm"]
    assert (home / "cache").is_dir()
    with pytest.raises(hsitools.HsiError, match="is an input"):
        hsitools.apply(hsitools.load_model("~/a.model"), "~/scene.tif", "~/scene.tif", overwrite=True)


def test_work_on_a_finished_map(home):
    hsitools.write_map(hsitools.fit("kmeans", "~/scene.tif", clusters=3).predict("~/scene.tif"), "~/map.tif")
    (home / "legend.csv").write_text("value,name\n1,Oak\n2,Ash\n3,Elm\n")
    hsitools.vectorize("~/map.tif", "~/map.gpkg")
    hsitools.relabel("~/map.tif", "~/legend.csv", output="~/new.tif", paint="~/map.gpkg", label_field="class")
    assert (home / "new.tif").is_file()


def test_labels_are_the_same_under_either_name(home):
    hsitools.vectorize(home / "labels.tif", home / "labels.gpkg")
    for labels in ("labels.tif", "labels.gpkg"):
        field = {"label_field": "class"} if labels.endswith("gpkg") else {}
        keys = {Recipe.take("svm", {"labels": [one], **field}).key for one in (f"~/{labels}", home / labels)}
        assert len(keys) == 1


def test_a_campaign_knows_a_scene_under_either_name(home):
    for scene in ("~/scene.tif", home / "scene.tif"):
        hsitools.run("kmeans", scene, "maps/", clusters=3)
    (entry,) = json.loads(Path("maps/manifest.json").read_bytes())["scenes"]
    assert entry["status"] == "up-to-date"


def test_a_name_may_begin_with_a_tilde():
    hsitools.run("kmeans", "~/scene.tif", "~draft.tif", clusters=3)
    assert Path("~draft.tif").is_file()

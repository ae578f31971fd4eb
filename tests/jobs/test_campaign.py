import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine

import hsitools
from hsitools.fitting import gather
from hsitools.fitting.gather import UnreadableScene
from hsitools.io.scenes.open import open_scene
from hsitools.testing import synthetic_scene

RUN = "run probe a/line.tif b/line.tif c.tif -k 4 -o maps --json"
STORED = Path(__file__).parents[1] / "stored" / "campaign"


def line(number, **fields):
    """Flight lines side by side, of the same materials."""
    scene = synthetic_scene(seed=number)
    grid = replace(scene.grid, transform=scene.grid.transform @ Affine.translation(56 * number, 0))
    return replace(scene, grid=grid, **fields)


@pytest.fixture(autouse=True)
def lines(probe):
    for number, path in enumerate(["a/line.tif", "b/line.tif", "c.tif"]):
        line(number).write(path)


def statuses(result):
    return [scene["status"] for scene in result["scenes"]]


def test_one_model_gives_a_class_one_value_everywhere(cli, read):
    result = cli(RUN.replace("probe", "kmeans"))
    maps = [read(scene["output"]) for scene in result["scenes"]]
    assert len({scene["output"] for scene in result["scenes"]}) == 3
    truth = np.hstack([line(number).truth for number in range(3)])
    assert len(set(zip(np.hstack(maps).flat, truth.flat, strict=True))) == 4
    assert np.array_equal(read(result["mosaic"]), np.hstack(maps))
    assert result["model"] == str(Path("maps/kmeans.model"))
    assert not list(Path("maps").glob(".*"))


def test_a_folder_keeps_its_model_for_later_scenes(cli, probe, read):
    first = cli(RUN + " --no-cache")
    line(3).write("d/line.tif")
    replace(line(2), values=line(7).values).write("c.tif")
    later = cli("run probe d/line.tif b/line.tif c.tif -k 4 -o maps --json --no-cache")
    assert statuses(later) == ["done", "up-to-date", "done"]
    assert later["scenes"][1]["output"] == first["scenes"][1]["output"]
    assert len(probe("fit")) == 1
    assert read(later["mosaic"]).shape == (48, 4 * 56)

    assert "--overwrite" in cli("run probe c.tif -k 5 -o maps", status=1).stderr
    again = cli("run probe c.tif -k 5 -o maps --overwrite --json")
    assert statuses(again) == ["done"] * 4
    assert all(len(scene["classes"]) == 5 for scene in again["scenes"])


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: Path(path).write_text("not a raster"), "a/line.tif"),
        (lambda path: line(0, values=line(0).values / 10_000).write(path), "value scale"),
        (lambda path: line(0, values=line(0).values // 10).write(path), "value scale"),
        (lambda path: line(0, wavelengths=line(0).wavelengths + 40).write(path), "another sensor"),
        (lambda path: line(0, values=line(0).values * 0).write(path), "no valid pixel"),
    ],
)
def test_a_bad_scene_stops_no_other_and_can_be_repaired(cli, probe, spoil, words):
    spoil("a/line.tif")
    assert statuses(cli(RUN, status=1)) == ["failed", "done", "done"]
    recorded = json.loads(Path("maps/manifest.json").read_text())
    assert statuses(recorded) == ["failed", "done", "done"]
    assert words in recorded["scenes"][0]["error"]
    line(0).write("a/line.tif")
    assert statuses(cli(RUN)) == ["done", "up-to-date", "up-to-date"]
    assert "error" not in Path("maps/manifest.json").read_text()
    assert len(probe("fit")) == 1


@pytest.mark.parametrize(("value", "reason"), [(-9999, "missing"), (0, "constant")])
def test_a_band_that_one_scene_lacks_is_dropped_for_all(cli, value, reason):
    scene = line(1)
    scene.values[..., 9] = value
    scene.write("b/line.tif")
    result = cli(RUN)
    assert (result["dropped_bands"], statuses(result)) == ({"10": reason}, ["done"] * 3)


def test_per_scene_fits_a_model_for_each(cli, probe):
    cli(RUN)
    result = cli(RUN + " --per-scene --confidence conf.tif --overwrite")
    assert (len(probe("fit")), result["mosaic"]) == (4, None)
    assert all(Path(scene[key]).exists() for scene in result["scenes"] for key in ("model", "confidence"))
    assert len({scene["confidence"] for scene in result["scenes"]}) == 3
    assert statuses(cli(RUN + " --per-scene")) == ["up-to-date"] * 3


def test_a_mosaic_takes_its_style_with_it(cli):
    cli("run pca a/line.tif b/line.tif -o maps")
    assert {file.suffix for file in Path("maps").glob("*mosaic*")} == {".vrt", ".qml"}
    cli("run pca a/line.tif b/line.tif -o maps --per-scene --overwrite")
    assert not list(Path("maps").glob("*mosaic*"))


def test_apply_never_replaces_another_model_s_maps_or_a_stranger_s_manifest(cli, read):
    cli("run kmeans c.tif -k 4 -o four.tif")
    cli("run kmeans c.tif -k 3 -o three.tif")
    result = cli("apply four.model a/line.tif c.tif -o maps --json")
    assert "another model" in cli("apply three.model b/line.tif -o maps", status=1).stderr
    assert np.array_equal(read(result["scenes"][1]["output"]), read("four.tif"))
    assert Path(result["mosaic"]).exists()
    Path("manifest.json").write_text('{"name": "my web app"}')
    assert "manifest.json" in cli("apply four.model a/line.tif c.tif --overwrite", status=1).stderr
    assert "web app" in Path("manifest.json").read_text()


def test_labels_may_span_scenes(read):
    truth = np.hstack([line(0).truth, line(1).truth])
    labels = np.where(np.isin(truth, [1, 2]) == (np.arange(112) < 56), truth, 0).astype("uint8")
    replace(line(0), truth=labels, grid=replace(line(0).grid, width=112)).write_truth("labels.tif")
    result = hsitools.run("svm", ["a/line.tif", "b/line.tif"], "maps", labels="labels.tif", validate=False)
    assert (read(result["mosaic"]) == truth).mean() > 0.99


def test_cubes_and_arrays_never_take_each_other_s_maps(read):
    sources = [
        hsitools.open_cube("a/line.tif"),
        hsitools.open_cube("b/line.tif"),
        line(2).cube(),
        line(3).cube(),
    ]
    outputs = [
        hsitools.run("kmeans", source, "maps/", clusters=4)["scenes"][0]["output"] for source in sources
    ]
    assert len({read(output).tobytes() for output in outputs}) == 4
    on_the_same_grid = replace(line(2), values=line(5).values).cube()
    assert statuses(hsitools.run("kmeans", on_the_same_grid, "maps/", clusters=4)) == ["failed"]


def test_other_labels_or_another_mask_are_not_up_to_date():
    truth = line(2).truth
    line(2).write_truth("mask.tif")
    options = {"labels": truth, "mask": "mask.tif", "validate": False}
    hsitools.run("svm", "c.tif", "maps/", **options)
    assert statuses(hsitools.run("svm", "c.tif", "maps/", **options | {"mask": "./mask.tif"})) == [
        "up-to-date"
    ]
    with pytest.raises(hsitools.HsiError, match="other options or labels"):
        hsitools.run("svm", "c.tif", "maps/", **options | {"labels": 5 - truth})
    line(2).write_truth("mask.tif", every=2)
    assert "--overwrite" in hsitools.run("svm", "c.tif", "maps/", **options)["scenes"][0]["error"]


def test_an_edited_map_outlives_a_change_to_its_scene(cli):
    path = Path(cli(RUN)["scenes"][2]["output"])
    path.write_bytes(edited := path.read_bytes() + b"an edit")
    line(2).write("c.tif")
    assert statuses(cli(RUN, status=1)) == ["up-to-date", "up-to-date", "failed"]
    assert path.read_bytes() == edited


def test_a_moved_project_and_a_pattern_that_matches_the_maps(cli, monkeypatch):
    line(3).write("a/other.tif")
    options = "-k 4 --memberships m.tif --json"
    monkeypatch.chdir("a")
    first = cli(f"run kmeans line.tif other.tif {options}")
    monkeypatch.chdir("..")
    monkeypatch.chdir(Path("a").rename("moved"))
    again = cli(f"run kmeans {' '.join(map(str, sorted(Path().glob('*.tif'))))} {options}")
    assert [scene["output"] for scene in again["scenes"]] == [scene["output"] for scene in first["scenes"]]


def test_damage_that_shows_only_in_the_fit_stops_no_other_scene():
    scene = synthetic_scene(1024, 1024, bands=3)
    scene.write("sound.tif")
    with rasterio.open(
        scene.write("hurt.tif", compress="deflate", tiled=True, blockxsize=16, blockysize=16)
    ) as raster:
        offset = int(raster.get_tag_item("BLOCK_OFFSET_1_0", "TIFF", 1))
    with Path("hurt.tif").open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 40)
    labels = scene.write_truth("labels.tif", every=24)
    result = hsitools.run("svm", ["sound.tif", "hurt.tif"], "maps", labels=labels, validate=False)
    assert statuses(result) == ["done", "failed"]


def test_a_fit_without_a_scene_is_not_taken_for_the_fit_on_all(monkeypatch):
    scenes, down = [open_scene("c.tif"), open_scene("a/line.tif")], [True]

    def read_points(engine, pool, *more):
        if down and len(pool.members) == 2:
            raise UnreadableScene("The server timed out.", pool.members[1].scene)
        return gather.read_points(engine, pool, *more)

    monkeypatch.setattr("hsitools.fitting.data.read_points", read_points)
    truth = np.hstack([line(0).truth, line(1).truth, line(2).truth])
    replace(line(0), truth=truth, grid=replace(line(0).grid, width=168)).write_truth("labels.tif", every=4)
    options = {"labels": "labels.tif", "validate": False}
    without = hsitools.run("svm", scenes, "first", **options)
    down.clear()
    whole = hsitools.run("svm", scenes, "second", **options)
    assert (statuses(without), statuses(whole)) == (["done", "failed"], ["done", "done"])
    trained = [sum(row["pixels"] for row in result["labels"]["classes"]) for result in (without, whole)]
    assert trained == [12 * 14, 2 * 12 * 14]


def test_the_training_scene_s_accuracy_is_not_given_for_other_scenes():
    line(2).write_truth("labels.tif", every=3)
    fitted = hsitools.run("svm", "c.tif", "maps/", labels="labels.tif")
    assert fitted["validation"]["oa"] > 0.9
    assert hsitools.run("svm", "c.tif", "maps/", labels="labels.tif")["validation"] == fitted["validation"]
    later = hsitools.run("svm", "a/line.tif", "maps/", labels="labels.tif")
    for result in (later, hsitools.apply("maps/svm.model", "a/line.tif", "applied.tif")):
        assert (statuses(result), result["validation"], result["labels"]) == (["done"], None, None)


@pytest.mark.parametrize("folder", ["maps", "killed"])
def test_a_folder_of_the_release_opens_resumes_and_takes_a_new_scene(cli, read, monkeypatch, whole, folder):
    """`killed` is the same campaign as `maps`, killed as it was about to write its second map."""
    monkeypatch.chdir(shutil.copytree(STORED, "survey"))
    expected = [read(f"maps/{name}_kmeans.tif") for name in "ab"]
    assert np.array_equal(read("maps/kmeans_mosaic.vrt"), np.hstack(expected))
    new = synthetic_scene(16, 16, bands=8, classes=3, seed=2)
    replace(new, grid=replace(new.grid, transform=new.grid.transform @ Affine.translation(32, 0))).write(
        "c.tif"
    )
    command = f"run kmeans a.tif b.tif c.tif -k 3 -o {folder} --json"
    mosaic = read(cli(command)["mosaic"])
    assert np.array_equal(mosaic[:, :32], np.hstack(expected))
    truth = np.hstack([synthetic_scene(16, 16, bands=8, classes=3, seed=seed).truth for seed in range(3)])
    assert len(set(zip(mosaic.flat, truth.flat, strict=True))) == 3
    assert whole(folder) == ["a_kmeans.tif", "b_kmeans.tif", "c_kmeans.tif"]
    assert statuses(cli(command)) == ["up-to-date"] * 3

    Path("legend.csv").write_bytes(Path("legend.csv").read_bytes().replace(b"Cluster 2", b"Water"))
    named = cli(command + " --legend legend.csv --overwrite")
    assert [row["name"] for row in named["scenes"][2]["classes"]] == ["Cluster 1", "Water", "Cluster 3"]
    assert np.array_equal(read(named["mosaic"]), mosaic)
    assert Path(folder, "kmeans.model").read_bytes() == (STORED / folder / "kmeans.model").read_bytes()


def test_a_map_that_a_kill_left_unrecorded_is_recorded_unless_it_was_edited(cli, read):
    first = cli(RUN)["scenes"]
    recorded = json.loads(Path("maps/manifest.json").read_text())
    recorded["scenes"][0] |= {"status": "pending", "sha256": "an older map's", "classes": []}
    for entry in recorded["scenes"][1:]:
        del entry["sha256"], entry["classes"]
    Path("maps/manifest.json").write_text(json.dumps(recorded))
    with rasterio.open(first[2]["output"], "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.write(np.ones((1, 48, 56), "uint8"))
    line(1).write("b/line.tif")
    line(2).write("c.tif")
    assert statuses(cli(RUN, status=1)) == ["up-to-date", "done", "failed"]
    entry = json.loads(Path("maps/manifest.json").read_text())["scenes"][0]
    assert (entry["sha256"], entry["classes"]) == (first[0]["sha256"], first[0]["classes"])
    assert (read(first[2]["output"]) == 1).all()


def test_a_map_of_another_scene_is_not_adopted(cli):
    cli("run kmeans c.tif -k 4")
    cli("apply c_kmeans.model a/line.tif -o maps/line_kmeans.tif")
    for _ in range(2):
        assert statuses(cli("apply c_kmeans.model b/line.tif -o maps --json", status=1)) == ["failed"]

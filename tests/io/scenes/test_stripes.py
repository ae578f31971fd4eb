from dataclasses import replace

import numpy as np
import pytest

import hsitools
from hsitools.io.scenes.open import open_scene
from hsitools.io.scenes.stripes import destriped
from hsitools.testing import synthetic_scene

SIDE, BANDS = 96, 12
COLUMNS = np.arange(SIDE)
STRIPES = {
    "gains": lambda x, random: x * random.normal(1, 0.1, (SIDE, 1)),
    "both, by band": lambda x, random: (
        x * random.normal(1, 0.05, (SIDE, BANDS)) + random.normal(0, 300, (SIDE, BANDS))
    ),
    "a few columns": lambda x, random: x * (1 + 0.2 * (random.random((SIDE, 1)) < 0.1)),
    "odd and even": lambda x, _: x * (0.95 + 0.1 * (COLUMNS[:, None] % 2)),
    "rows": lambda x, random: x + random.normal(0, 300, (SIDE, 1, BANDS)),
    "both ways": lambda x, random: x * random.normal(1, 0.1, (SIDE, 1)) + random.normal(0, 300, (SIDE, 1, 1)),
}


def fields(seed=0):
    return synthetic_scene(SIDE, SIDE, BANDS, seed=seed)


def cleaned(scene, values):
    """The values without stripes; None if the scene is left as it is."""
    opened = open_scene(replace(scene, values=values.round().astype(np.int16)).cube())
    view = destriped(opened, np.arange(opened.bands), map)
    return None if view is opened else view.read(view.grid.whole)


def error(values, scene):
    return np.sqrt(np.nanmean(np.square(values - scene.values)))


@pytest.mark.parametrize("kind", STRIPES)
def test_stripes_are_taken_out(kind):
    scene = fields()
    striped = STRIPES[kind](scene.values.astype(float), np.random.default_rng(0))
    assert error(cleaned(scene, striped), scene) < error(striped, scene) / 3


def test_little_is_left_in_directions_in_which_the_ground_does_not_vary():
    """Whitening and smoothing would bring that out."""
    scene = synthetic_scene(SIDE, SIDE, 40, noise=200)
    left = cleaned(scene, scene.values + np.random.default_rng(0).normal(0, 300, (SIDE, 40))) - scene.values
    assert left.mean(axis=0).std(axis=0).mean() < 300 / 7


def test_other_bands_nodata_and_a_road_stay_as_they_are():
    scene = synthetic_scene(80, 600, BANDS, classes=12)
    scene.values[:, 300:302] = np.linspace(6000, 7000, BANDS)
    striped = scene.values.astype(float)
    striped[..., 3] += np.random.default_rng(0).normal(0, 400, 600)
    striped[:, 500:] = striped[:9, :40] = -9999
    values, valid = cleaned(scene, striped), striped[..., 0] != -9999
    assert np.array_equal(np.isnan(values).any(axis=2), ~valid)
    assert np.array_equal(np.delete(values[valid], 3, axis=1), np.delete(scene.values[valid], 3, axis=1))
    assert np.nanstd((values - scene.values)[..., 3]) < 150
    assert (values[:, 300:302, 3] > 5500).all()


@pytest.mark.parametrize("length", [60, SIDE])
@pytest.mark.parametrize("share", [0.25, 0.5, 1])
@pytest.mark.parametrize("cover", [COLUMNS % 13 == 5, COLUMNS % 2, COLUMNS % 4 < 2, np.sin(COLUMNS / 2) ** 2])
def test_roads_and_crop_rows_are_no_stripes(cover, share, length):
    scene, mixed = fields(), share * cover[:, None] * (length > COLUMNS)[:, None, None]
    soil = np.linspace(1500, 5000, BANDS) + np.random.default_rng(0).normal(0, 60, scene.values.shape)
    assert cleaned(scene, (1 - mixed) * scene.values + mixed * soil) is None


@pytest.mark.parametrize("shaded", [COLUMNS % 3 == 0, COLUMNS % 7 < 2])
def test_the_shadows_of_crop_rows_are_no_stripes(shaded):
    scene = fields()
    assert cleaned(scene, scene.values * (1 - shaded[:, None] * np.linspace(0.3, 0.6, BANDS))) is None


@pytest.mark.parametrize("gain", [0.85, 1.25])
def test_lines_that_pass_under_the_seeds_on_a_belt_stay_and_those_that_cross_them_go(gain):
    scene, random = fields(), np.random.default_rng(0)
    belt = np.kron(random.normal(1000, 30, (12, 12, 1)), np.ones((8, 8, BANDS)))
    seeds = np.kron(random.random((16, 16, 1)) < 0.08, np.ones((6, 6, 1), bool))
    lines, noise = np.where(COLUMNS % 11 < 2, gain, 1)[:, None], random.normal(0, 10, belt.shape)
    assert cleaned(scene, np.where(seeds, scene.values, belt * lines) + noise) is None
    assert cleaned(scene, np.where(seeds, scene.values, belt) * lines + noise) is not None


@pytest.mark.parametrize("seed", range(6))
def test_a_scene_without_stripes_is_left_alone(seed):
    scene, random = fields(seed), np.random.default_rng(seed)
    strips = scene.values[seed] + random.normal(0, 60, scene.values.shape)
    tiled, enlarged = (
        np.tile(scene.values[:24, :24], (4, 4, 1)),
        scene.values[::3, ::3].repeat(3, 0).repeat(3, 1),
    )
    for values in (scene.values, strips, tiled, enlarged, random.normal(0, 60, strips.shape)):
        assert cleaned(scene, values) is None


def write_striped(path, seed):
    scene = synthetic_scene(SIDE, SIDE, BANDS, seed=seed)
    scene.values[:] = scene.values / 8 + 3000
    scene.values[:] = STRIPES["gains"](scene.values, np.random.default_rng(seed))
    scene.values[:5, :5] = 0
    scene.write(path)
    return scene.truth


def purity(labels, truth):
    return sum(np.bincount(truth[labels == label]).max() for label in np.unique(labels)) / truth.size


def test_clusters_follow_the_ground_in_every_scene_that_the_model_maps(cli, read):
    truth, later = write_striped("a.tif", 0), write_striped("b.tif", 1)
    (summary,) = cli("run kmeans a.tif -k 4 -o map.tif --json")["scenes"]
    assert "stripes out of the columns of 12 bands" in summary["notes"][0] and summary["fill_pixels"] == 25
    assert purity(read("map.tif"), truth) > 0.99
    assert np.array_equal(hsitools.load_model("map.model").predict("a.tif"), read("map.tif"))
    cli("apply map.model b.tif -o later.tif")
    assert purity(read("later.tif"), later) > 0.99
    cli("run kmeans a.tif -k 4 -o kept.tif --keep-stripes")
    cli("apply kept.model a.tif -o again.tif")
    assert purity(read("kept.tif"), truth) < 0.8 and np.array_equal(read("kept.tif"), read("again.tif"))


def test_each_scene_of_a_campaign_has_stripes_of_its_own(cli, read):
    truths = [write_striped(f"{name}.tif", seed) for seed, name in enumerate("ab")]
    cli("run kmeans a.tif b.tif -k 4 -o maps")
    assert purity(np.array([read(f"maps/{name}_kmeans.tif") for name in "ab"]), np.array(truths)) > 0.99


def test_real_scenes_have_none(real_data):
    for path in real_data.glob("scenes/*/cube.tif"):
        scene = open_scene(path)
        assert destriped(scene, np.array(hsitools.info(scene)["used_bands"]) - 1, map) is scene


def test_only_clustering_offers_to_keep_stripes(cli):
    assert "--keep-stripes" in cli("run kmeans --help").output
    assert "--keep-stripes" not in cli("run svm --help").output

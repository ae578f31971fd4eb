from dataclasses import replace

import numpy as np
import pytest

import hsitools
from hsitools.io.scenes.bad_bands import bad_bands
from hsitools.io.scenes.open import open_scene
from hsitools.testing import synthetic_scene

VAPOUR = [19, 20, 21, 29, 30]
NOISE = {band + 1: "noise" for band in VAPOUR}


def fields(seed=0, **sizes):
    return synthetic_scene(**{"height": 64, "width": 72, "bands": 40, "seed": seed} | sizes)


def noisy(mean=2000, spread=6000, seed=0):
    scene = fields(seed)
    noise = np.random.default_rng(seed).normal(mean, spread, (64, 72, len(VAPOUR)))
    scene.values[..., VAPOUR] = noise.clip(-9000, 32000)
    return scene


def found(scene, **options):
    return bad_bands(open_scene(scene.cube(), **options))


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(("mean", "spread"), [(2000, 6000), (0, 5), (3000, 1000)])
def test_noise_is_found_loud_or_dark_with_or_without_wavelengths(known, mean, spread):
    scene = noisy(mean, spread)
    scene.values[:5, :9] = scene.values[30, 30, 19] = -9999
    assert found(scene if known else replace(scene, wavelengths=None)) == NOISE


def test_noise_is_found_on_top_of_ground_in_stripes_and_resampled():
    scene, random = replace(fields(), wavelengths=None), np.random.default_rng(0)
    scene.values[..., 5] += random.normal(0, 5000, (64, 72)).astype(np.int16)
    scene.values[..., 15] = random.normal(0, 3000, 72) + random.normal(0, 1000, (64, 72))
    scene.values[..., 25] = np.kron(random.normal(0, 4000, (32, 36)), np.ones((2, 2)))
    assert found(scene) == dict.fromkeys([6, 16, 26], "noise")


@pytest.mark.parametrize("seed", range(12))
def test_made_up_scenes_lose_nothing(seed):
    random = np.random.default_rng(seed)
    sizes = {"bands": random.integers(16, 120), "classes": random.integers(1, 7)}
    scene = fields(seed, noise=random.choice([0.5, 60, 600, 3000]), **sizes)
    assert found(scene) == found(replace(scene, wavelengths=None)) == {}
    spectra = random.uniform(500, 6000, (7, sizes["bands"]))
    scene.values[:] = spectra[scene.truth] + random.normal(0, 50, scene.values.shape)
    assert found(scene) == found(replace(scene, wavelengths=None)) == {}


def test_nothing_goes_where_there_is_no_ground_to_compare_with():
    scene, random = noisy(), np.random.default_rng(0)
    assert found(replace(scene, values=scene.values[..., 16:26], wavelengths=None)) == {}
    scene.values[:] = random.permutation(scene.values.reshape(-1, 40)).reshape(64, 72, 40)
    assert found(scene) == {}
    scene.values[:] = random.normal(0, np.arange(1, 41) ** 2, scene.values.shape)
    assert found(scene) == {}


@pytest.mark.parametrize("known", [True, False])
def test_narrow_features_rare_materials_and_other_quantities_stay(known):
    scene, random = fields(), np.random.default_rng(0)
    rows, columns = np.mgrid[:64, :72]
    scene.values[:] = 2000 + 200.0 * scene.truth[..., None] + random.normal(0, 20, scene.values.shape)
    scene.values[random.random((64, 72)) < 0.3, 3] -= 1900
    scene.values[scene.truth == 2, 19] += 4000
    scene.values[..., 8:10] = random.normal(0, 20, (64, 72, 2))
    scene.values[[5, 40], [9, 60], 8:10] = 9000
    scene.values[..., 13] = random.normal(0, 20, (64, 72))
    scene.values[20:24, 30:34, 13] = 1500
    scene.values[..., 27] = 29_000 + 900 * np.sin(rows / 3) * np.cos(columns / 4)
    scene.values[11, 11, 33] = 32_000
    scene.values[..., 36] += random.normal(0, 2000, 72).astype(np.int16)
    assert found(scene if known else replace(scene, wavelengths=None)) == {}


@pytest.mark.parametrize("known", [True, False])
def test_a_spike_beside_a_gap_is_an_edge(known):
    scene, random = fields(), np.random.default_rng(0)
    levels = np.array([[0, 0], [2000, 900], [2500, 2000], [3000, 1200], [1500, 1700]])
    scene.values[:] = levels[scene.truth].repeat([30, 10], axis=2) + random.normal(0, 20, (64, 72, 40))
    scene.values[..., 30] = scene.values[..., 30] * np.linspace(1.5, 3, 72)
    assert found(scene if known else replace(scene, wavelengths=None)) == {31: "absorption edge"}


def test_a_thermal_band_with_scattered_fires_stays():
    scene, random = fields(), np.random.default_rng(0)
    scene.values[..., -1] = 3000 + 20_000 * (random.random((64, 72)) < 0.03) + random.normal(0, 20, (64, 72))
    assert found(scene) == {40: "noise"}
    scene.wavelengths[-1] = 3900
    assert found(scene) == {}


def test_a_run_drops_them_and_says_so_unless_the_bands_are_named(cli, read):
    (scene := noisy()).write("scene.tif")
    said = cli("run kmeans scene.tif -k 4 -o map.tif").output
    assert "20-22,30-31 (noise)" in said and "--bands 1-" in said
    assert len(set(zip(read("map.tif").flat, scene.truth.flat, strict=True))) == 4
    assert cli("run kmeans scene.tif -k 4 -o all.tif --bands 1- --json")["dropped_bands"] == {}
    assert len(set(zip(read("all.tif").flat, scene.truth.flat, strict=True))) > 8
    assert cli("apply all.model scene.tif -o again.tif") and (read("again.tif") == read("all.tif")).all()
    assert found(scene, wavelengths="500-") == NOISE


def test_a_cube_keeps_the_choice_through_slicing_and_the_cache():
    noisy().write("scene.tif")
    named, plain = (
        hsitools.open_cube("scene.tif", **one) for one in ({"bands": "1-"}, {"wavelengths": "1-"})
    )
    cubes = [named, plain, named[:, 1:], plain[:, 1:]]
    counts = [len(hsitools.fit("kmeans", cube, clusters=2).signature.bands.numbers) for cube in cubes]
    assert counts == [40, 35, 40, 35]


def test_loud_noise_in_one_scene_goes_and_a_band_that_is_blank_in_one_stays():
    for first, dropped in ((noisy(), 5), (noisy(0, 5), 0)):
        model = hsitools.fit("kmeans", [first.cube(), fields(1).cube(), fields(2).cube()], clusters=4)
        assert len(model.account["dropped_bands"]) == dropped and len(model.fitted_on) == 3


def test_real_scenes(real_data):
    def noisy_bands(path):
        reasons = hsitools.info(real_data / path)["bad_band_reasons"]
        return {int(band) for band, why in reasons.items() if why in ("noise", "absorption edge")}

    for scene in real_data.glob("scenes/*/cube.tif"):
        assert noisy_bands(scene) == ({164} if scene.parent.name == "potsdam" else set())
    assert noisy_bands("files/neon-h5/ex.h5") == {*range(196, 204), *range(290, 308)}

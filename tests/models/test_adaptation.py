from dataclasses import replace

import numpy as np
import pytest
import rasterio
import torch

import hsitools
from hsitools.models.adaptation import Reference
from hsitools.testing import synthetic_scene

TRAINING, OTHER = synthetic_scene(), synthetic_scene(seed=3)
TILT = np.linspace(0.6, 1.5, 24)


@pytest.fixture
def model():
    labels = TRAINING.write_truth("labels.tif", every=3)
    hsitools.fit("svm", TRAINING.write("a.tif"), labels=labels, validate=False).save("svm.model")
    return hsitools.load_model("svm.model")


def seen(gain, offset=0, scene=OTHER):
    return replace(scene, values=(scene.values * gain + offset).astype(np.float32))


@pytest.mark.parametrize(("gain", "offset"), [(TILT, 1500), (TILT / 10_000, 0), (3 * TILT, -2000)])
def test_another_light_or_unit_is_undone(model, gain, offset):
    other = synthetic_scene(seed=1)
    assert (model.predict(seen(gain, offset, other).cube(), adapt=True).values == other.truth).mean() > 0.98


def test_the_command_adapts_each_scene_and_says_so(model, cli, read):
    cloudy = seen(TILT, 1500)
    cloudy.values[:2] = 20_000 + cloudy.values[:2]
    cloudy.write("b.tif")
    cli("apply svm.model b.tif -o plain.tif")
    assert (read("plain.tif") == OTHER.truth).mean() < 0.5
    first, second = cli("apply svm.model a.tif b.tif --adapt -o maps --json")["scenes"]
    assert first["notes"] == []
    assert second["notes"][0].startswith("Adapted to the training scenes by a gain of")
    assert (read(second["output"]) == OTHER.truth)[2:].mean() > 0.98
    assert np.array_equal(read(second["output"]), model.predict("b.tif", adapt=True))


def test_another_sensor_is_resampled_and_adapted(model):
    finer = seen(1.3, 800, synthetic_scene(bands=70, seed=3))
    assert (model.predict(finer.cube(), adapt=True) == OTHER.truth).mean() > 0.98


def test_other_shares_of_cover_are_not_forced_to_the_training_scenes(model):
    part = seen(1)
    part.values[OTHER.truth > 2] = OTHER.nodata
    assert np.array_equal(model.predict(part.cube(), adapt=True), model.predict(part.cube()))


def test_what_cannot_be_adapted_is_refused(model):
    with pytest.raises(hsitools.HsiError, match="has 100 valid pixels"):
        model.predict(OTHER.cube()[:, :10, :10], adapt=True)
    with pytest.raises(hsitools.HsiError, match="kmeans model keeps none"):
        hsitools.fit("kmeans", "a.tif").predict("a.tif", adapt=True)
    with pytest.raises(hsitools.HsiError, match="out of the fit"):
        hsitools.fit("kmeans", "a.tif", adapt=True)


@pytest.mark.parametrize("years", [(1999, 2002), (2002, 1999)])
def test_a_model_serves_another_real_date(real_data, years):
    source, target = (real_data / "scenes" / f"chiapas-{year}" for year in years)
    model = hsitools.fit("svm", source / "cube.tif", labels=source / "truth.tif", validate=False)
    with rasterio.open(target / "truth.tif") as raster:
        truth = raster.read(1)
    assert (model.predict(target / "cube.tif", adapt=True).values == truth)[truth > 0].mean() > 0.6


def test_a_city_from_another_real_sensor_is_not_shrunk_into_a_corner(real_data):
    cubes = [
        hsitools.open_cube(real_data / "scenes/potsdam/cube.tif"),
        hsitools.open_cube(real_data / "files/enmap-berlin/EnMAP_BerlinUrbanGradient.bsq", scale=1e-4),
    ]
    samples = []
    for cube in cubes:
        bands = np.abs(
            cube.wavelength.values - np.r_[480:1300:30, 1550:1750:40, 2050:2400:30][:, None]
        ).argmin(1)
        x = cube[bands].values.reshape(len(bands), -1).T
        samples.append(torch.from_numpy(np.random.default_rng(0).permutation(x[~np.isnan(x).any(1)])[:4096]))
    # Both hold reflectance, so the gain should be about 1.
    assert 0.8 < np.median(Reference.of(samples[0]).adaptation(samples[1]).gain) < 1.6

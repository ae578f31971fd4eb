from dataclasses import replace

import numpy as np
import pytest
import rasterio
import spectral
import xarray as xr

import hsitools
from hsitools.testing import synthetic_scene


def library(spectra, wavelengths, names=None, **fields):
    names = names or [f"m{n}" for n in range(len(spectra))]
    coords = {key: ("spectrum", cells) for key, cells in {"name": names, **fields}.items()}
    return xr.DataArray(spectra, coords | {"wavelength": ("band", wavelengths)}, ("spectrum", "band"))


def class_means(scene):
    return np.array([scene.values[scene.truth == value].mean(0) for value in np.unique(scene.truth)])


def mapped(scene, spectra, names=None, fields=None, **options):
    """The map, the angles, the legend and the run's notes."""
    given = library(spectra, scene.wavelengths, names, **fields or {})
    result = hsitools.run(
        "sam", scene.cube(), library=given, output="m.tif", confidence="a.tif", overwrite=True, **options
    )
    with rasterio.open("m.tif") as labels, rasterio.open("a.tif") as angles:
        legend = {row["value"]: row["name"] for row in hsitools.write_legend("m.tif")}
        return labels.read(1), angles.read(1), legend, " ".join(result["notes"])


def angles_by_spy(values, spectra):
    """On the bands that half of the spectra have, with their gaps bridged. The scenes' bands are even."""
    bands = np.flatnonzero(np.isfinite(spectra).mean(axis=0) >= 0.5)
    values, spectra = values[..., bands], spectra[:, bands]
    filled = np.array([np.interp(bands, bands[one == one], one[one == one]) for one in spectra])
    return np.degrees(spectral.spectral_angles(values.astype(float), filled))


@pytest.mark.parametrize(
    ("count", "bands", "gaps"), [(5, 24, 0.2), (300, 60, 0), (300, 60, 0.02), (130, 6, 0), (300, 200, 0)]
)
def test_the_smallest_angle_wins(count, bands, gaps):
    scene, random = synthetic_scene(bands=bands, noise=150), np.random.default_rng(count)
    spectra = random.choice(scene.values.reshape(-1, bands), count, replace=False).astype(float)
    spectra[random.random(spectra.shape) < gaps] = np.nan
    expected = angles_by_spy(scene.values, spectra)
    labels, angles, _, _ = mapped(scene, spectra)
    np.testing.assert_allclose(angles, expected.min(2), atol=5e-3)
    assert (labels - 1 == expected.argmin(2)).mean() > 0.998
    lazy = hsitools.load_model("m.model").predict(scene.cube())
    np.testing.assert_array_equal(lazy, labels)


def test_pruning_finds_winners_that_its_bounds_rank_lower():
    """Spectra of a few smooth shapes and faint noise, of which the bounds leave several for each pixel."""
    scene, random = synthetic_scene(bands=100), np.random.default_rng(0)
    shapes = np.cos(np.linspace(0, np.pi, 100) * np.arange(1, 4)[:, None])
    values = 3000 + random.normal(0, 300, (48, 56, 3)) @ shapes + random.normal(0, 60, (48, 56, 100))
    spectra = 3000 + random.normal(0, 300, (500, 3)) @ shapes + random.normal(0, 60, (500, 100))
    spectra[::7, 40] = np.nan
    expected = angles_by_spy(values, spectra)
    labels = mapped(replace(scene, values=values.astype(np.float32)), spectra)[0]
    np.testing.assert_allclose(
        np.take_along_axis(expected, labels[..., None] - 1, 2)[..., 0], expected.min(2), atol=2e-3
    )


def test_the_legend_holds_what_occurs_among_thousands():
    scene = synthetic_scene()
    spectra = np.random.default_rng(0).uniform(1000, 5000, (7000, 24))
    spectra[[3, 200, 4000, 6999, 5000]] = class_means(scene)[[0, 1, 2, 3, 1]]
    labels, _, legend, _ = mapped(scene, spectra)
    assert legend == {4: "m3", 201: "m200", 4001: "m4000", 7000: "m6999"}
    np.testing.assert_array_equal(labels, np.array([0, 4, 201, 4001, 7000])[scene.truth])


def test_a_far_pixel_is_unclassified_and_keeps_its_angle():
    scene = synthetic_scene()
    spectra = class_means(scene)[:3]
    scene.values[:2] = -9999
    labels, angles, legend, _ = mapped(scene, spectra, max_angle=5)
    assert legend == {1: "m0", 2: "m1", 3: "m2", 4: "Unclassified"}
    np.testing.assert_array_equal(labels[2:], scene.truth[2:])
    np.testing.assert_array_equal(labels == 4, angles > 5)
    assert not labels[:2].any() and np.isnan(angles[:2]).all()
    model = hsitools.load_model("m.model")
    np.testing.assert_array_equal(model.predict(scene.cube()), labels)
    shares = model.predict(scene.cube(), probabilities=True)[:, 2:].values
    np.testing.assert_array_equal(shares.argmax(0) + 1, labels[2:])


def test_odd_spectra_never_win_and_odd_pixels_get_no_name():
    scene = synthetic_scene()
    means = class_means(scene)
    scrap = np.where(np.arange(24) < 2, means[0], np.nan)
    spectra = np.vstack([np.zeros(24), np.full(24, 3000), -means[0], scrap, means, means[0]])
    scene.values[5, 5], scene.values[6, 6], scene.truth[5, 5], scene.truth[6, 6] = 0, -means[0], 6, 6
    labels, angles, legend, notes = mapped(scene, spectra, keep_fill=True)
    np.testing.assert_array_equal(labels, scene.truth + 4)
    np.testing.assert_array_equal(
        hsitools.load_model("m.model").predict(scene.cube(), keep_fill=True), labels
    )
    assert legend[10] == "Unclassified" and np.isnan(angles[5, 5]) and angles[6, 6] > 90
    assert "above zero are left out: m0, m2." in notes and "24 bands are left out: m3." in notes


def test_a_field_gathers_spectra_into_classes():
    scene = synthetic_scene()
    fields = {"kind": ["soil", "Unclassified", "soil", "leaf"]}
    labels, _, legend, _ = mapped(scene, class_means(scene), fields=fields, label_field="kind")
    assert legend == {1: "soil", 2: "Unclassified", 3: "leaf"}
    np.testing.assert_array_equal(labels, np.array([0, 1, 2, 1, 3])[scene.truth])


def test_continuum_removal_sees_past_a_slope():
    scene = synthetic_scene(noise=10)
    nm = scene.wavelengths
    dips = 1 - 0.2 * np.exp(-(((nm - np.array([[800], [1200], [1600], [2100]])) / 80) ** 2))
    spectra = 3000 * dips * np.array([nm**0, nm / 1400, nm**0, nm**0])
    noise = scene.values - class_means(scene)[scene.truth - 1]
    scene = replace(scene, values=(3000 * dips[scene.truth - 1] * nm / 1400 + noise).astype(np.float32))
    assert (mapped(scene, spectra)[0] == 2).all()
    labels, angles, _, _ = mapped(scene, spectra, continuum=True)
    np.testing.assert_array_equal(labels, scene.truth)
    depths = (1 - spectral.remove_continuum(values.astype(float), nm) for values in (scene.values, spectra))
    np.testing.assert_allclose(angles, angles_by_spy(*depths).min(2), atol=5e-3)

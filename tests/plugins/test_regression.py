"""`gpr` and `plsr`: their mathematics, and their maps."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import hsitools
from hsitools_regression import gpr
from hsitools_regression.process import Kernel, Process

METHODS = ["gpr", "plsr"]


def spectra(count, bands=40, noise=0.001, seed=0):
    """Reflectances with three absorptions, and the depths of those."""
    random, along = np.random.default_rng(seed), np.linspace(0, 1, bands)
    depths = random.random((count, 3))
    dips = np.exp(-(((along - np.array([[0.2], [0.5], [0.8]])) / 0.1) ** 2))
    return (0.5 - 0.2 * depths @ dips + random.normal(0, noise, (count, bands))).astype("f4"), depths


def mapped(method, x, y, pixels, centres=None, **options):
    centres = np.linspace(1300, 2400, x.shape[1]).round(2) if centres is None else centres
    pd.DataFrame(x.astype(float), columns=centres).assign(y=y).to_csv("table.csv", index=False)
    scene = xr.DataArray(pixels.T[:, None], {"wavelength": ("band", centres)}, ("band", "y", "x"))
    model = hsitools.fit(method, scene, library="table.csv", label_field="y", **{"validate": False} | options)
    return model.predict(scene).values[:, 0]


def covered(values, truth):
    return np.mean(abs(values[0] - truth) <= 1.645 * values[1])


@pytest.mark.parametrize(("count", "components", "scale"), [(30, 1, True), (30, 7, False), (200, 12, True)])
def test_plsr_agrees_with_scikit_learn(count, components, scale):
    (x, depths), pixels = spectra(count, noise=0.01), spectra(50, noise=0.01, seed=1)[0]
    y = depths[:, 0] + depths[:, 1] ** 2
    expected = PLSRegression(components, scale=scale).fit(x.astype(float), y).predict(pixels)
    values = mapped("plsr", x, y, pixels, components=components, standardise=scale)
    assert values[0] == pytest.approx(expected, abs=1e-4)


def test_plsr_stops_at_the_rank_of_the_spectra_and_refuses_more_components_than_bands():
    (x, depths), (pixels, truth) = spectra(8, noise=0), spectra(20, noise=0, seed=1)
    assert mapped("plsr", x, depths[:, 0], pixels, components=20)[0] == pytest.approx(truth[:, 0], abs=1e-3)
    with pytest.raises(hsitools.OptionError, match="only 40 bands"):
        mapped("plsr", x, depths[:, 0], pixels, components=41)


@pytest.mark.parametrize("centres", [60, 20])
def test_a_process_leaves_out_a_group_as_a_fit_without_it_would(centres):
    random = torch.Generator().manual_seed(0)
    z = torch.rand(60, 3, generator=random).double()
    y, groups = (4 * z).sin().sum(1) + 0.1 * torch.randn(60, generator=random), torch.arange(60).clamp_max(54)
    process = Process(z, kernel := Kernel(1.0), centres)
    (weights, left_out), noise = process.solve(y, groups), process.evidence(y)[1]
    cross = kernel(z, z[:centres])
    covariance = cross @ torch.linalg.solve(cross[:centres], cross.T)

    def predicted(own):
        return covariance[:, own] @ torch.linalg.solve(
            (covariance + noise * torch.eye(60))[own][:, own], y[own]
        )

    np.testing.assert_allclose(cross @ weights, predicted(groups >= 0), atol=1e-5)
    for group in (0, 54):
        own = groups == group
        np.testing.assert_allclose(left_out[own], (y - predicted(~own))[own], atol=1e-5)
    if centres == 60:
        peer = GaussianProcessRegressor(Matern(3**0.5, nu=1.5), alpha=noise, optimizer=None).fit(z, y)
        assert (cross @ weights).numpy() == pytest.approx(peer.predict(z), abs=1e-5)


@pytest.mark.parametrize(("centres", "offset"), [(256, 0), (60, 0), (256, -1000)])
def test_gpr_learns_a_curve_that_plsr_cannot_and_both_know_their_error(monkeypatch, centres, offset):
    monkeypatch.setattr(gpr, "CENTRES", centres)
    monkeypatch.setattr(gpr, "TRIAL", centres)
    x, depths = spectra(700)
    y = (
        offset
        + (1 + np.sin(5 * depths[:, 0]) * depths[:, 1]) ** 2
        + np.random.default_rng(1).normal(0, 0.1, 700)
    )
    curved, straight = (mapped(method, x[:200], y[:200], x[200:]) for method in METHODS)
    assert np.std(curved[0] - y[200:]) < 0.3 * np.std(straight[0] - y[200:])
    assert 0.84 < covered(curved, y[200:]) < 0.96 and 0.84 < covered(straight, y[200:]) < 0.96


def test_a_fit_on_clean_spectra_allows_for_the_noise_of_pixels():
    (x, depths), (pixels, truth) = spectra(100, noise=1e-4), spectra(1000, noise=0.01, seed=1)
    for method in METHODS:
        values = mapped(method, x, depths[:, 0], pixels)
        assert np.std(values[0] - truth[:, 0]) < 0.04 and 0.8 < covered(values, truth[:, 0]) < 0.98


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("count", "bands"), [(6, 40), (40, 3), (40, 4), (40, 7), (30, 2151)])
def test_few_measurements_and_few_or_many_bands(method, count, bands):
    (x, depths), (pixels, truth) = spectra(count, bands, 1e-4), spectra(30, bands, 1e-4, seed=1)
    values = mapped(method, x, depths.sum(1) if bands > 3 else depths[:, 1], pixels)
    errors = values[0] - (truth.sum(1) if bands > 3 else truth[:, 1])
    assert np.sqrt(np.mean(errors**2)) < 0.25 and (values[1] > 0).all()


def test_gpr_beats_plsr_on_real_leaves(real_data):
    table = pd.read_csv(real_data / "regression/leaves.csv")
    x, y = table.filter(like="Wave_").to_numpy("f4"), table["LMA_g_m2"].to_numpy()
    train, centres = table.index % 2 == 0, np.arange(500, 2401)
    errors = [np.std(mapped(m, x[train], y[train], x[~train], centres)[0] - y[~train]) for m in METHODS]
    assert errors[0] < errors[1] < 0.4 * y.std()


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("method", METHODS)
def test_the_unit_of_the_numbers_changes_nothing(method, unit):
    (x, depths), pixels = spectra(40, noise=0.01), spectra(20, noise=0.01, seed=1)[0]
    plain, scaled = (mapped(method, x, depths[:, 0] ** 2 * factor, pixels) for factor in (1, unit))
    assert scaled / unit == pytest.approx(plain, abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_fold_may_have_a_single_value_and_a_single_spectrum(method):
    x, y = spectra(2)[0][[0] * 9 + [1]], [0] * 9 + [1]
    assert mapped(method, x, y, x[-2:], validate=True)[0] == pytest.approx([0, 1], abs=0.1)

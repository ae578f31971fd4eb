"""Each update against the patent's formula, written in NumPy with Y (n, q) and Z (q, k)."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import torch
import xarray as xr

import hsitools
from hsitools.testing import synthetic_scene
from hsitools_fcmms import updates
from hsitools_fcmms.subclasses import SubclassMemberships

R, PULL, T = 1.7, 0.4, 3


def tensors(*arrays):
    return [torch.tensor(array, dtype=torch.float32) for array in arrays]


def distances(points, centres):
    return ((points[:, None] - centres) ** 2).sum(2)


def fuzzy(d, nearest=None):
    u = d ** (-1 / (R - 1))
    if nearest:
        u[d > np.sort(d)[:, [nearest - 1]]] = 0
    return u / u.sum(1, keepdims=True)


@pytest.fixture
def s():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 6)) @ random.normal(size=(6, 6))
    x -= x.mean(0)
    p = x[:, :2]
    m, v = p[:11] + 0.1, random.normal(size=(3, 2))
    y, z = fuzzy(distances(p, m), T), fuzzy(distances(m, v))
    return SimpleNamespace(x=x, p=p, m=m, v=v, y=y, z=z, f=y**R, w=(y**R).sum(0))


@pytest.mark.parametrize("ridge", [np.zeros(6), np.linspace(0.1, 2, 6)])
def test_projection(s, ridge):
    h = s.x.T @ (np.diag(s.f.sum(1)) - s.f @ np.diag(1 / s.w) @ s.f.T) @ s.x
    expected = scipy.linalg.eigh(h / s.f.sum() + np.diag(ridge), s.x.T @ s.x / 300)[1][:, :2]
    w = updates.update_projection(*tensors(s.x, s.f.T), 2, *tensors(ridge)).numpy()
    np.testing.assert_allclose(w * np.sign((w * expected).sum(0)), expected, atol=1e-4)


def test_subclass_memberships(s):
    np.testing.assert_allclose(updates.update_weights(*tensors(s.p, s.m), T, R).T, s.f, atol=1e-3)


def test_means(s):
    g = PULL * s.w[:, None] * s.z**R
    expected = (s.f.T @ s.p + g @ s.v) / (s.w + g.sum(1))[:, None]
    means = updates.update_means(*tensors(s.p, s.f.T, s.z.T, s.v), R, PULL)
    np.testing.assert_allclose(means, expected, atol=1e-5)


def test_class_memberships(s):
    np.testing.assert_allclose(updates.update_shares(*tensors(s.m, s.v), R).T, s.z, atol=1e-5)


def test_centres(s):
    g = s.w[:, None] * s.z**R
    centres = updates.update_centres(*tensors(s.m, s.f.T, s.z.T), R)
    np.testing.assert_allclose(centres, g.T @ s.m / g.sum(0)[:, None], atol=1e-5)


def test_objective(s):
    j = (s.f * distances(s.p, s.m)).sum() + PULL * s.w @ (s.z**R * distances(s.m, s.v)).sum(1)
    assert updates.objective(*tensors(s.p, s.f.T, s.m, s.z.T, s.v), R, PULL) == pytest.approx(j / 300, 1e-4)


def test_the_result_is_y_times_z(s):
    stage = SubclassMemberships(means=s.m, classes=s.z, neighbours=T, fuzzifier=R)
    np.testing.assert_allclose(stage(*tensors(s.p[None]), None)[0], s.y @ s.z, atol=1e-3)


def test_constraints_hold_after_a_fit():
    scene = synthetic_scene(noise=400)
    model = hsitools.fit("fcmms", scene.cube(), clusters=4, dimensions=5, subclasses=40, neighbours=4)
    projection, last = model.stages
    projected = projection(torch.from_numpy(scene.values).float(), None).flatten(0, 1)
    np.testing.assert_allclose(projected.T.cov(correction=0), np.eye(5), atol=1e-3)
    y = updates.update_weights(projected, last.means, last.neighbours, last.fuzzifier) ** (1 / last.fuzzifier)
    assert y.shape[0] == 40 and (y > 0).sum(0).max() == 4
    for rows in (y.T, last.classes, last(projected[None], None)[0]):
        assert rows.min() >= 0
        np.testing.assert_allclose(rows.sum(1), 1, atol=1e-5)
    curve = model.account["curves"]["objective"]
    assert curve[-1] < curve[0]


def test_it_separates_arcs_that_fcm_cuts_across():
    random = np.random.default_rng(0)
    arc, along = random.integers(2, size=(40, 40)), random.uniform(-1, 1, (40, 40))
    values = np.stack([6 * along, 0.8 * along**2 + arc]) + random.normal(0, 0.05, (2, 40, 40))
    cube = xr.DataArray(values, dims=("band", "y", "x"))

    def accuracy(method):
        agree = (hsitools.fit(method, cube, clusters=2).predict(cube).values - 1 == arc).mean()
        return max(agree, 1 - agree)

    assert accuracy("fcm") < 0.6 and accuracy("fcmms") > 0.95


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"subclasses": 8, "neighbours": 9}, "--neighbours"),
        ({"subclasses": 3}, "--subclasses"),
        ({"dimensions": 25}, "--dimensions"),
        ({"fuzzifier": 1}, "--fuzzifier"),
    ],
)
def test_impossible_options_are_named(options, named):
    with pytest.raises(hsitools.OptionError, match=f"^{named}"):
        hsitools.fit("fcmms", synthetic_scene().cube(), clusters=4, **options)

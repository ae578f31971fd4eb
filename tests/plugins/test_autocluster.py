from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter
from scipy.stats import multivariate_t
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import hsitools
from hsitools.testing import synthetic_scene
from hsitools_autocluster.anchors import merge, ward
from hsitools_autocluster.consensus import consensus, linked
from hsitools_autocluster.mixture import (
    FLOOR,
    FREEDOM,
    Gaussians,
    Mixture,
    indicators,
    merged,
    products,
    refined,
)
from hsitools_autocluster.mosaic import Mosaic
from hsitools_autocluster.training import nearest_centres
from hsitools_autocluster.vote import Vote


def mapped(scene, k=4, method="autocluster", **options):
    model = hsitools.fit(method, scene.cube(), clusters=k, cache=False, progress=False, **options)
    return model, model.predict(scene.cube()).values


def agreement(scene, labels):
    return adjusted_rand_score(scene.truth[labels > 0], labels[labels > 0])


def test_it_finds_fields_that_single_pixels_hide():
    scene = synthetic_scene(96, 96, noise=3000)
    model, labels = mapped(scene)
    assert agreement(scene, labels) > agreement(scene, mapped(scene, method="kmeans")[1]) + 0.15
    assert f"smoothed with radius {model.stages[1].radius}" in model.account["notes"][0]
    other = synthetic_scene(96, 96, noise=3000, seed=1)
    assert agreement(other, model.predict(other.cube()).values) > 0.8


def test_it_does_not_smooth_pixels_that_are_unrelated():
    scene = synthetic_scene()
    order = np.random.default_rng(0).permutation(scene.truth.size).reshape(scene.truth.shape)
    scene = replace(scene, values=scene.values.reshape(-1, 24)[order], truth=scene.truth.ravel()[order])
    model, labels = mapped(scene)
    assert "not smoothed" in model.account["notes"][0]
    assert agreement(scene, labels) == 1


@pytest.mark.parametrize(("radius", "halo"), [(0, 0), (2, 9)])
def test_the_radius_can_be_set(radius, halo):
    model, _ = mapped(synthetic_scene(), radius=radius)
    assert sum(stage.halo for stage in model.stages) == halo


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1e-12, 0), (1e6, 0), (1, -3000), (1, -9000)])
def test_units_do_not_matter(scale, offset):
    scene = synthetic_scene()
    scene = replace(scene, values=(scene.values.astype("float32") + offset) * scale, nodata=None)
    model, labels = mapped(scene)
    assert ("square roots" in model.account["notes"][0]) == (offset == 0)
    assert agreement(scene, labels) > 0.99


@pytest.mark.parametrize(
    ("k", "shape"),
    [
        (100, {}),
        (2, {}),
        (16, {"bands": 3}),
        (4, {"bands": 2}),
        (16, {"height": 10, "width": 10, "bands": 200}),
        (100, {"height": 10, "width": 10}),
        (5, {"height": 1, "width": 40}),
        (3, {"height": 2, "width": 2}),
        (4, {"noise": 0}),
    ],
)
def test_there_are_k_clusters(k, shape):
    _, labels = mapped(synthetic_scene(**shape), k)
    assert np.unique(labels).tolist() == list(range(1, k + 1))


@pytest.mark.parametrize("pattern", ["ragged", "chequered"])
def test_masks_may_leave_few_neighbours_or_none(pattern):
    scene = synthetic_scene()
    ragged = np.random.default_rng(0).random(scene.truth.shape) < 0.6
    hole = ragged if pattern == "ragged" else np.indices(scene.truth.shape).sum(0) % 2 == 0
    scene.values[hole] = scene.nodata
    _, labels = mapped(scene)
    assert np.array_equal(labels == 0, hole)
    assert agreement(scene, labels) > 0.99


def test_a_faulty_pixel_takes_no_cluster_and_does_not_spread():
    scene = synthetic_scene()
    scene = replace(scene, values=scene.values.astype("float32"))
    scene.values[20, 20, ::2] = 1e15
    assert agreement(scene, mapped(scene)[1]) > 0.99


def test_weighted_ward_is_ward_on_repeated_points():
    random = np.random.default_rng(0)
    points, sizes = random.normal(size=(40, 3)), random.integers(1, 6, 40)
    expected = fcluster(linkage(points.repeat(sizes, 0), "ward"), 7, "maxclust")
    groups = ward(torch.from_numpy(points), torch.from_numpy(sizes).double(), 7)
    assert adjusted_rand_score(expected, groups.numpy().repeat(sizes)) == 1


@pytest.mark.parametrize("pairs", [[(0, 1), (2, 3)], [(0, 3), (1, 2)]])
def test_contact_decides_between_equally_alike_anchors(pairs):
    square, contacts = torch.tensor([[0.0, 0], [0, 1], [1, 1], [1, 0]]), torch.zeros(4, 4)
    for first, second in pairs:
        contacts[first, second] = contacts[second, first] = 50
    groups = merge(square, torch.ones(4), contacts, 2)
    assert all(groups[first] == groups[second] for first, second in pairs)


def two_clouds():
    random = np.random.default_rng(0)
    truth = (random.random(2000) < 0.3).astype(int)
    x = random.normal(size=(2000, 2)) @ [[1, 0.8], [0, 0.6]] * (1 + truth[:, None]) + truth[:, None] * [6, 0]
    return torch.from_numpy(x).float(), indicators(torch.from_numpy(truth))


@pytest.mark.parametrize(("shrinkage", "kind"), [(0, "full"), (1, "tied")])
def test_em_matches_scikit_learn(shrinkage, kind):
    x, start = two_clouds()
    peer = GaussianMixture(2, covariance_type=kind, means_init=[[0, 0], [6, 0]], tol=1e-9, reg_covar=FLOOR)
    expected = peer.fit(x.double()).predict_proba(x.double())
    np.testing.assert_allclose(refined(products(x), start, 60, shrinkage).T, expected, atol=2e-3)


def test_the_scores_are_those_of_t_distributions():
    x, start = two_clouds()
    parts = Gaussians.of(products(x), start)
    forms, heights = parts.forms()
    stage = Mixture(weight=torch.eye(2), bias=torch.zeros(2), forms=forms, heights=heights)
    odds = [
        float(share) * multivariate_t(mean, shape, FREEDOM).pdf(x)
        for share, mean, shape in zip(*parts, strict=True)
    ]
    np.testing.assert_allclose(stage.probabilities(stage(x, None), x).T, odds / np.sum(odds, 0), atol=1e-4)


def test_merging_joins_the_halves_of_a_long_cloud_before_two_nearer_ones():
    torch.manual_seed(0)
    x = torch.randn(4000, 2) * torch.tensor([10, 0.1])
    x[2000:, 1] += 2
    quarters = 2 * (x[:, 1] > 1) + (x[:, 0] > 0)
    assert merged(Gaussians.of(products(x), indicators(quarters)), 2).tolist() == [0, 0, 1, 1]


def test_neighbours_outvote_a_doubtful_pixel_but_not_a_sure_one_and_nodata_has_no_vote():
    scores, valid = torch.tensor([9.0, 0]).repeat(20, 20, 1), torch.ones(20, 20, dtype=torch.bool)
    scores[3, 3, 1], scores[3, 12, 1], scores[15, 15, 1] = 10, 30, 10
    valid[10:], valid[15, 15] = False, True
    labels = Vote(strength=8)(scores, valid).argmax(-1) * valid
    assert labels.nonzero().tolist() == [[3, 12], [15, 15]]


def test_the_consensus_is_right_where_every_member_errs():
    torch.manual_seed(0)
    truth = torch.arange(3000) % 4
    wrong = [torch.randint(4, truth.shape).where(torch.rand(3000) < 0.3, truth) for _ in range(15)]
    labels = [torch.randperm(4)[own] for own in wrong] + [truth // 2]
    assert adjusted_rand_score(truth, consensus(labels, 4)) > 0.99
    assert consensus([truth // 2], 4) is None


def test_groups_are_linked_as_their_pixels_would_be():
    random = np.random.default_rng(0)
    points, sizes = random.normal(size=(40, 6)), random.integers(1, 6, 40)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    expected = fcluster(linkage(points.repeat(sizes, 0), "average", "cosine"), 7, "maxclust")
    clusters = linked(torch.from_numpy(points), torch.from_numpy(sizes).double(), 7)
    assert adjusted_rand_score(expected, clusters.numpy().repeat(sizes)) == 1


def test_a_blurred_scene_of_few_bands_is_smoothed_slightly_and_voted_on():
    scene = synthetic_scene(96, 96, bands=6, noise=600)
    values = gaussian_filter(scene.values.astype("float32"), (1, 1, 0))
    model, _ = mapped(replace(scene, values=values))
    assert [stage.halo for stage in model.stages] == [0, 3, 0, 3]


def test_neighbours_stay_in_their_window_and_off_nodata():
    rows, columns = np.indices((400, 400))
    values = np.stack([rows, columns], -1).astype("float32") + 1
    values[::7, ::5] = np.nan
    whole = torch.from_numpy(values)
    corners = [(0, 0), (100, 390), (396, 30)]
    patches = [(x := whole[top : top + 20, left : left + 20], x[..., 0] > 0) for top, left in corners]
    mosaic = Mosaic.read(SimpleNamespace(pixels=400 * 400, patches=lambda *_: patches), [])
    places = mosaic.valid.flatten().nonzero()[:, 0]
    steps = (mosaic.at(mosaic.neighbours(places)) - mosaic.at(places)).flatten(0, 2).unique(dim=0)
    assert steps.tolist() == [[0, 0], [0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]


def test_clusters_are_numbered_by_falling_size():
    sizes = np.bincount(mapped(synthetic_scene(96, 96), 6)[1].ravel())[1:]
    assert sizes.tolist() == sorted(sizes, reverse=True)


def test_materials_that_differ_only_in_spread_are_told_apart():
    scene = synthetic_scene(96, 96, bands=4, classes=2)
    noise = np.random.default_rng(0).normal(size=scene.values.shape)
    values = 3000 + noise * np.where(scene.truth == 1, 30, 300)[..., None]
    assert agreement(scene, mapped(replace(scene, values=values.astype("float32")), 2)[1]) > 0.9


def odd_spectrum(number):
    return 4000 + 3000 * np.sin(np.arange(24) * (0.5 + 0.4 * number) + number)


@pytest.mark.parametrize("radius", [None, 0])
def test_rare_materials_get_a_cluster_each(radius):
    scene, random = synthetic_scene(640, 640), np.random.default_rng(0)
    places = [np.s_[40:54, 70:85], np.s_[300:314, 500:515], np.s_[560:588, 200:229]]
    for number, place in enumerate(places):
        scene.values[place] = odd_spectrum(number) + random.normal(0, 40, scene.values[place].shape)
    model, labels = mapped(scene, 7, radius=radius)
    for place in places:
        own = labels == np.median(labels[place])
        assert own[place].mean() > 0.95 and own[place].sum() > 0.95 * own.sum()
    assert agreement(scene, labels) > 0.98
    assert "took 3 of the 7" in model.account["notes"][1]


def test_many_glints_that_are_alike_and_a_dead_column_are_no_rare_material():
    scene = synthetic_scene(200, 200)
    scene.values[5::20, 5::20], scene.values[:, 77] = odd_spectrum(0), odd_spectrum(1)
    model, labels = mapped(scene)
    assert len(model.account["notes"]) == 1
    assert agreement(scene, labels) > 0.97


def test_errors_are_commoner_at_low_confidence(tmp_path):
    hsitools.write_sample(tmp_path)
    options = {"clusters": 16, "confidence": "confidence.tif", "progress": False}
    hsitools.run("autocluster", tmp_path / "scene.tif", output="map.tif", **options)
    files = ("map.tif", "confidence.tif", tmp_path / "truth.tif")
    labels, confidence, truth = (read_band(file) for file in files)
    labels, confidence, truth = labels[truth > 0], confidence[truth > 0], truth[truth > 0]
    commonest = np.array([np.bincount(truth[labels == value], minlength=1).argmax() for value in range(17)])
    fifths = np.array_split((commonest[labels] != truth)[confidence.argsort()], 5)
    assert fifths[0].mean() > 2.5 * fifths[-1].mean()
    assert (confidence > 0.99).mean() < 0.2


def read_band(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


@pytest.mark.parametrize(
    ("name", "k", "least"),
    [("salinas-a", 6, 0.83), ("jasper-ridge", 4, 0.83), ("muufl", 8, 0.68), ("north-carolina", 6, 0.7)],
)
def test_real_scenes(real_data, name, k, least):
    folder = real_data / "scenes" / name
    hsitools.run("autocluster", folder / "cube.tif", output="map.tif", clusters=k, progress=False)
    assert hsitools.evaluate("map.tif", folder / "truth.tif").oa > least


def test_more_clusters_than_materials_with_hardly_any_noise():
    torch.manual_seed(0)
    materials = torch.arange(3000) % 3
    x = 4 * torch.eye(16)[materials] + 1e-4 * torch.randn(3000, 16)
    stage = nearest_centres(x, 16)
    found = stage(x, materials >= 0).argmax(1)
    assert len(found.unique()) == len((3 * found + materials).unique()) == 16

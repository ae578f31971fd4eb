import numpy as np
import pytest
import skfuzzy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from hsitools import HsiError
from hsitools.stages import (
    Memberships,
    affine,
    distinct_cmeans,
    fuzzy_cmeans,
    kmeans,
    memberships,
    nearest_centre,
    squared_distances,
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def blobs(k=5, n=600, d=6, apart=3):
    return (apart * torch.randn(k, d))[torch.arange(n) % k] + torch.randn(n, d)


@pytest.mark.parametrize("m", [1.2, 2, 2.5])
@pytest.mark.parametrize("iterations", [1, 7])
def test_steps_agree_with_scikit_fuzzy(m, iterations):
    x, start = blobs(n=30_000), torch.randn(5, 6)
    shares = memberships(squared_distances(start, x), m).double().numpy()
    expected, expected_shares, *_ = skfuzzy.cmeans(x.T.double().numpy(), 5, m, 0, iterations, init=shares)
    centres = fuzzy_cmeans(x, start, m, iterations=iterations, tolerance=0)
    np.testing.assert_allclose(centres, expected, atol=1e-3)
    np.testing.assert_allclose(memberships(squared_distances(centres, x), m), expected_shares, atol=2e-3)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(0, 2.0**100, width=32), min_size=2, max_size=9), st.floats(1, 10))
def test_memberships_sum_to_one_and_favour_the_nearest(distances, m):
    shares = memberships(torch.tensor(distances)[:, None], m)[:, 0]
    assert float(shares.sum()) == pytest.approx(1, abs=1e-5)
    assert shares[np.argmin(distances)] == shares.max()


def test_a_point_on_a_centre_belongs_to_it_alone():
    np.testing.assert_allclose(memberships(torch.tensor([[4.0], [0], [1]]), 2.5)[:, 0], [0, 1, 0], atol=1e-9)


def test_the_stage_is_exact_beside_a_large_offset_and_a_wild_centre():
    x = blobs() + 5000
    centres = torch.cat([x[:5], torch.full((1, 6), -1e8)])
    distances = torch.cdist(x.double(), centres.double()).square()
    stage = Memberships(centres=centres, fuzzifier=2.0)
    scores = stage(x.view(20, 30, 6), None)
    assert torch.equal(scores.argmax(-1).flatten(), distances.argmin(1))
    shares = stage.probabilities(scores, x.view(20, 30, 6)).view(-1, 6)
    np.testing.assert_allclose(shares[5:], (1 / distances / (1 / distances).sum(1, True))[5:], atol=1e-4)


def test_affine_takes_either_layout():
    x, weight, bias = torch.randn(3, 7, 5), torch.randn(2, 5), torch.randn(2)
    for stored in (x, x.permute(2, 0, 1).contiguous().permute(1, 2, 0)):
        np.testing.assert_allclose(affine(stored, weight, bias), x @ weight.T + bias, atol=1e-5)


def test_kmeans_is_as_tight_as_scikit_learns():
    x = blobs(k=12, n=9000, d=40, apart=0.7) * torch.linspace(3, 0.3, 40) + 1000
    inertia = torch.cdist(x.double(), kmeans(x, 8, restarts=10).double()).amin(1).square().sum()
    assert inertia <= 1.005 * KMeans(8, n_init=3, random_state=0).fit(x.double().numpy()).inertia_


def test_kmeans_finds_points_that_its_search_never_drew():
    x = torch.zeros(60_000, 30)
    x[:4] = torch.randn(4, 30)
    assert len(nearest_centre(x, kmeans(x, 5)).unique()) == 5


def test_centres_that_fall_together_are_parted_with_a_warning(caplog):
    x = torch.randn(2000, 20)
    start = kmeans(x, 6)
    assert torch.pdist(fuzzy_cmeans(x, start, 2.5)).min() < 0.1
    centres, m = distinct_cmeans(x, start, 2.5)
    assert m < 2.5 and torch.pdist(centres).min() > 1
    assert "--fuzzifier 2.5" in caplog.text


def test_too_few_distinct_points_are_an_error():
    x = torch.eye(3).repeat(10, 1)
    with pytest.raises(HsiError, match="fewer than 4 kinds"):
        distinct_cmeans(x, kmeans(x, 4), 2)


def test_noise_in_many_bands_still_gives_k_clusters():
    torch.manual_seed(0)
    x = torch.randn(4000, 200)
    centres, fuzzifier = distinct_cmeans(x, kmeans(x, 4), 2)
    assert fuzzifier == 1
    assert len(nearest_centre(x, centres).unique()) == 4

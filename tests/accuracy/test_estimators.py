import numpy as np
import pytest
from scipy.stats import binomtest

from hsitools.accuracy.estimators import Sample

# Pixels of each map class (row) that are in each true class (column).
POPULATIONS = {
    "a rare class that hides in large ones": [[900, 60, 40], [300, 29_000, 700], [200, 800, 68_000]],
    "strata with no error": [[20_000, 0, 0], [0, 47_000, 3000], [0, 150, 850]],
    "few errors anywhere": [[58_800, 400, 800], [300, 29_400, 300], [100, 100, 9800]],
    "a poor map": [[30_000, 20_000, 10_000], [9000, 15_000, 6000], [4000, 3000, 3000]],
}


def test_the_worked_example_of_stehman_2014():
    """Its strata are not the map's classes. The errors are computed apart, from covariances."""
    mapped = np.array(list("AAAAAAABBB" + "ABBBBBBBBB" + "BBCCCCCCBB" + "DDDDDDDDDD"))
    true = np.array(list("AAAAACBABC" + "ABBBBBAABB" + "CCCCCDDBBA" + "DDDDDDDCCB"))
    areas, every = np.array([4e4, 3e4, 2e4, 1e4]), np.ones(40, bool)
    sample = Sample(np.arange(40) // 10, areas, 10 / areas)

    def by_the_paper(y, x):
        y, x = y.reshape(4, 10) * 1.0, x.reshape(4, 10) * 1.0
        ratio = areas @ y.mean(1) / (total := areas @ x.mean(1))
        spread = [(1, -ratio) @ np.cov(a, b) @ (1, -ratio) for a, b in zip(y, x, strict=True)]
        return ratio, np.sqrt(areas**2 * (1 - 10 / areas) @ spread / 10) / total

    both = (true == "B") & (mapped == "B")
    for estimate, (y, x), value in [
        (sample.share(true == "A", every), (true == "A", every), 0.35),
        (sample.share(true == "C", every), (true == "C", every), 0.20),
        (sample.share(true == mapped, every), (true == mapped, every), 0.63),
        (sample.share(true == "B", mapped == "B"), (both, mapped == "B"), 0.574),
        (sample.producers(true == "B", mapped == "B", every), (both, true == "B"), 0.794),
    ]:
        assert estimate[:2] == pytest.approx(by_the_paper(y, x))
        assert estimate.value == pytest.approx(value, abs=5e-4)


@pytest.mark.parametrize("hits", [0, 1, 7, 46, 50])
def test_in_one_stratum_few_errors_get_wilsons_interval(hits):
    sample = Sample(np.zeros(50, int), np.ones(1), np.zeros(1))
    estimate = sample.share(np.arange(50) < hits, np.ones(50, bool))
    assert estimate[2:] == pytest.approx(tuple(binomtest(hits, 50).proportion_ci(method="wilson")), abs=1e-4)


@pytest.mark.parametrize("name", POPULATIONS)
def test_intervals_cover_as_they_say(name):
    pixels, random = np.array(POPULATIONS[name]), np.random.default_rng(0)
    strata, every = np.arange(150) // 50, np.ones(150, bool)
    sample, covered = Sample(strata, pixels.sum(1), 50 / pixels.sum(1)), []
    truth = pixels.sum(0) / pixels.sum(), pixels.diagonal() / pixels.sum(1), pixels.diagonal() / pixels.sum(0)
    for _ in range(200):
        true = np.concatenate(
            [np.arange(3).repeat(random.multivariate_hypergeometric(p, 50)) for p in pixels]
        )
        estimates = [
            [sample.share(true == k, every) for k in range(3)],
            [sample.share(true == k, strata == k) for k in range(3)],
            [sample.producers(true == k, strata == k, every) for k in range(3)],
        ]
        low, high = np.moveaxis(np.array(estimates)[..., 2:], -1, 0)
        covered.append((low <= truth) & (truth <= high))
    areas, users, producers = np.mean(covered, axis=0)
    assert 0.92 <= areas.mean() <= 0.98
    assert min(*areas, *users, *producers) >= 0.88

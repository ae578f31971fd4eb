import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hsitools.fitting.distances import zone_shares
from hsitools.fitting.weights import (
    LEAST_GAIN,
    MOST_GAIN,
    at_distances,
    by_place,
    group_means,
    interval,
    resampled,
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(*[st.lists(st.floats(1, 60), min_size=1, max_size=30)] * 2)
def test_weights_add_up_and_stay_within_their_bounds(held_out, mapped):
    weights = at_distances(np.ones(len(held_out)), np.array(held_out), np.array(mapped))
    assert weights.sum() == pytest.approx(1)
    assert (
        LEAST_GAIN - 1e-9 <= weights.min() * len(weights) <= weights.max() * len(weights) <= MOST_GAIN + 1e-9
    )


def test_zones_get_the_maps_shares_and_one_without_pixels_passes_its_own_outward():
    held_out = np.array([1.0, 6, 6, 40])
    weights = at_distances(np.ones(4), held_out, np.array([1.0, 1, 12, 50]))
    assert zone_shares(held_out, weights) == pytest.approx([0.475, 0, 0.05, 0, 0, 0.475])


def test_a_small_polygon_counts_as_a_solid_one_but_pixels_drawn_at_random_count_alike():
    groups = np.repeat([0, 1, 2], [2, 16, 100])
    assert np.bincount(groups, by_place(groups, groups)) == pytest.approx([16, 16, 100])
    assert (by_place(groups, np.arange(len(groups))) == 1).all()


def test_groups_that_are_worth_less_spread_more_about_the_same_mean():
    means, shares = np.arange(200) % 2, np.full(200, 1 / 200)
    whole, quarter = (resampled(means, shares, worth=worth) for worth in (1, 0.25))
    assert quarter.mean() == pytest.approx(0.5, abs=0.01)
    assert quarter.std() == pytest.approx(2 * whole.std(), rel=0.1)


@pytest.mark.parametrize("groups", [12, 60, 2000])
def test_intervals_cover_though_pixels_are_right_or_wrong_by_the_polygon(groups):
    random, covered, widths = np.random.default_rng(0), [], []
    for _ in range(100 if groups < 100 else 10):
        owners = np.repeat(np.arange(groups), random.integers(5, 40, groups))
        right = (random.random(groups) < 0.8)[owners]
        draws = resampled(*group_means(right, np.ones(len(right)), owners), unseen=(0, 1))
        low, high = interval(draws, right.mean())
        covered.append(low <= 0.8 <= high)
        widths.append(high - low)
    assert np.mean(covered) >= 0.88
    assert np.mean(widths) == pytest.approx(4 * (0.16 * 1.2 / groups) ** 0.5, rel=0.2)
